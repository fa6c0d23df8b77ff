import numpy as np
from fusioncheck import Builder
from opcheck import sample


def test_whole_chains_merge_though_their_constants_are_written_twice():
    g = Builder()
    x = g.input(sample(3, 4))
    twins = [g.Softmax(g.Tile(x, [1, 2]), axis=0) for _ in range(2)]
    assert g.check(g.Concat(*twins, axis=0)) == {"Tile": 1, "Softmax": 1, "Concat": 1}


def test_other_constants_attributes_and_orders_stay():
    g = Builder()
    x, y = (g.input(sample(3, 4, seed=seed)) for seed in (1, 2))
    parts = [g.Mul(x, 0.0), g.Mul(x, -0.0), g.Softmax(x, axis=0), g.Softmax(x, axis=1)]
    counts = g.check(g.Concat(*parts, g.Sub(x, y), g.Sub(y, x), axis=0))
    assert counts == {"Mul": 2, "Softmax": 2, "Sub": 2, "Concat": 1}


def test_random_nodes_stay():
    g = Builder()
    x = g.input(np.zeros(4, np.float32))
    draws = [g.RandomUniformLike(x, seed=1.0) for _ in range(2)]
    assert g.check(g.Concat(*draws, axis=0))["RandomUniformLike"] == 2
