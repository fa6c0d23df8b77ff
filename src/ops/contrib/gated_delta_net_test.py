import pytest
from contribcheck import int32, ort_results
from opcheck import check_model, load, node_model, sample

import sard

OP = "GatedDeltaNet"
GATES = {"gate_activation": "qwen", "beta_activation": "sigmoid", "qk_l2_norm": 1}


def model_of(inputs, attributes):
    """The heads must be known at load, as they are in any export."""
    return node_model(OP, inputs, attributes, 2, 1, "com.microsoft", static=True)


def check(inputs, **attributes):
    check_model(*model_of(inputs, attributes), ort_results(OP, inputs, 2, **attributes), 2e-5, 2e-5)


def inputs_for(tokens, starts=None):
    parts = [sample(*tokens, 2, 8), sample(*tokens, 2, 8, seed=1), sample(*tokens, 4, 6)]
    gates = [sample(*tokens, 4), sample(*tokens, 4, seed=1)]
    return [*parts, starts, *gates, sample(2, 4, 6, 8), sample(4), sample(4, seed=1)]


@pytest.mark.parametrize(
    ("tokens", "starts"), [((2, 1), None), ((2, 70), None), ((10,), None), ((9,), int32(0, 2, 9))]
)
def test_batches_and_lists_of_tokens(tokens, starts):
    check(inputs_for(tokens, starts), **GATES)


def test_plain_gates_and_tiny_heads():
    inputs = inputs_for((2, 5))[:7]
    inputs[4:6] = -abs(inputs[4]), abs(inputs[5]) / 9
    check(inputs, scale=0.3)
    inputs[:2] = inputs[0] * 1e-5, inputs[1] * 1e-6
    check(inputs, qk_l2_norm=1)


def test_refusals():
    with pytest.raises(sard.SardError, match="needs a_log"):
        load(model_of(inputs_for((2, 5))[:7], GATES)[0])
    with pytest.raises(sard.Unsupported, match="speculative"):
        load(model_of(inputs_for((2, 5)), {"state_update_capacity": 2})[0])
