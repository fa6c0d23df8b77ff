import numpy as np
import pytest
from opcheck import sample
from quantcheck import QuantizedBuilder


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("group", [1, 70])
def test_residual_block(dtype, group):
    g = QuantizedBuilder(dtype)
    x = g.coded_input(2, 70, 5, 6, scale=1 / 64)
    y = g.coded(g.Clip(g.conv(x, 70, 70, kernel=1), -2.3, 6.0), 1 / 16)
    y = g.Relu(g.Add(x, g.coded(g.conv(y, 70, 70, group=group), 1 / 2)))
    ran = g.check(g.quantized(y, 1 / 2, 9))
    assert ran.keys() == {"sard.IntegerConv", "Transpose"}


@pytest.mark.parametrize("rows, other", [(5, (1, 9)), (1, (5, 9)), (5, (5, 1)), (5, (5, 9))])
def test_an_addend_that_turns_out_to_broadcast(rows, other):
    g = QuantizedBuilder(static=False)
    y = g.coded(g.MatMul(g.coded_input(rows, 8), g.coded_weights(8, 9)))
    assert g.check(g.quantized(g.Add(y, g.coded_input(*other)))) == {"sard.IntegerLinear": 1}


def test_what_stays_outside():
    g = QuantizedBuilder()
    x = g.coded_input(5, 9)

    def product():
        return g.MatMul(x, g.coded_weights(9, 9))

    curved, added = g.LeakyRelu(product(), alpha=0.25), g.Add(product(), g.input(sample(5, 9)))
    reread = g.DequantizeLinear(g.quantized(product()), 1 / 2, np.uint8(3))
    integer_sum = g.Add(g.quantized(product()), np.arange(9, dtype=np.uint8))
    ran = g.check(*map(g.quantized, (curved, added, g.Add(reread, x))), integer_sum)
    assert ran == {
        **{"sard.IntegerLinear": 4, "QuantizeLinear": 2},
        **{"sard.ByteAdd": 1, "Add": 1},
    }
