import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample


@pytest.mark.parametrize("dtype", types_of("LpNormalization"))
@pytest.mark.parametrize("p, axis", [(1, 0), (2, 1), (1, -1), (2, -1)])
def test_matches_numpy(dtype, p, axis):
    x = sample(2, 3, 131, dtype=dtype)
    y = in_doubles(lambda x: x / np.linalg.norm(x, p, axis, keepdims=True), x)
    check_op("LpNormalization", [x], y, {"p": p, "axis": axis}, **tolerance(dtype))


def test_zero_huge_and_tiny_rows():
    x = np.float32([[0, 0], [3e30, 4e30], [3e-30, -4e-30]])
    check_op("LpNormalization", [x], np.float32([[0, 0], [0.6, 0.8], [0.6, -0.8]]), opset=1)


def test_empty_and_errors():
    check_op("LpNormalization", [sample(2, 0)], sample(2, 0))
    check_op_fails("LpNormalization", [sample(2)], "p must be 1 or 2", {"p": 3})
    check_op_fails("LpNormalization", [sample(2)], "axis", {"axis": 1})
