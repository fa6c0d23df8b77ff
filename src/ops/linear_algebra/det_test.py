import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample


@pytest.mark.parametrize("dtype", types_of("Det"))
def test_matches_numpy(dtype):
    for shape in ((1, 1), (5, 5), (2, 3, 4, 4), (0, 3, 3), (2, 0, 0)):
        x = sample(*shape, dtype=dtype)
        check_op("Det", [x], in_doubles(np.linalg.det, x), opset=22, **tolerance(dtype))


def test_pivots_and_singular_matrices():
    x = np.float32([[[0, 1], [1, 0]], [[1, 2], [2, 4]], [[0, 1], [0, 2]], [[0, 1], [np.nan, 2]]])
    check_op("Det", [x], np.float32([-1, 0, 0, np.nan]), opset=11)


def test_refuses_other_shapes():
    check_op_fails("Det", [sample(2, 3)], "square")
    check_op_fails("Det", [sample(3)], "square")
