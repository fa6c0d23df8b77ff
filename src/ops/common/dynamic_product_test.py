"""DynamicQuantizeLSTM, which is LSTM on these products."""

import numpy as np
import pytest
from contribcheck import MICROSOFT, check_contrib, check_contrib_fails
from opcheck import assert_same, load, node_model, run_op, sample
from quantcheck import any_bytes

OP = "DynamicQuantizeLSTM"
SIZE, DEPTH = 18, 7


def make_inputs(sides, batch, dtype=np.int8, by_column=True):
    """The weights have seven bits, which ONNX Runtime multiplies exactly on any processor."""
    x = sample(5, batch, DEPTH)
    x[0, :, :2] = [-2, 2.1]  # Each entry has the range of all.
    weights = [any_bytes((sides, rows, 4 * SIZE), dtype, rows) // 2 for rows in (DEPTH, SIZE)]
    shape = (sides, 4 * SIZE) if by_column else (sides,)
    zeros = np.full(shape, 0 if dtype == np.int8 else 64, dtype)
    parameters = [sample(*shape) / 999 + 0.005, zeros, sample(*shape, seed=1) / 999 + 0.004, zeros]
    states = [sample(sides, batch, SIZE, seed=seed) for seed in (1, 2)]
    return [x, *weights, sample(sides, 8 * SIZE) / 4, None, *states, None, *parameters]


@pytest.mark.parametrize("dtype, by_column", [(np.int8, True), (np.uint8, False)])
@pytest.mark.parametrize("sides, direction", [(1, "forward"), (1, "reverse"), (2, "bidirectional")])
def test_one_sequence_gives_onnx_runtimes_results(dtype, by_column, sides, direction):
    inputs = make_inputs(sides, 1, dtype, by_column)
    check_contrib(OP, inputs, outputs=3, hidden_size=SIZE, direction=direction)
    inputs[7] = sample(sides, 3 * SIZE) / 2
    check_contrib(OP, inputs, outputs=3, hidden_size=SIZE, direction=direction, clip=1.5)


def test_states_of_a_batch_do_not_affect_each_other():
    inputs = make_inputs(1, 13)
    inputs[4] = np.int32(np.arange(13) % 5 + 1)
    model, feeds = node_model(OP, inputs, {"hidden_size": SIZE}, 1, 1, MICROSOFT["domain"], 1)
    (together,) = load(model, threads=3).run(None, feeds)
    for entry in (0, 7, 12):
        alone = list(inputs)
        alone[4] = inputs[4][entry : entry + 1]
        for index in (0, 5, 6):
            alone[index] = inputs[index][:, entry : entry + 1].copy()
        expected = run_op(OP, alone, {"hidden_size": SIZE}, **MICROSOFT)
        assert_same([together[:, :, entry : entry + 1]], expected, 0, 0)


def test_refusals():
    inputs = make_inputs(1, 1)
    wrong = {1: (inputs[1][:, :3], "W must have shape"), 8: (sample(1, 5), "W_scale")}
    wrong[11] = (np.int8([0, 0]), "R_zero_point")
    for index, (array, message) in wrong.items():
        check_contrib_fails(OP, [*inputs[:index], array, *inputs[index + 1 :]], message)
