import numpy as np
import pytest
from opcheck import check_op, run_ort, sample


@pytest.mark.parametrize("shift", [0, 5, -5])
@pytest.mark.parametrize("shape", [(), (3, 7), (70001,)])
def test_agrees_with_ort(shape, shift):
    x = sample(*shape) + np.float32(shift)
    check_op("DynamicQuantizeLinear", [x], run_ort, outputs=3, opset=11, rtol=0, atol=0)


@pytest.mark.parametrize("count", [0, 5])
def test_an_empty_range_has_scale_one(count):
    expected = [np.zeros(count, np.uint8), np.float32(1), np.uint8(0)]
    check_op("DynamicQuantizeLinear", [np.zeros(count, np.float32)], expected)
