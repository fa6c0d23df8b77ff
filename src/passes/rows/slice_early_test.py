import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import ints, sample

READS = [
    lambda g, x: g.Gather(x, np.int64(0), axis=1),
    lambda g, x: g.Gather(x, ints(-1), axis=-2),
    lambda g, x: g.Slice(x, ints(-1), ints(2**31), ints(1)),
]


def layer(g, other):
    x = g.LayerNormalization(g.Add(g.input(sample(2, 5, 8)), g.input(other)), sample(8))
    return g.Add(x, g.MatMul(g.Tanh(g.MatMul(x, sample(8, 6))), sample(6, 8)))


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("shape", [(2, 5, 8), (1, 5, 8), (2, 1, 8)])
def test_one_token_is_taken_of_each_input(read, shape):
    g = Builder(static=False)
    assert g.check(read(g, layer(g, sample(*shape, seed=1))))["Slice"] >= 2


def test_a_value_of_which_more_is_read_stays_whole():
    g = Builder()
    y = layer(g, sample(2, 5, 8, seed=1))
    assert "Slice" not in g.check(READS[0](g, y), READS[1](g, y))
    assert "Slice" not in g.check(READS[0](g, y), y)
    assert "Slice" not in g.check(READS[0](g, y), g.ReduceSum(y))
