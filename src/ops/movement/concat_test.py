import numpy as np
import pytest
from opcheck import check_op, check_op_fails
from tensors import numbered, random_axis, random_cases


def test_matches_numpy():
    for generator, x in random_cases(36, shortest=0):
        axis = random_axis(generator, x.ndim)
        pieces = np.split(x, np.sort(generator.integers(0, x.shape[axis] + 1, 3)), axis)
        check_op("Concat", pieces, x, {"axis": axis})


@pytest.mark.parametrize("shape", [(1, 200_000), (3, 70_000), (9_000, 21)])
def test_work_for_several_threads(shape):
    x = numbered(*shape)
    check_op("Concat", np.split(x, [1, 4], 1), x, {"axis": 1})


def test_opset_1_joins_axis_1_by_default():
    x = numbered(2, 3)
    check_op("Concat", [x, x], np.hstack([x, x]), opset=1)


def test_mismatches():
    check_op_fails("Concat", [numbered(2, 3), numbered(2, 4)], "3 and 4", {"axis": 0})
    check_op_fails("Concat", [numbered(2, 3), numbered(3)], "rank", {"axis": 0})
    check_op_fails("Concat", [numbered()], "out of range", {"axis": 0})
    check_op_fails("Concat", [numbered(2)], "'axis' is required")
