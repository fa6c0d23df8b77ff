import numpy as np
import pytest
from contribcheck import MICROSOFT, check_contrib, check_contrib_fails, ort_results
from opcheck import LEVELS, check_op, load, node_model, run_op, sample
from quantcheck import any_bytes

both_types = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


def coding(dtype, scale, zero):
    return [np.float32(scale), dtype(zero + np.iinfo(dtype).min)]


def coded(dtype, *shape, scale=0.031, zero=120):
    return [any_bytes(shape, dtype, zero), *coding(dtype, scale, zero)]


def check_codes(op, inputs, **attributes):
    """The engines round in different places, so a few codes near a tie may be one off."""
    (expected,) = ort_results(op, inputs, **attributes)
    for first_constant in (None, 1):
        model, feeds = node_model(op, inputs, attributes, 1, 1, MICROSOFT["domain"], first_constant)
        for level in LEVELS:
            (actual,) = load(model, level).run(None, feeds)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            gaps = np.abs(actual.astype(int) - expected)
            assert gaps.max() <= 1
            assert gaps.mean() <= 0.02


@both_types
@pytest.mark.parametrize("op", ["QLinearAdd", "QLinearMul"])
def test_arithmetic(dtype, op):
    a, b = coded(dtype, 3, 5, 33), coded(dtype, 5, 1, scale=0.0173, zero=77)
    check_codes(op, [*a, *b, *coding(dtype, 0.0471, 99)])
    zero, scale = dtype(0), np.float32(0.0713)
    expected = run_op(op, [*a[:2], zero, *b[:2], zero, scale, zero], **MICROSOFT)
    check_op(op, [*a[:2], None, *b[:2], None, scale], expected, **MICROSOFT)


@both_types
def test_functions(dtype):
    x = coded(dtype, 3, 4, 21)
    check_codes("QLinearSigmoid", [*x, *coding(dtype, 1 / 256, 0)])
    check_codes("QLinearLeakyRelu", [*x, *coding(dtype, 0.0171, 40)], alpha=0.2)
    for opset in (12, 13):
        check_codes("QLinearSoftmax", [*x, *coding(dtype, 1 / 256, 0)], axis=1, opset=opset)


@both_types
@pytest.mark.parametrize("channels_last", [0, 1])
def test_pools_and_convolution(dtype, channels_last):
    x, y = coded(dtype, 2, 7, 6, 7), coding(dtype, 0.0193, 130)
    check_codes("QLinearGlobalAveragePool", [*x, *y], channels_last=channels_last)
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    check_codes("QLinearAveragePool", [*x, *y], channels_last=channels_last, **window)
    w = [any_bytes((5, 7, 3, 2), np.int8) // 2, sample(5) / 9999 + 0.001, np.zeros(5, np.int8)]
    inputs = [*x, *w, *y, np.int32([1, -999, 0, 5000, 7])]
    check_contrib("QLinearConv", inputs, channels_last=channels_last, **window)
    check_contrib("NhwcMaxPool", x[:1], **window)


@both_types
def test_concat_and_where(dtype):
    a, b = coded(dtype, 4, 30), coded(dtype, 4, 30, scale=0.0173, zero=77)
    check_codes("QLinearConcat", [*a[1:], *a, *b, *a], axis=-1)
    check_codes("QLinearWhere", [sample(4, 30) > 0, *a, *b, *coding(dtype, 0.0471, 99)])
    check_contrib_fails("QLinearConcat", [*a[1:], *a, *b[:2]], "needs a scale", axis=0)


def test_reduce_mean():
    x = np.uint8([[10, 20, 60], [0, 255, 3]])
    inputs = [x, *coding(np.uint8, 0.5, 10), *coding(np.uint8, 1, 3)]
    check_contrib("QLinearReduceMean", inputs, np.uint8([13, 41]), axes=[1], keepdims=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
def test_quantize_and_dequantize(dtype):
    scales, zeros = np.float32([0.01, 0.3, 0.0001]), dtype([1, 20, 100])
    check_contrib("QuantizeLinear", [sample(3, 9), scales, zeros], axis=0)
    check_contrib("DequantizeLinear", [sample(9, 3, dtype=dtype), scales, zeros], axis=1)
    check_contrib("DequantizeLinear", [sample(9, 3, dtype=dtype), scales[0], zeros[1]])
