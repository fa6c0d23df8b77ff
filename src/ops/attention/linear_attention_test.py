import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails
from mathcheck import tolerance, types_of
from opcheck import check_op, check_op_fails, run_reference, sample

OP = "LinearAttention"


def make_case(rule, heads=(2, 2, 0), length=4, wide=True, dtype=np.float32):
    queries, keys, values = heads
    states = values or keys
    decay = -abs(sample(2, length, states * (5 if wide else 1))) if "gated" in rule else None
    beta = abs(sample(2, length, states if wide else 1)) / 2 if "delta" in rule else None
    inputs = [sample(2, length, queries * 5), sample(2, length, keys * 5, seed=1) / 4]
    inputs += [sample(2, length, states * 37), sample(2, states, 5, 37), decay, beta]
    attributes = {
        "update_rule": rule,
        "q_num_heads": queries,
        "kv_num_heads": keys,
        "v_num_heads": values or None,
    }
    return [x if x is None else x.astype(dtype) for x in inputs], attributes


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("heads, wide", [((2, 2, 0), True), ((6, 2, 0), False), ((2, 2, 6), True)])
def test_matches_the_reference(rule, heads, wide):
    inputs, attributes = make_case(rule, heads, wide=wide)
    check_op(OP, inputs, run_reference, attributes, outputs=3)


@pytest.mark.parametrize("dtype", types_of(OP))
def test_the_state_has_its_own_type_or_the_querys(dtype):
    inputs, attributes = make_case("gated_delta", dtype=dtype)
    attributes["scale"] = 0.25
    for state in (None, inputs[3], inputs[3].astype(np.float32)):
        inputs[3] = state
        check_op(OP, inputs, run_reference, attributes, outputs=2, opset=27, **tolerance(dtype))


def test_no_tokens_keep_the_state():
    inputs, attributes = make_case("gated_delta", length=0)
    check_op(OP, inputs, [sample(2, 0, 74), inputs[3], sample(2, 0, 2, 5, 37)], attributes)


def test_errors():
    inputs, attributes = make_case("gated_delta")
    check_op_fails(OP, inputs[:5], "beta must be given", attributes)
    check_op_fails(OP, inputs, "decay must be given", {**attributes, "update_rule": "delta"})
    check_op_fails(OP, inputs, "positive multiple", {**attributes, "kv_num_heads": 0})
    check_op_fails(OP, inputs, "v_num_heads", {**attributes, "v_num_heads": 3})
    for index, shape, message in (
        (1, (2, 4, 12), "head widths"),
        (2, (2, 3, 74), "batch size and length"),
        (3, (2, 2, 5, 36), "past_state must have shape"),
        (4, (2, 4, 3), "width of decay"),
        (5, (2, 4, 3), "width of beta"),
    ):
        check_op_fails(
            OP, [*inputs[:index], sample(*shape), *inputs[index + 1 :]], message, attributes
        )


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("heads", [(2, 2, 2), (6, 2, 2), (2, 2, 6), (2, 6, 6), (4, 2, 4)])
def test_com_microsoft_counts_the_states_and_shares_queries_and_keys(rule, heads):
    inputs, _ = make_case(rule, heads, wide=heads[0] == 2)
    attributes = {"update_rule": rule, "q_num_heads": heads[0], "kv_num_heads": heads[2]}
    check_contrib(OP, inputs, outputs=2, **attributes)


def test_com_microsoft_errors():
    inputs, _ = make_case("gated_delta", (2, 4, 6))
    heads = {"q_num_heads": 2, "kv_num_heads": 6}
    check_contrib_fails(OP, inputs, "divides kv_num_heads", **heads)
    check_contrib_fails(OP, inputs, "multiple or divisor", q_num_heads=4, kv_num_heads=6)
    check_contrib_fails(OP, inputs, "state_window", state_window=2, **heads)
