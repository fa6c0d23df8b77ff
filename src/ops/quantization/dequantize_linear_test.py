import ml_dtypes
import numpy as np
import pytest
from mathcheck import is_float, onnx_type, types_of
from opcheck import assert_same, check_op, check_op_fails, run_op


@pytest.mark.parametrize("source", types_of("DequantizeLinear", "T1"), ids=str)
def test_every_type(source):
    limits = (ml_dtypes.finfo if is_float(source) else ml_dtypes.iinfo)(source)
    x = np.linspace(float(limits.min), float(limits.max), 1500).astype(source)
    point = np.array(0 if is_float(source) or source == np.int32 else 1, source)
    y = (x.astype(np.float32) - np.float32(point)) / 4
    check_op("DequantizeLinear", [x, np.float32(0.25), point], y, rtol=0, atol=0)
    for scale in types_of("DequantizeLinear", "T2"):
        for target in types_of("DequantizeLinear", "T3"):
            inputs = [x, np.float32(0.25).astype(scale), point]
            actual = run_op("DequantizeLinear", inputs, {"output_dtype": onnx_type(target)})
            with np.errstate(over="ignore"):
                assert_same(actual, [y.astype(target)], 0, 0)


def test_the_output_has_the_type_of_the_scale():
    check_op("DequantizeLinear", [np.uint8([3, 255]), np.float16(0.5)], np.float16([1.5, 127.5]))


def test_the_zero_point_has_the_type_of_the_data():
    check_op_fails("DequantizeLinear", [np.uint8([3]), np.float32(1), np.int8(0)], "x_zero_point")
