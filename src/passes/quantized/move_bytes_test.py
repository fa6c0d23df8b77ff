import numpy as np
import pytest
from opcheck import ints
from quantcheck import QuantizedBuilder, any_bytes

CODING = {"scale": 1 / 32, "zero": 120}
MOVERS = {
    "Transpose": lambda g, x: g.Transpose(x, perm=[0, 2, 3, 1]),
    "Slice": lambda g, x: g.Slice(x, ints(1), ints(3), ints(2)),
    "Gather": lambda g, x: g.Gather(x, ints(2, 0), axis=1),
    "Split": lambda g, x: g.Split(x, axis=1, num_outputs=2, outputs=2)[1],
    "MaxPool": lambda g, x: g.MaxPool(x, kernel_shape=[3, 2], pads=[1, 1, 1, 0]),
    "Resize": lambda g, x: g.Resize(x, "", np.float32([1, 1, 2, 1.5])),
    "Pad": lambda g, x: g.Pad(x, ints(0, 0, 1, 2, 0, 1, 0, 1)),
}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("name", MOVERS)
def test_only_bytes_are_moved(dtype, name):
    g = QuantizedBuilder(dtype)
    y = MOVERS[name](g, g.coded_input(2, 4, 5, 6, **CODING))
    assert g.check(g.quantized(y, **CODING)) == {name: 1}


def test_near_misses():
    g = QuantizedBuilder()
    x = g.coded_input(1, 2, 4, 4, **CODING)
    blended = g.Resize(x, "", np.float32([1, 1, 2, 2]), mode="linear")
    padded = g.Pad(x, ints(0, 0, 1, 1, 0, 0, 1, 1), 1.5)
    by_channel = g.DequantizeLinear(g.input(any_bytes((2, 2))), np.float32([1, 2]))
    negative = g.DequantizeLinear(g.input(any_bytes((1, 1, 4))), -1.0)
    pooled = g.QuantizeLinear(g.MaxPool(negative, kernel_shape=[2]), -1.0)
    outputs = [g.quantized(y, **CODING) for y in (blended, padded, g.Transpose(by_channel))]
    assert g.check(*outputs, pooled)["QuantizeLinear"] == 4


def test_a_table_is_gathered_before_it_is_dequantized():
    g = QuantizedBuilder()
    y = g.Gather(g.coded_weights(300, 100), g.input(ints(5, 299)))
    assert g.check(y) == {"Gather": 1, "DequantizeLinear": 1}
    g = QuantizedBuilder()
    y = g.Gather(g.coded_weights(300, 100), g.input(ints(5, 299)))
    assert g.check(g.QuantizeLinear(y, 1 / 128, np.int8(0))) == {"Gather": 1}


def test_concat_and_where_recode_only_what_differs():
    g = QuantizedBuilder()
    same, other = g.coded_input(2, 3, **CODING), g.coded_input(2, 3, scale=1 / 8)
    joined = g.Concat(same, other, axis=1)
    chosen = g.Where(g.input(any_bytes((2, 3)) > 127), same, other)
    ran = g.check(g.quantized(joined, **CODING), g.quantized(chosen, **CODING))
    assert ran == {"Concat": 1, "Where": 1, "sard.ByteLookup": 2}


def test_signed_bytes_stay_signed_where_they_are_seen():
    g = QuantizedBuilder(np.int8)
    x = g.input(np.float32([-99, -1.3, 0, 7, 99]))
    shown, cast = g.quantized(x), g.quantized(x, zero=3)
    others = [
        g.DequantizeLinear(codes, 0.5, np.int8(-7)) for codes in (shown, cast, g.quantized(x))
    ]
    g.check(shown, g.Cast(cast, to=6), *others, tolerance=0)
