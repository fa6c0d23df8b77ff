"""Reductions, Softmax and normalizations."""

import numpy as np
import pytest
from gpucheck import check_gpu, check_gpu_op
from opcheck import ints, node_model, sample

# One for each way in which threads share lines.
LINES = [((37, 5), 1), ((3, 100), 1), ((2, 700), 1), ((2, 33, 19), 1)]


@pytest.mark.parametrize("name", "Sum Mean LogSum L1 L2 SumSquare Prod Min Max LogSumExp".split())
def test_reductions_over_separate_axes(name):
    x = sample(3, 4, 1, 21)
    x = np.abs(x) / 2 + 0.5 if name in ("LogSum", "Prod") else x
    check_gpu_op(f"Reduce{name}", [x, ints(0, -1)], {"keepdims": 0})


@pytest.mark.parametrize(("shape", "axis"), LINES)
def test_each_sharing_of_lines(shape, axis):
    check_gpu_op("ReduceSum", [sample(*shape), ints(axis)])
    check_gpu_op("Softmax", [sample(*shape) * 9], {"axis": axis}, atol=1e-9)


@pytest.mark.parametrize("length", [7, 41, 49])
def test_the_mean_of_equal_integers_is_exact(length):
    x = np.arange(200, dtype=np.float32).repeat(length).reshape(1, 200, length)
    check_gpu_op("ReduceMean", [x, ints(2)], rtol=0, atol=0)
    check_gpu_op("LayerNormalization", [x, sample(length)], rtol=0, atol=0)
    model, feeds = node_model("AveragePool", [x], {"kernel_shape": [length]}, 1, 21, "")
    session = check_gpu(model, feeds)
    np.testing.assert_array_equal(session.run(None, feeds)[0], x[..., :1])


def test_all_axes_and_none():
    check_gpu_op("ReduceMean", [sample(3, 4, 5)])
    check_gpu_op("ReduceL1", [sample(3, 4)], {"noop_with_empty_axes": 1})
    check_gpu_op("ReduceSum", [sample(3, 4)], {"axes": [0]}, opset=11)
    check_gpu_op("GlobalAveragePool", [sample(2, 3, 5, 7)])
    check_gpu_op("GlobalMaxPool", [sample(2, 3, 5, 7)])


@pytest.mark.parametrize("name", ["Sum", "Mean", "Max", "LogSumExp"])
def test_lines_without_elements(name):
    check_gpu_op(f"Reduce{name}", [sample(2, 0, 3), ints(1)])


def with_special_rows():
    x = np.round(sample(6, 40) * 2)
    x[0, 17] = x[0, 30] = np.nan
    x[1, 3] = np.inf
    x[2] = -np.inf
    x[3, :20] = -np.inf
    x[4] = np.tile([-0.0, 0.0], 20)
    return x


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin", "ReduceLogSumExp"])
def test_reducing_nan_and_infinity(op):
    check_gpu_op(op, [with_special_rows(), ints(1)])


@pytest.mark.parametrize(("op", "last"), [("ArgMax", 0), ("ArgMax", 1), ("ArgMin", 0)])
def test_places_of_ties_and_nan(op, last):
    check_gpu_op(op, [with_special_rows()], {"axis": 1, "select_last_index": last})


def test_softmax():
    check_gpu_op("Softmax", [with_special_rows()])
    check_gpu_op("LogSoftmax", [with_special_rows()])
    check_gpu_op("Softmax", [sample(2, 5, 9)], opset=11)


def test_a_logarithm_near_zero_keeps_its_digits():
    x = np.full((2, 40), -25, np.float32)
    x[:, 7] = 0
    check_gpu_op("LogSoftmax", [x], atol=0)


def test_layer_normalization():
    x = sample(2, 3, 50) + 10
    check_gpu_op("LayerNormalization", [x, sample(50), sample(50, seed=1)], {"epsilon": 0.1}, fed=1)
    check_gpu_op("LayerNormalization", [x, sample(3, 1), sample(2, 1, 50)], {"axis": 1})
    check_gpu_op("RMSNormalization", [x, sample(3, 50)], {"axis": -2})


def test_group_normalization():
    x = sample(2, 6, 3, 7)
    check_gpu_op("GroupNormalization", [x, sample(6), sample(6, seed=1)], {"num_groups": 2})
    check_gpu_op(
        "GroupNormalization", [x, sample(3), sample(3, seed=1)], {"num_groups": 3}, opset=18
    )
    check_gpu_op("InstanceNormalization", [x, sample(6), sample(6, seed=1)])
