import numpy as np
import pytest
from opcheck import check_op, check_op_fails, sample

SHAPES = [
    ((7, 5), (5, 19)),
    ((5,), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 3, 5), (5,)),
    ((2, 3, 5), (5, 4)),
    ((2, 1, 3, 5), (4, 5, 2)),
    ((9, 40, 16), (9, 16, 40)),
    ((3, 0), (0, 2)),
    ((0, 3, 4), (4, 2)),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint64])
@pytest.mark.parametrize(("a", "b"), SHAPES)
def test_follows_numpy(a, b, dtype):
    a, b = sample(*a, dtype=dtype), sample(*b, dtype=dtype, seed=1)
    check_op("MatMul", [a, b], np.asarray(a @ b))


def test_integers_wrap_around():
    a = np.array([[2**31 - 1, 2**31 - 1]], np.int32)
    check_op("MatMul", [a, a.T], np.array([[2]], np.int32))


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [((2, 3), (4, 2), "columns"), ((), (1,), "scalars"), ((2, 1, 1), (3, 1, 1), "broadcast")],
)
def test_refusals(a, b, message):
    check_op_fails("MatMul", [sample(*a), sample(*b)], message)
