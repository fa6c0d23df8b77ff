import pytest
from fusioncheck import Builder
from opcheck import sample


def rotate(g, x, angles=(2, 1, 5, 8), halves=None, axis=-1):
    cos, sin = (g.input(sample(*angles, seed=seed)) for seed in (1, 2))
    first, second = halves or (g.Slice(x, [0], [4], [3]), g.Slice(x, [-4], [2**62], [-1], [1]))
    return g.Add(g.Mul(sin, g.Concat(g.Neg(second), first, axis=axis)), g.Mul(x, cos))


@pytest.mark.parametrize("angles", [(2, 1, 5, 8), (5, 8), (8,), (3, 1, 8)])
def test_a_transposed_input(angles):
    g = Builder()
    x = g.Transpose(g.input(sample(2, 5, 3, 8)), perm=[0, 2, 1, 3])
    assert g.check(rotate(g, x, angles)) == {"sard.Rotary": 1}


def test_split_halves_and_an_input_that_broadcasts():
    g = Builder()
    x = g.input(sample(1, 3, 1, 8))
    halves = g.Split(x, axis=3, num_outputs=2, outputs=2)
    assert g.check(rotate(g, x, halves=halves)) == {"sard.Rotary": 1}


@pytest.mark.parametrize("miss", ["swapped", "uneven", "strided", "another input", "one angle"])
def test_near_misses_stay(miss):
    g = Builder()
    x, other = (g.input(sample(2, 3, 5, 8, seed=seed)) for seed in (3, 4))
    cut = 3 if miss == "uneven" else 4
    first = g.Slice(x, [0], [8], [3], [2]) if miss == "strided" else g.Slice(x, [0], [cut], [3])
    second = g.Slice(other if miss == "another input" else x, [cut], [8], [3])
    halves = (second, first) if miss == "swapped" else (first, second)
    assert "sard.Rotary" not in g.check(rotate(g, x, (5, 1 if miss == "one angle" else 8), halves))
