import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import sample


def attend(g, queries, repeat, batch=2):
    q = g.input(sample(2, 6, queries, 8))
    k, v = (repeat(g.input(sample(batch, 2, 7, 8, seed=seed))) for seed in (1, 2))
    return g.MatMul(g.Softmax(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2]))), v)


@pytest.mark.parametrize("queries", [1, 20])
def test_sizes_that_are_known(queries):
    g = Builder()

    def repeat(x):
        return g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [1, 1, 3, 1, 1]), [0, -1, 7, 8])

    assert g.check(attend(g, queries, repeat)) == {"sard.GroupedAttention": 1}


def test_a_shape_does_not_keep_the_repeated_heads():
    g = Builder()
    sizes = []

    def repeat(x):
        size, length = (g.Abs(g.input(np.array([number]))) for number in (2, 7))
        wide = g.Expand(g.Unsqueeze(x, [2]), g.Concat(size, [2], [3], length, [8], axis=0))
        heads = g.Reshape(wide, g.Concat(size, [6], length, [8], axis=0))
        sizes.append(g.Cast(g.Shape(heads, start=-2, end=3), to=1))
        return heads

    counts = g.check(g.Mul(attend(g, 5, repeat), g.Add(*sizes)))
    assert counts["sard.GroupedAttention"] == 1 and "Expand" not in counts


@pytest.mark.parametrize("batch", [1, 2])
def test_sizes_that_come_from_another_input(batch):
    g = Builder()
    size, length = (g.Abs(g.input(np.array([number]))) for number in (2, 7))

    def repeat(x):
        wide = g.Expand(g.Unsqueeze(x, [2]), g.Concat(size, [2], [3], length, [8], axis=0))
        return g.Reshape(wide, g.Concat(size, [6], length, [8], axis=0))

    counts = g.check(attend(g, 5, repeat, batch))
    assert counts["sard.GroupedAttention"] == 1 and "Expand" not in counts


@pytest.mark.parametrize("miss", ["heads in turn", "rows repeated", "sizes traded"])
def test_near_misses_stay(miss):
    g = Builder()
    one, two, seven, fourteen = (g.Abs(g.input(np.array([n]))) for n in (1, 2, 7, 14))

    def repeat(x):
        if miss == "sizes traded":
            wide = g.Expand(g.Unsqueeze(x, [2]), g.Concat(two, [2], [3], seven, [8], axis=0))
            return g.Reshape(wide, g.Concat(one, [6], fourteen, [8], axis=0))
        axis = 1 if miss == "heads in turn" else 3
        wide = g.Expand(g.Unsqueeze(x, [axis]), [3 if at == axis else 1 for at in range(5)])
        return g.Reshape(wide, [2, 6, 7, 8])

    assert g.check(attend(g, 5, repeat))["sard.Attention"] == 1
