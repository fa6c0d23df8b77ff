import numpy as np
import pytest
from opcheck import sample
from quantcheck import QuantizedBuilder, steps_by_column


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("static", [True, False])
def test_a_network_is_turned_once_at_each_end(dtype, static):
    g = QuantizedBuilder(dtype, static=static)
    x = g.coded(g.Relu(g.conv(g.coded(g.input(sample(2, 3, 9, 9)), 1 / 32), 3, 8)), 1 / 16, 0)
    x = g.coded(g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2]), 1 / 16, 0)
    squeezed = g.coded(g.conv(g.coded(g.GlobalAveragePool(x), 1 / 16), 8, 8, kernel=1))
    x = g.coded(g.Mul(x, g.coded(g.Sigmoid(squeezed), 1 / 256, 0)), 1 / 16)
    x = g.coded(g.Add(x, g.coded_weights(8, 1, 1)), 1 / 16)
    first, second = g.Split(x, axis=1, num_outputs=2, outputs=2)
    second = g.coded(g.conv(g.coded(second, 1 / 16), 4, 4, group=4))
    y = g.conv(g.coded(g.Concat(g.coded(first, 1 / 16), second, axis=-3)), 8, 5)
    ran = g.check(y, tolerance=0)
    assert (ran["Transpose"], ran["QuantizeLinear"], ran["DequantizeLinear"]) == (2, 1, 0)
    assert (ran["sard.IntegerConv"], ran["sard.ByteMaxPool"]) == (4, 1)


def test_float_convolutions_in_between():
    g = QuantizedBuilder()
    x = g.coded(g.conv(g.coded_input(1, 4, 6, 7), 4, 4))
    x = g.coded(g.Relu(g.Conv(x, np.round(sample(4, 4, 1, 1) * 4))))
    assert g.check(g.conv(x, 4, 4), tolerance=0)["Transpose"] == 2


def test_operands_and_parameters_that_depend_on_the_layout():
    g = QuantizedBuilder()
    y = g.conv(g.coded_input(1, 4, 4, 4), 4, 4)
    outputs = [g.Add(y, sample(*shape)) for shape in [(4,), (4, 1), (4, 1, 1), (1, 4, 4, 4)]]
    outputs += [
        g.Sub(g.input(sample(*shape)), y) for shape in [(4, 4), (2, 4, 1, 4), (2, 1, 1, 1, 1)]
    ]
    outputs += [g.QuantizeLinear(y, steps_by_column(4) * 16), g.Softmax(y, axis=1)]
    outputs += g.MaxPool(y, kernel_shape=[2, 2], outputs=2)
    g.check(*outputs)
