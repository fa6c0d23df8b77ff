import numpy as np
import pytest
from mathcheck import in_doubles, random_shape, tolerance, types_of
from opcheck import assert_same, check_op, check_op_fails, run_op, sample


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def hardmax(x, axis):
    y = np.zeros_like(x)
    np.put_along_axis(y, x.argmax(axis, keepdims=True), 1, axis)
    return y


FUNCTIONS = {
    "Softmax": lambda x, axis: np.exp(log_softmax(x, axis)),
    "LogSoftmax": log_softmax,
    "Hardmax": hardmax,
}


def expected(op, x, axis):
    return in_doubles(lambda x: FUNCTIONS[op](x, axis), x) if x.size else x


@pytest.mark.parametrize("op", FUNCTIONS)
def test_random_shapes_and_axes(op):
    generator = np.random.default_rng(3)
    for dtype in types_of(op) * 15:
        x = sample(*random_shape(generator, 3), 3, dtype=dtype)
        axis = int(generator.integers(-x.ndim, x.ndim))
        actual = run_op(op, [x], {"axis": axis})
        assert_same(actual, [expected(op, x, axis)], **tolerance(dtype))


@pytest.mark.parametrize("op", FUNCTIONS)
@pytest.mark.parametrize("axis", [None, 0, 2, -2])
def test_old_opsets_flatten_from_the_axis(op, axis):
    x = sample(2, 3, 4)
    rows = x.reshape(int(np.prod(x.shape[: 1 if axis is None else axis])), -1)
    check_op(op, [x], expected(op, rows, 1).reshape(x.shape), {"axis": axis}, opset=11)


@pytest.mark.parametrize("op", FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_special_values(op, dtype):
    inf = np.inf
    x = np.array([[1e4, 1e4, -inf], [0, np.nan, 1], [-inf, -inf, -inf], [1, inf, 0]], dtype)
    check_op(op, [x], expected(op, x, -1))
    check_op(op, [x.T.copy()], expected(op, x.T, 0), {"axis": 0})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_near_certainty_keeps_its_digits(dtype, axis):
    x = np.eye(19) * 50
    y = x - 50 - np.log1p(18 * np.exp(-50))
    check_op("LogSoftmax", [x.astype(dtype)], y.astype(dtype), {"axis": axis}, atol=0)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_work_that_is_split(axis):
    x = sample(5, 21, 1003)
    check_op("Softmax", [x], expected("Softmax", x, axis), {"axis": axis}, atol=0)


def test_axis_out_of_range():
    check_op_fails("Softmax", [sample(2, 3)], "axis", {"axis": 2})
