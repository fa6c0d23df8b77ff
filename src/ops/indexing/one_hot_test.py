import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints
from tensors import INT64_MIN, each_common_type, numbered


@each_common_type
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_indices_out_of_range_are_all_off(dtype, axis):
    indices = np.array([[0, 2, -1], [3, INT64_MIN, -3]])
    values = numbered(2, dtype=dtype)
    hot = (indices[..., None] == np.arange(3)) | (indices[..., None] == np.arange(-3, 0))
    expected = np.moveaxis(values[hot.astype(int)], -1, axis)
    check_op("OneHot", [indices, np.int64(3), values], expected, {"axis": axis})


def test_floats_are_truncated():
    inputs = [np.float32([1.9, 1e30]), np.float16([2.5]), ints(0, 1)]
    check_op("OneHot", inputs, np.array([[0, 1], [0, 0]]))


def test_negative_indices_are_out_of_range_in_opset_9():
    check_op("OneHot", [np.int64(-1), np.int64(2), ints(0, 1)], ints(0, 0), opset=9)


def test_a_huge_unsigned_index_is_not_negative():
    check_op("OneHot", [np.uint64(2**64 - 1), np.int64(2), ints(0, 1)], ints(0, 0))


def test_wrong_inputs():
    check_op_fails("OneHot", [ints(0), np.int64(-1), ints(0, 1)], "negative")
    check_op_fails("OneHot", [ints(0), ints(1, 2), ints(0, 1)], "one element")
    check_op_fails("OneHot", [ints(0), np.int64(2), ints(0)], "an off value and an on value")
