import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import (
    assert_same,
    check_op,
    check_op_fails,
    ints,
    node_model,
    run_op,
    run_reference,
    sample,
)


def merge_heads(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def random_case(generator):
    def pick(*options):
        return options[generator.integers(len(options))]

    queries, keys, past = pick(1, 2, 5, 27), pick(1, 6, 19), pick(None, None, 0, 7)
    shared, total = pick(1, 2, 4), keys + (past or 0)
    inputs = [
        sample(2, 4, queries, 9),
        sample(2, shared, keys, 9, seed=1),
        sample(2, shared, keys, 5),
    ]
    attributes = {
        "is_causal": pick(0, 1),
        "scale": pick(None, 0.5),
        "softcap": pick(None, None, 1.5),
        "left_window_size": pick(-1, -1, 0, 3, 2**62),
        "right_window_size": pick(-1, -1, 0, 2, 2**62),
        "qk_matmul_output_mode": pick(1, 2, 3),
    }
    if pick(0, 1):
        inputs = [merge_heads(x) for x in inputs]
        attributes |= {"q_num_heads": 4, "kv_num_heads": shared}
    mask_shape = (*pick((), (4,), (2, 1), (2, 4)), queries, pick(total, max(total - 2, 1)))
    inputs.append(pick(None, sample(*mask_shape), sample(*mask_shape) > 0))
    if past is not None:
        inputs += [sample(2, shared, past, 9, seed=2), sample(2, shared, past, 5, seed=2)]
    elif pick(0, 1):
        inputs += [None, None, generator.integers(0, keys + 1, 2)]
    return inputs, attributes, pick(1, 1, 3, 4)


def test_random_combinations_match_the_reference():
    generator = np.random.default_rng(0)
    for _ in range(300):
        inputs, attributes, outputs = random_case(generator)
        expected = run_reference(*node_model("Attention", inputs, attributes, outputs, 25, ""))
        assert_same(run_op("Attention", inputs, attributes, outputs=outputs), expected)


def attend(q, k, v, bias=0):
    weights = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]) + bias)
    return weights / weights.sum(3, keepdims=True) @ v


@pytest.mark.parametrize("dtype", types_of("Attention", "T1"))
def test_every_type(dtype):
    q, k, v = (sample(1, 2, 5, 8, dtype=dtype, seed=seed) for seed in range(3))
    mask = sample(5, dtype=np.int8) // 4
    y = in_doubles(lambda *arrays: attend(*arrays, mask), q, k, v)
    check_op("Attention", [q, k, v, mask], [y, k, v], **tolerance(dtype))
    wide = v.astype(np.float64)
    check_op("Attention", [q, k, wide, mask], [y, k, wide], **tolerance(dtype))


def test_mode_0_shows_the_scores_before_the_cap():
    q, k = sample(1, 1, 3, 4), sample(1, 1, 5, 4)
    scores = run_op("Attention", [q, k, k], {"softcap": 0.5}, outputs=4)[3]
    assert_same(scores, q @ k.swapaxes(2, 3) / 2)


def test_a_mask_of_one_column_broadcasts_in_opset_23_and_is_padded_later():
    q, k, v = (sample(1, 1, 3, 4, seed=seed) for seed in range(3))
    inputs = [q, k, v, np.ones((3, 1), bool)]
    check_op("Attention", inputs, np.float32(attend(q, k, v)), opset=23)
    check_op("Attention", inputs, v[:, :, [0, 0, 0]], opset=24)


@pytest.mark.parametrize("attributes", [{}, {"left_window_size": 9}])
def test_hidden_rows_are_zero_but_nan_in_the_data_stays(attributes):
    q = np.full((1, 1, 2, 3), np.nan, np.float32)
    inputs = [q, sample(1, 1, 2, 3), sample(1, 1, 2, 1), np.array([[False, False], [True, True]])]
    check_op("Attention", inputs, np.float32([[[[0], [np.nan]]]]), attributes)


@pytest.mark.parametrize("outputs", [3, 4])
def test_empty_tensors(outputs):
    some, none = sample(1, 2, 3, 4), sample(1, 2, 0, 4)
    check_op("Attention", [none, some, some], [none, some, some, sample(1, 2, 0, 3)][:outputs])
    check_op("Attention", [some, none, none], [0 * some, none, none, sample(1, 2, 3, 0)][:outputs])


def test_errors():
    x, flat = sample(1, 2, 3, 4), sample(1, 3, 8)
    check_op_fails("Attention", [flat] * 3, "need positive q_num_heads")
    check_op_fails(
        "Attention", [flat] * 3, "does not divide", {"q_num_heads": 3, "kv_num_heads": 3}
    )
    check_op_fails("Attention", [x, flat, x], "K must have rank 4")
    check_op_fails("Attention", [sample(1, 3, 3, 4), x, x], "multiple of")
    check_op_fails("Attention", [x, x[..., :3], x], "head sizes")
    check_op_fails("Attention", [x, x, x[:, :, :2]], "lengths of K and V")
    check_op_fails("Attention", [x, x, x, sample(3, 4)], "4 columns for 3 keys")
    check_op_fails("Attention", [x, x, x, sample(2, 3)], "attn_mask has shape")
    check_op_fails("Attention", [x, x, x, None, x], "given together")
    check_op_fails("Attention", [x, x, x, None, x, x[:, :, :2]], "past_value must have shape")
    check_op_fails("Attention", [x, x, x, None, None, None, ints(4)], "holds 4, but there are 3")
    check_op_fails("Attention", [x, x, x], "at least -1", {"left_window_size": -2})
