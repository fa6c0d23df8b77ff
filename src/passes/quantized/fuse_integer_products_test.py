import numpy as np
import pytest
from opcheck import ints, sample
from quantcheck import QuantizedBuilder, any_bytes, steps_by_column

BYTE_TYPES = [np.uint8, np.int8]


@pytest.mark.parametrize("weights", BYTE_TYPES)
@pytest.mark.parametrize("scale", [np.float32(0.013), steps_by_column(70)])
@pytest.mark.parametrize("static", [True, False])
def test_dynamic_product_takes_its_bias_residual_and_activation(weights, scale, static):
    g = QuantizedBuilder(opset=20, static=static)
    x, x_scale, x_zero = g.DynamicQuantizeLinear(g.input(sample(2, 9, 37)), outputs=3)
    sums = g.MatMulInteger(x, any_bytes((37, 70), weights), x_zero, weights(3))
    y = g.Add(sample(70), g.Mul(g.Cast(sums, to=1), g.Mul(x_scale, scale)))
    y = g.Gelu(g.Add(y, g.input(sample(2, 9, 70))))
    assert g.check(y) == {"DynamicQuantizeLinear": 1, "sard.IntegerLinear": 1}


def test_float_fusions_fire_around_dynamic_products():
    g = QuantizedBuilder()
    x, x_scale, x_zero = g.DynamicQuantizeLinear(g.input(sample(1, 5, 16)), outputs=3)

    def project(seed):
        sums = g.MatMulInteger(x, any_bytes((16, 16), np.int8, seed), x_zero)
        return g.Add(sample(16), g.Mul(g.Cast(sums, to=1), g.Mul(x_scale, 0.002)))

    def heads(seed, perm):
        return g.Transpose(g.Reshape(project(seed), ints(1, 5, 2, 8)), perm=perm)

    weights = g.Softmax(g.Div(g.MatMul(heads(0, [0, 2, 1, 3]), heads(1, [0, 2, 3, 1])), 3.0))
    mixed = g.Transpose(g.MatMul(weights, heads(2, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    y = project(3)
    y = g.Mul(g.Mul(y, g.Add(g.Erf(g.Div(y, 2**0.5)), 1.0)), 0.5)
    y = g.Sub(y, g.ReduceMean(y, ints(-1)))
    y = g.Div(y, g.Sqrt(g.Add(g.ReduceMean(g.Pow(y, 2.0), ints(-1)), 1e-5)))
    assert g.check(mixed, g.Add(g.Mul(y, sample(16)), sample(16))) == {
        **{"DynamicQuantizeLinear": 1, "sard.IntegerLinear": 4},
        **{"sard.Attention": 1, "LayerNormalization": 1},
    }


def test_dynamic_convolutions_stay_channels_last():
    g = QuantizedBuilder()
    y = g.input(sample(2, 5, 9, 8))
    for inputs in (5, 6):
        x, x_scale, x_zero = g.DynamicQuantizeLinear(y, outputs=3)
        sums = g.ConvInteger(x, any_bytes((6, inputs, 3, 3)), x_zero, np.uint8(130), pads=[1] * 4)
        y = g.Mul(g.Cast(sums, to=1), g.Mul(1 / 128, x_scale))
        y = g.MaxPool(g.Relu(g.Add(y, sample(1, 6, 1, 1))), kernel_shape=[2, 2])
    ran = {"DynamicQuantizeLinear": 2, "sard.IntegerConv": 2, "sard.MaxPool": 2, "Transpose": 2}
    assert g.check(y) == ran


def test_scales_that_are_constant_or_fed_and_a_bias_of_integers():
    g = QuantizedBuilder()
    x, w = g.input(any_bytes((3, 8))), any_bytes((8, 5), np.int8)
    biased = g.Add(g.MatMulInteger(x, w), np.arange(5, dtype=np.int32))
    fixed = g.Mul(g.Cast(biased, to=1), steps_by_column(5))
    fed = g.Mul(g.input(np.array(0.3, np.float32)), g.Cast(g.MatMulInteger(x, w), to=1))
    assert g.check(fixed, fed) == {"sard.IntegerLinear": 2}


@pytest.mark.parametrize("miss", ["by row", "more axes", "zero by row", "fed", "double", "shared"])
def test_sums_that_are_left_alone(miss):
    g = QuantizedBuilder()
    w = any_bytes((8, 3), np.int8)
    zero = any_bytes(3) if miss == "zero by row" else np.uint8(7)
    sums = g.MatMulInteger(g.input(any_bytes((3, 8))), g.input(w) if miss == "fed" else w, zero)
    scale = {"by row": sample(3, 1), "more axes": sample(1, 1, 1), "double": np.float64(2)}
    y = g.Mul(g.Cast(sums, to=11 if miss == "double" else 1), scale.get(miss, 0.5))
    assert g.check(y, *[sums] * (miss == "shared"))["MatMulInteger"] == 1


@pytest.mark.parametrize("dtype", BYTE_TYPES)
@pytest.mark.parametrize("axis", [None, 1, -1])
def test_dequantized_matmul(dtype, axis):
    g = QuantizedBuilder(dtype)
    y = g.MatMul(g.coded_input(2, 7, 19), g.coded_weights(19, 67, axis=axis, dtype=dtype))
    assert g.check(g.quantized(y), tolerance=0) == {"sard.IntegerLinear": 1}


def test_gemm_and_transposed_weights():
    g = QuantizedBuilder()
    x = g.coded_input(7, 19)
    first = g.Gemm(x, g.coded_weights(11, 19, axis=0), g.coded_bias(11), transB=1)
    second = g.MatMul(x, g.Transpose(g.coded_weights(11, 19, axis=0)))
    assert g.check(first, second, tolerance=0) == {"sard.IntegerLinear": 2}


@pytest.mark.parametrize("miss", ["by depth", "blocks", "alpha", "transA", "full C", "x by axis"])
def test_dequantized_products_that_are_left_alone(miss):
    g = QuantizedBuilder(opset=21)
    x, w = g.coded_input(6, 6), g.coded_weights(6, 6, axis=0 if miss == "by depth" else 1)
    if miss == "blocks":
        w = g.DequantizeLinear(any_bytes((6, 6)), sample(1, 6), axis=0, block_size=6)
    if miss == "x by axis":
        x = g.DequantizeLinear(g.input(any_bytes((6, 6))), steps_by_column(6))
    options = {"alpha": {"alpha": 2.0}, "transA": {"transA": 1}}.get(miss, {})
    y = g.Gemm(x, w, sample(6, 6) if miss == "full C" else sample(6), **options)
    assert "sard.IntegerLinear" not in g.check(y)


def test_a_depth_whose_sums_could_wrap_around_stays_in_floats():
    g = QuantizedBuilder()
    x = g.DequantizeLinear(g.input(np.full((1, 40_000), 255, np.uint8)), 1.0)
    y = g.MatMul(x, g.DequantizeLinear(np.full((40_000, 2), 255, np.uint8), 1.0))
    assert "sard.IntegerLinear" not in g.check(y)


@pytest.mark.parametrize("dtype", BYTE_TYPES)
@pytest.mark.parametrize(
    "inputs, outputs, options",
    [
        (3, 20, {"kernel": 5, "strides": [2, 1]}),
        (8, 70, {"kernel": 1}),
        (6, 9, {"group": 3, "dilations": [2, 2]}),
        (70, 70, {"group": 70, "strides": [2, 2]}),
    ],
)
def test_dequantized_conv(dtype, inputs, outputs, options):
    g = QuantizedBuilder(dtype)
    y = g.conv(g.coded_input(2, inputs, 9, 17), inputs, outputs, **options)
    assert g.check(g.quantized(y), tolerance=0) == {"sard.IntegerConv": 1, "Transpose": 2}


def test_qlinear_operators():
    g = QuantizedBuilder()
    x, zero = g.input(any_bytes((1, 4, 6, 5))), np.uint8(99)
    w, bias = any_bytes((4, 4, 3, 3), np.int8), np.int32([5, -900, 70, 0])
    for _ in range(2):
        x = g.QLinearConv(x, 0.03, zero, w, sample(4) / 99, np.int8(0), 0.11, zero, bias)
    y = g.QLinearMatMul(x, 0.11, zero, any_bytes((1, 9)), 0.02, zero, 0.3, zero)
    assert g.check(y) == {"sard.IntegerConv": 2, "Transpose": 2, "sard.IntegerLinear": 1}


def test_product_of_two_activations():
    g = QuantizedBuilder()
    y = g.MatMul(g.coded_input(2, 5, 9), g.coded_input(2, 9, 4, zero=7))
    assert g.check(g.quantized(y, 2.0)) == {"QLinearMatMul": 1}
