import numpy as np
import pytest
from opcheck import check_op, check_op_fails, sample


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("c_shape", [(), (5,), (1, 5), (3, 1), (3, 5)])
@pytest.mark.parametrize(
    ("flip_a", "flip_b", "alpha"), [(0, 0, 1), (0, 1, 1), (1, 0, 2), (1, 1, 3)]
)
def test_every_form(dtype, c_shape, flip_a, flip_b, alpha):
    a, b, c = (sample(*shape, dtype=dtype) for shape in ((3, 4), (4, 5), c_shape))
    attributes = {"transA": flip_a, "transB": flip_b, "alpha": float(alpha), "beta": float(alpha)}
    inputs = [a.T if flip_a else a, b.T if flip_b else b, c]
    check_op("Gemm", inputs, alpha * (a @ b + c), attributes, opset=13)


@pytest.mark.parametrize("shape", [(4,), (2, 3, 4)])
@pytest.mark.parametrize("flip", [0, 1])
def test_any_rank_from_opset_29(shape, flip):
    a, b, c = sample(*shape), sample(4, 5), sample(5)
    given = a.swapaxes(-1, -2) if flip and a.ndim > 1 else a
    check_op("Gemm", [given, b, c], a @ b + c, {"transA": flip}, opset=29)


def test_zero_beta_ignores_c():
    a, b = sample(2, 3), sample(3, 2)
    check_op("Gemm", [a, b, np.full(2, np.nan, np.float32)], a @ b, {"beta": 0.0})


def test_large_integers_stay_exact():
    a, one = np.array([[2**60 + 1]]), np.array([[1]])
    check_op("Gemm", [a, one, one], 2 * a + 1, {"alpha": 2.0})


def test_no_depth_gives_c():
    check_op("Gemm", [sample(2, 0), sample(0, 3), sample(3)], np.tile(sample(3), (2, 1)), opset=6)


def test_refusals():
    check_op_fails("Gemm", [sample(2, 3, 4), sample(4, 2)], "A", opset=13)
    check_op_fails("Gemm", [sample(2, 3), sample(3, 4), sample(3)], "C")
