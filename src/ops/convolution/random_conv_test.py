"""Seeded convolutions of every shape, by whichever method is chosen, against the sums in double."""

import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import LEVELS, load, make_model


def draw(rng):
    rank = rng.integers(1, 4)
    groups = rng.choice([1, 1, 1, 2, 8])
    inputs, outputs = rng.choice([1, 2, 4, 16, 19, 48] + [200] * int(groups == 1 and rank < 3), 2)
    is_plain = rng.random() < 0.5
    kernel = np.full(rank, 3) if is_plain else rng.integers(1, 6, rank)
    strides = np.ones(rank, int) if is_plain else rng.integers(1, 4, rank)
    dilations = rng.choice([1, 1, 1, 2, 7], rank)
    reach = (kernel - 1) * dilations + 1
    pads = rng.integers(0, reach + 1, (2, rank))
    image = np.maximum(rng.integers(1, [300, 30, 10][rank - 1], rank), reach - pads.sum(0))
    x = rng.standard_normal((rng.integers(1, 3), groups * inputs, *image))
    w = rng.standard_normal((groups * outputs, inputs, *kernel))
    lists = {"strides": strides, "dilations": dilations, "pads": pads.ravel()}
    return x, w, {"group": int(groups)} | {name: x.tolist() for name, x in lists.items()}


def convolve(x, w, attributes, dtype, static=True, **options):
    g = Builder()
    y = g.Conv(g.input(x.astype(dtype)), w.astype(dtype), **attributes)
    model = make_model(g.nodes, g.feeds, [y], g.weights, 18, static)
    return load(model, LEVELS[-1], **options).run(None, g.feeds)[0]


@pytest.mark.parametrize("seed", range(60))
def test_any_shape(seed):
    problem = draw(np.random.default_rng(seed))
    exact = convolve(*problem, np.float64)
    for precision, share in [("fp32", 2e-5), ("fast", 2e-3)]:
        options = {"static": seed % 3 > 0, "precision": precision}
        result = convolve(*problem, np.float32, threads=1, **options)
        assert abs(result - exact).max() <= share * abs(exact).max()
        np.testing.assert_equal(convolve(*problem, np.float32, threads=3, **options), result)
