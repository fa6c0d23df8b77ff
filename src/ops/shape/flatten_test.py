import math

import pytest
from opcheck import check_op, check_op_fails
from tensors import INT64_MIN, each_type, numbered


@pytest.mark.parametrize("axis", range(-3, 4))
def test_every_axis(axis):
    x = numbered(2, 3, 4)
    check_op("Flatten", [x], x.reshape(math.prod(x.shape[:axis]), -1), {"axis": axis})


@each_type
def test_default_axis(dtype):
    x = numbered(2, 3, 4, dtype=dtype)
    check_op("Flatten", [x], x.reshape(2, 12))


def test_scalar_and_empty():
    check_op("Flatten", [numbered()], numbered(1, 1), {"axis": 0}, opset=1)
    check_op("Flatten", [numbered(0, 3, 2)], numbered(0, 6))


def test_axis_out_of_range():
    for axis in (3, -3, INT64_MIN):
        check_op_fails("Flatten", [numbered(2, 3)], "out of range", {"axis": axis})
