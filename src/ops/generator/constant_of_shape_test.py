import numpy as np
import pytest
from mathcheck import types_of
from onnx import numpy_helper
from opcheck import check_op, check_op_fails, ints, sample


@pytest.mark.parametrize("dtype", types_of("ConstantOfShape", "T2"), ids=str)
def test_every_type(dtype):
    value = numpy_helper.from_array(np.float32([1]).astype(dtype))
    check_op("ConstantOfShape", [ints(3, 5)], np.ones((3, 5)).astype(dtype), {"value": value})


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (4,)])
def test_float_zeros_by_default(shape):
    check_op("ConstantOfShape", [ints(*shape)], np.zeros(shape, np.float32))


def test_refusals():
    check_op_fails("ConstantOfShape", [ints(2, -1)], "negative")
    check_op_fails("ConstantOfShape", [ints(2**40, 2**40)], "overflow")
    check_op_fails("ConstantOfShape", [ints(*[1] * 17)], "rank")
    value = numpy_helper.from_array(sample(2))
    check_op_fails("ConstantOfShape", [ints(2)], "one element", {"value": value})
