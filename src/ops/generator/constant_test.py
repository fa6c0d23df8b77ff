import numpy as np
import pytest
from onnx import helper, numpy_helper
from opcheck import check_op, check_op_fails, ints, sample

SPARSE = helper.make_sparse_tensor(
    numpy_helper.from_array(np.float32([5, 6])), numpy_helper.from_array(ints(1, 2)), [2, 2]
)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("value", numpy_helper.from_array(sample(2, 3)), sample(2, 3)),
        ("value", numpy_helper.from_array(sample(2, 0)), sample(2, 0)),
        ("sparse_value", SPARSE, np.float32([[0, 5], [6, 0]])),
        ("value_float", 1.5, np.float32(1.5)),
        ("value_floats", [1.5, 2.0], np.float32([1.5, 2])),
        ("value_int", -(2**63), np.int64(-(2**63))),
        ("value_ints", [3], ints(3)),
        ("value_string", "é", np.array("é", object)),
        ("value_strings", ["a", ""], np.array(["a", ""], object)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_form(name, value, expected):
    check_op("Constant", [], expected, {name: value})


@pytest.mark.parametrize("attributes", [{}, {"value_int": 1, "value_float": 1.0}])
def test_exactly_one_value(attributes):
    check_op_fails("Constant", [], "exactly one attribute", attributes)
