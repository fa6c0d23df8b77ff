import numpy as np
import pytest
from opcheck import sample
from quantcheck import QuantizedBuilder

both_types = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


@both_types
def test_any_function_of_one_tensor_is_a_table(dtype):
    g = QuantizedBuilder(dtype)
    x = g.coded_input(3, 777, scale=0.031)
    swish = g.coded(g.Mul(x, g.coded(g.Sigmoid(x), 1 / 256, 0)), 0.017, 20)
    y = g.Clip(g.Sub(swish, g.coded_weights(1)), -0.5, 3.0)
    assert g.check(g.quantized(y, 0.02)) == {"sard.ByteLookup": 1}


def test_what_is_no_function_of_one_byte():
    g = QuantizedBuilder()
    x = g.coded_input(3, 5)
    misses = [g.Sub(x, g.coded_input(3, 5)), g.Mul(x, sample(5)), g.Softmax(x)]
    misses.append(g.Add(x, sample(1, 1, 1)))
    assert g.check(*map(g.quantized, misses))["QuantizeLinear"] == 4


@both_types
@pytest.mark.parametrize("op", ["Add", "Mul"])
@pytest.mark.parametrize(
    "left, right",
    [
        ((3, 131), (3, 131)),
        ((2, 5, 3, 70), (2, 1, 1, 70)),
        ((2, 5, 1), (5, 7)),
        ((), (4, 1)),
        ((1, 1), (1,)),
        ((7, 9001), (9001,)),
    ],
)
def test_arithmetic_broadcasts(dtype, op, left, right):
    g = QuantizedBuilder(dtype)
    y = getattr(g, op)(g.coded_input(*left), g.coded_input(*right, scale=1 / 8, zero=33))
    assert g.check(g.quantized(y)) == {f"sard.Byte{op}": 1}


def test_clamps_join_the_arithmetic():
    g = QuantizedBuilder()
    x, w = g.coded_input(3, 99), g.coded_weights(99)
    outputs = [g.Relu(g.Add(x, w)), g.Clip(g.Add(x, w), -1.1, 0.6), g.Clip(g.Add(x, w), "", 0.6)]
    assert g.check(*(g.quantized(y, 1 / 16) for y in outputs)) == {"sard.ByteAdd": 3}
    crossed = g.Clip(g.Add(x, w), 1.0, -1.0)
    assert "sard.ByteAdd" not in g.check(g.quantized(crossed))


@both_types
@pytest.mark.parametrize(
    "shape, attributes",
    [
        ((2, 70, 4, 8), None),
        ((1, 3, 16), None),
        ((2, 19, 7, 6), {"kernel_shape": [2, 2], "strides": [2, 1], "pads": [1, 0, 0, 1]}),
        ((1, 5, 7, 6), {"kernel_shape": [2, 4], "pads": [1, 1, 1, 3], "count_include_pad": 1}),
        ((1, 2, 5, 3, 4), {"kernel_shape": [2, 2, 2], "strides": [2, 2, 2], "ceil_mode": 1}),
    ],
)
def test_averages(dtype, shape, attributes):
    g = QuantizedBuilder(dtype)
    x = g.coded_input(*shape)
    y = g.AveragePool(x, **attributes) if attributes else g.GlobalAveragePool(x)
    assert g.check(g.quantized(y, 1 / 64)) == {"sard.ByteAveragePool": 1, "Transpose": 2}


def test_only_small_constants_are_dequantized_at_load():
    g = QuantizedBuilder()
    small = g.Add(g.input(sample(100)), g.coded_weights(100))
    large = g.Add(g.input(sample(20_000)), g.coded_weights(20_000))
    assert g.check(small, large)["DequantizeLinear"] == 1
