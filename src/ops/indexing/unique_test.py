import numpy as np
import pytest
from opcheck import check_op, ints, sample
from tensors import each_common_type, numbered


def unique(x, axis, in_order):
    _, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    order = np.arange(len(firsts)) if in_order else firsts.argsort()
    firsts = firsts[order]
    return [np.take(x, firsts, axis), firsts, order.argsort()[inverse.ravel()], counts[order]]


@each_common_type
@pytest.mark.parametrize("in_order", [0, 1])
def test_elements(dtype, in_order):
    x = numbered(20, dtype=dtype)[sample(9, 11, dtype=np.int64)]
    check_op("Unique", [x], unique(x, None, in_order), {"sorted": in_order})


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("in_order", [0, 1])
def test_slices(axis, in_order):
    x = np.tile(sample(3, 2, 4, dtype=np.int8), (2, 2, 2))
    check_op("Unique", [x], unique(x, axis, in_order), {"axis": axis, "sorted": in_order})


def test_many_negative_and_positive_floats():
    x = sample(5_000).round(2)
    check_op("Unique", [x], unique(x, None, 1), opset=11)


def test_both_zeros_are_equal_and_so_are_nans():
    x = np.float32([np.nan, 0, -np.nan, -0.0, -1])
    check_op("Unique", [x], [np.float32([-1, 0, np.nan]), ints(4, 1, 0)])


def test_scalar_and_empty():
    check_op("Unique", [numbered()], [numbered(1), ints(0), ints(0), ints(1)])
    check_op("Unique", [numbered(0, 2)], [numbered(0), ints(), ints(), ints()])
    check_op("Unique", [numbered(0, 2)], [numbered(0, 1), ints(0), ints(0, 0)], {"axis": 1})
