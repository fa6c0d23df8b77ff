import pytest
from opcheck import check_op, check_op_fails, ints
from tensors import INT64_MIN, each_type, numbered


@each_type
def test_listed_axes(dtype):
    x = numbered(1, 3, 1, 1, dtype=dtype)
    check_op("Squeeze", [x, ints(-1, 0)], x.reshape(3, 1))


def test_attribute_before_opset_13():
    check_op("Squeeze", [numbered(1, 3, 1)], numbered(1, 3), {"axes": [-1]}, opset=11)


@pytest.mark.parametrize("opset", [1, 13])
def test_without_axes_all_ones_go(opset):
    check_op("Squeeze", [numbered(1, 0, 1, 2)], numbered(0, 2), opset=opset)
    check_op("Squeeze", [numbered(1, 1)], numbered(), opset=opset)


def test_an_empty_list_removes_nothing():
    check_op("Squeeze", [numbered(1, 3), ints()], numbered(1, 3))


def test_wrong_axes():
    check_op_fails("Squeeze", [numbered(1, 3), ints(1)], "must have length 1")
    check_op_fails("Squeeze", [numbered(1, 3), ints(INT64_MIN)], "out of range")
