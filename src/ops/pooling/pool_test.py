import numpy as np
import pytest
from opcheck import check_op, check_op_fails, run_ort, sample

WINDOWS = [
    ((2, 3, 9, 8), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ((1, 2, 9, 8), {"kernel_shape": [2, 3], "strides": [1, 3], "pads": [0, 1, 1, 0]}),
    ((1, 2, 8, 8), {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
    ((1, 2, 9, 8), {"kernel_shape": [2, 2], "dilations": [2, 3]}),
    ((1, 2, 7, 6), {"kernel_shape": [2, 3], "auto_pad": "SAME_UPPER"}),
    ((1, 2, 7, 6), {"kernel_shape": [2, 3], "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    ((2, 3, 11), {"kernel_shape": [4], "pads": [2, 1]}),
    ((1, 2, 4, 5, 6), {"kernel_shape": [2, 3, 2], "strides": [2, 1, 2]}),
]


@pytest.mark.parametrize(("shape", "window"), WINDOWS)
@pytest.mark.parametrize(
    ("op", "extra", "outputs"),
    [
        ("MaxPool", {}, 1),
        ("MaxPool", {}, 2),
        ("MaxPool", {"storage_order": 1}, 2),
        ("AveragePool", {}, 1),
        ("AveragePool", {"count_include_pad": 1}, 1),
        ("LpPool", {}, 1),
        ("LpPool", {"p": 3}, 1),
    ],
)
def test_agrees_with_ort(shape, window, op, extra, outputs):
    check_op(op, [sample(*shape)], run_ort, window | extra, outputs=outputs, opset=19)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float64, np.float16])
def test_maximum_of_other_types(dtype):
    x = sample(1, 2, 6, dtype=dtype)
    check_op("MaxPool", [x], x.reshape(1, 2, 3, 2).max(-1), {"kernel_shape": [2], "strides": [2]})


def test_padding_never_wins_and_nan_always_does():
    x = np.array([[[-np.inf, np.nan, -3]]], np.float32)
    expected = np.array([[[-np.inf, np.nan, np.nan, -3]]], np.float32)
    attributes = {"kernel_shape": [2], "pads": [1, 1]}
    check_op("MaxPool", [x], expected, attributes)
    check_op("MaxPool", [x], [expected, np.array([[[0, 1, 1, 2]]])], attributes)


@pytest.mark.parametrize("kernel", [[41], [7, 7], [3, 5, 3]])
def test_the_average_of_equal_integers_is_exact(kernel):
    y = np.arange(256, dtype=np.float32).reshape(1, 256, *[1] * len(kernel))
    check_op("AveragePool", [np.tile(y, kernel)], y, {"kernel_shape": kernel}, rtol=0, atol=0)


def test_the_first_lp_pool_takes_a_fractional_power():
    x = np.array([[[4, -9]]], np.float32)
    expected = np.array([[[25]]], np.float32)
    check_op("LpPool", [x], expected, {"kernel_shape": [2], "p": 0.5}, opset=1)


def test_refusals():
    x = sample(1, 1, 4, 4)
    check_op_fails("MaxPool", [x], "kernel_shape")
    check_op_fails("AveragePool", [x], "spatial axes", {"kernel_shape": [2]})
    check_op_fails("LpPool", [x], "'p'", {"kernel_shape": [2, 2], "p": 0})
