import ml_dtypes
import numpy as np
import pytest
from opcheck import check_op, check_op_fails, sample

BYTES = [np.uint8, np.int8]


def any_bytes(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8).view(dtype)


@pytest.mark.parametrize("left", BYTES)
@pytest.mark.parametrize("right", BYTES)
@pytest.mark.parametrize(
    "a_shape, a_zero_shape, b_shape, b_zero_shape",
    [
        ((19, 37), (), (37, 21), (21,)),
        ((2, 3, 5), (2, 3, 1), (5, 4), (1,)),
        ((2, 1, 3, 5), (3, 1), (4, 5, 6), (4, 1, 6)),
        ((5,), (), (2, 5, 3), (3,)),
        ((3, 5), (3, 1), (5,), ()),
        ((3, 0), (), (0, 2), ()),
        ((0, 3), (), (3, 2), ()),
    ],
)
def test_sums_are_exact(left, right, a_shape, a_zero_shape, b_shape, b_zero_shape):
    a, b = any_bytes(a_shape, left), any_bytes(b_shape, right, 1)
    a_zero, b_zero = any_bytes(a_zero_shape, left, 2), any_bytes(b_zero_shape, right, 3)
    check_op(
        "MatMulInteger", [a, b, a_zero, b_zero], (np.int32(a) - a_zero) @ (np.int32(b) - b_zero)
    )
    check_op("MatMulInteger", [a, b], np.int32(a) @ np.int32(b), opset=10)


def test_a_vector_of_zero_points_belongs_to_the_rows():
    a, b, zero = any_bytes((4, 4), np.uint8), any_bytes((4, 3), np.int8), any_bytes(4, np.uint8, 1)
    check_op("MatMulInteger", [a, b, zero], (np.int32(a) - zero[:, None]) @ b)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("scale_type", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("a_scale", [np.array(0.5), np.array([[0.5], [2], [0.25]])])
def test_results_round_to_even_and_saturate(dtype, scale_type, a_scale):
    a, b = sample(2, 3, 9, dtype=np.uint8), sample(9, 21, dtype=np.int8)
    a_zero, b_scale = np.full(a_scale.shape, 7, np.uint8), 2.0 ** (np.arange(21) % 3)
    exact = (np.int32(a) - 7) @ b * a_scale * b_scale / 2
    y = np.clip(np.rint(exact) + 51, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    inputs = [
        a,
        a_scale.astype(scale_type),
        a_zero,
        b,
        b_scale.astype(scale_type),
        np.zeros(21, np.int8),
    ]
    check_op("QLinearMatMul", [*inputs, np.array(2, scale_type), dtype(51)], y)


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2fnuz])
def test_float8(dtype):
    a, b = np.array([[1.5, -2], [0.25, 96]], dtype), np.int8([[3, 100], [1, 3]])
    inputs = [a, np.float32(2), dtype(0), b, np.float32([1, 0.5]), np.int8([1, 0]), np.float32(0.5)]
    exact = np.array([[12, 288], [2, 626]])
    limited = np.minimum(exact, float(ml_dtypes.finfo(dtype).max)).astype(dtype)
    check_op("QLinearMatMul", [*inputs, dtype(0)], limited)
    check_op("QLinearMatMul", [*inputs, np.uint8(1)], np.uint8([[13, 255], [3, 255]]))


def test_errors():
    a, b, one = any_bytes((2, 3), np.uint8), any_bytes((3, 4), np.uint8), np.float32(1)
    check_op_fails("MatMulInteger", [a, a], "columns")
    check_op_fails("MatMulInteger", [a, b, a[0]], "a_zero_point has shape")
    check_op_fails("MatMulInteger", [a, b, None, a[0]], "b_zero_point has shape")
    zero = np.uint8(0)
    check_op_fails(
        "QLinearMatMul", [a, one, zero, b, sample(3), zero, one, zero], "b_scale has shape"
    )
    check_op_fails("QLinearMatMul", [a, one, zero, b, one, zero, sample(4), zero], "one number")


def test_a_few_large_weights_among_small_ones_do_not_saturate():
    a, b = np.full((5, 301), 255, np.uint8), sample(301, 40, dtype=np.int8)
    b[10:14, 3], b[297:, 39] = 127, -128
    check_op("MatMulInteger", [a, b], np.int32(a) @ b)
