import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints, run_reference
from tensors import INT64_MAX, numbered


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_indices_count_through_the_whole_output(dtype):
    x, indices = numbered(1, 2, 2, dtype=dtype), ints(1, 2, 4, 7).reshape(1, 2, 2)
    expected = np.array([[[0, 1, 2, 0], [3, 0, 0, 4]]], dtype)
    check_op("MaxUnpool", [x, indices], expected, {"kernel_shape": [2], "strides": [2]}, opset=9)


def test_pads_shrink_the_output_unless_its_shape_is_given():
    x, indices = numbered(1, 1, 2, 3), ints(0, 2, 4, 5, 9, 9).reshape(1, 1, 2, 3)
    attributes = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 0]}
    check_op("MaxUnpool", [x, indices], run_reference, attributes)
    check_op("MaxUnpool", [x, indices, ints(1, 1, 4, 6)], run_reference, attributes)


def test_wrong_inputs():
    x, kernel = numbered(1, 1, 1), {"kernel_shape": [2]}
    for index in (2, -1, INT64_MAX):
        check_op_fails("MaxUnpool", [x, np.array([[[index]]])], "out of range", kernel)
    indices = np.array([[[0]]])
    check_op_fails("MaxUnpool", [x, ints(0)], "X's shape", kernel)
    check_op_fails("MaxUnpool", [x, indices, ints(4)], "rank 3", kernel)
    check_op_fails("MaxUnpool", [x, indices], "negative", {**kernel, "pads": [2, 2]})
    check_op_fails("MaxUnpool", [x, indices], "spatial axes", {"kernel_shape": [2, 2]})
