import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import sample

HEADS_FIRST = [0, 2, 1, 3]


def inputs(g, *shapes):
    return [g.input(sample(*shape, seed=seed)) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("mask", [(2, 1, 1, 7), (5, 7), (3, 5, 1), ()])
def test_an_encoder_layer(mask, static):
    g = Builder(opset=11, static=static)
    q, k, v, mask = inputs(g, (2, 5, 3, 8), (2, 7, 3, 8), (2, 7, 3, 6), mask)
    scores = g.MatMul(g.Transpose(q, perm=HEADS_FIRST), g.Transpose(k, perm=[0, 2, 3, 1]))
    weights = g.Softmax(g.Add(mask, g.Div(scores, 8**0.5)), axis=3)
    y = g.Transpose(g.MatMul(weights, g.Transpose(v, perm=HEADS_FIRST)), perm=HEADS_FIRST)
    assert g.check(y) == {"sard.Attention": 1}


@pytest.mark.parametrize(
    "shapes",
    [
        [(4, 5, 8), (4, 8, 7), (4, 7, 3), (7,)],
        [(2, 3, 1, 8), (2, 1, 8, 7), (1, 3, 7, 4), (7,)],
        [(1, 1, 1, 8), (1, 1, 8, 1), (1, 1, 7, 4), (2, 3, 5, 7)],
        [(2, 5, 1), (2, 1, 7), (2, 7, 1), (1,)],
        [(2, 5, 4), (2, 4, 0), (2, 0, 3), (1,)],
        [(2, 5, 0), (2, 0, 7), (2, 7, 3), (7,)],
    ],
)
def test_whatever_broadcasts(shapes):
    g = Builder(static=False)
    q, k, v, mask = inputs(g, *shapes)
    y = g.MatMul(g.Softmax(g.Add(g.MatMul(q, k), mask)), v)
    assert g.check(y) == {"sard.Attention": 1}


@pytest.mark.parametrize("guarded", [False, True])
def test_a_fully_masked_row(guarded):
    g = Builder()
    q, k, v = inputs(g, (2, 3, 4), (2, 4, 3), (2, 3, 4))
    mask = np.triu(np.full((3, 3), -np.inf, np.float32))
    weights = g.Softmax(g.Add(g.MatMul(g.Mul(q, 0.5), g.Mul(k, 0.5)), mask))
    if guarded:
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    assert g.check(g.MatMul(weights, v)) == {"sard.Attention": 1}


@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min, -65504, -1e4, -9.0])
@pytest.mark.parametrize("form", ["alone", "then a sum", "after a sum", "twice"])
@pytest.mark.parametrize("queries", [2, 20])
def test_scores_that_are_overwritten(queries, form, fill):
    g = Builder(static=False)
    q, k, v, bias = inputs(g, (2, queries, 8), (2, 8, 7), (2, 7, 6), (2, 1, 7))
    g.feeds[k][0, :, 6] = np.nan
    seen = g.input(np.tril(np.ones((queries, 7), bool), -1))
    scores = g.Div(g.MatMul(q, k), 3.0)
    if form == "after a sum":
        scores = g.Where(g.Not(seen), np.float32(fill), g.Add(scores, bias))
    else:
        scores = g.Where(seen, scores, np.float32(fill))
    if form == "twice":
        scores = g.Where(g.input(np.arange(7) == 2), np.float32(fill), scores)
    weights = g.Softmax(g.Add(bias, scores) if form == "then a sum" else scores)
    assert g.check(g.MatMul(weights, v))["sard.Attention"] == 1


def test_a_mask_that_takes_its_shape_from_the_scores():
    g = Builder()
    q, k, v = inputs(g, (2, 5, 8), (2, 8, 7), (2, 7, 6))
    # The number of queries is then unknown at load.
    q = g.Compress(q, g.input(np.arange(5) != 1), axis=1)
    scores = g.MatMul(q, k)
    hidden = g.Expand(g.input(np.arange(7) > 4), g.Shape(scores))
    y = g.MatMul(g.Softmax(g.Where(hidden, -np.inf, scores)), v)
    assert g.check(y)["sard.Attention"] == 1


def test_a_shape_that_is_read_before_the_last_transpose():
    g = Builder(static=False)
    q, k, v = inputs(g, (2, 3, 5, 8), (2, 3, 8, 7), (2, 3, 7, 6))
    mixed = g.MatMul(g.Softmax(g.MatMul(q, k)), v)
    counts = g.check(g.Transpose(mixed, perm=[1, 2, 0, 3]), g.Shape(mixed))
    assert counts["sard.Attention"] == 1 and "Transpose" not in counts


def test_transposes_of_the_last_axis_stay_outside():
    g = Builder()
    q, k, v = inputs(g, (2, 4, 3), (2, 4, 5), (2, 6, 5))
    q, v = (g.Transpose(x, perm=[0, 2, 1]) for x in (q, v))
    y = g.Transpose(g.MatMul(g.Softmax(g.MatMul(q, k)), v), perm=[0, 2, 1])
    assert g.check(y) == {"sard.Attention": 1, "Transpose": 2}


@pytest.mark.parametrize("miss", ["axis", "old default axis", "weights wanted", "order"])
def test_near_misses_stay(miss):
    g = Builder(opset=11 if miss == "old default axis" else 18)
    q, k, v = inputs(g, *[(2, 4, 4)] * 3)
    weights = g.Softmax(g.MatMul(q, k), axis=1 if miss == "axis" else None)
    y = g.MatMul(v, weights) if miss == "order" else g.MatMul(weights, v)
    assert "sard.Attention" not in g.check(y, *[weights] * (miss == "weights wanted"))
