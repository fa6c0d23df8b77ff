import ml_dtypes
import numpy as np
import pytest
from mathcheck import dtype_of, is_float, onnx_type, types_of
from opcheck import assert_same, check_op, check_op_fails, run_op, sample

TARGETS = types_of("QuantizeLinear", "T3")


@pytest.mark.parametrize("target", [t for t in TARGETS if not is_float(t)], ids=str)
def test_integers_round_to_even_before_the_shift_and_saturate(target):
    x = np.float32([*np.arange(-700, 700) / 4, 1e5, -1e5, 3e38, np.inf, -np.inf])
    limits = ml_dtypes.iinfo(target)
    expected = np.clip(np.rint(x.astype(float) * 2) + 1, limits.min, limits.max).astype(target)
    check_op("QuantizeLinear", [x, np.float32(0.5), np.array(1, target)], expected)


@pytest.mark.parametrize("target", [t for t in TARGETS if is_float(t)], ids=str)
def test_floats_saturate(target):
    x, top = np.float32([*sample(50) * 5, 1e6, -1e6]), float(ml_dtypes.finfo(target).max)
    attributes = {"output_dtype": onnx_type(target)}
    inputs = [x, np.float32(2)]
    check_op("QuantizeLinear", inputs, np.clip(x / 2, -top, top).astype(target), attributes)
    check_op("QuantizeLinear", inputs, (x / 2).astype(target), {**attributes, "saturate": 0})


def test_every_type_of_input_and_scale():
    for source in types_of("QuantizeLinear", "T1"):
        for scale in types_of("QuantizeLinear", "T2"):
            inputs = [np.array([-4, 3, 5, 600], source), np.float32(2).astype(scale)]
            assert_same(run_op("QuantizeLinear", inputs), [np.uint8([0, 2, 2, 255])])


def test_the_scale_or_an_attribute_sets_the_precision():
    x, point = np.float32([2049, 4099]), np.int16(0)
    half, single = ({"precision": onnx_type(dtype)} for dtype in (np.float16, np.float32))
    check_op("QuantizeLinear", [x, np.float16(1), point], np.int16([2048, 4100]))
    check_op("QuantizeLinear", [x, np.float32(1), point], np.int16([2048, 4100]), half)
    check_op("QuantizeLinear", [x, np.float16(1), point], np.int16([2049, 4099]), single)


def test_integers_are_divided_exactly():
    x = np.int32([2**29 + 2**15 + 1])
    check_op("QuantizeLinear", [x, np.int32(2**16), np.int16(0)], np.int16([2**13 + 1]))


@pytest.mark.parametrize(("target", "lowest"), [("int8", -128), ("uint16", 0), ("int4", -8)])
def test_nan_becomes_the_lowest_code(target, lowest):
    inputs = [np.float32([np.nan]), np.float32(1), np.array(3, dtype_of(target))]
    check_op("QuantizeLinear", inputs, np.full(1, lowest, dtype_of(target)))


def test_refusals():
    inputs = [sample(2), sample(), np.int8(0)]
    check_op_fails("QuantizeLinear", inputs, "output_dtype is uint8", {"output_dtype": 2})
    check_op_fails("QuantizeLinear", inputs, "precision", {"precision": 2})
    check_op_fails("QuantizeLinear", inputs[:2], "int64", {"output_dtype": 7})
