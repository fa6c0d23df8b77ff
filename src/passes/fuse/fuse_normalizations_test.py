import pytest
from fusioncheck import Builder
from opcheck import sample


def layer_norm(g, x, axis=-1, power=2.0):
    centered = g.Sub(x, g.ReduceMean(x, axes=[axis]))
    variance = g.ReduceMean(g.Pow(centered, power), axes=[axis])
    return g.Div(centered, g.Sqrt(g.Add(variance, 0.01)))


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("shifted", [False, True])
def test_layer_normalization(scaled, shifted):
    g = Builder(opset=11)
    y = layer_norm(g, g.input(sample(2, 3, 20)))
    y = g.Mul(sample(20), y) if scaled else y
    y = g.Add(y, sample(20, seed=1)) if shifted else y
    assert g.check(y) == {"LayerNormalization": 1}


@pytest.mark.parametrize("change", [{"axis": 1}, {"power": 4.0}])
def test_near_misses_stay(change):
    g = Builder(opset=11)
    assert "LayerNormalization" not in g.check(layer_norm(g, g.input(sample(2, 4, 4)), **change))


def test_a_scale_along_another_axis_stays_outside():
    g = Builder(opset=11)
    y = g.Mul(layer_norm(g, g.input(sample(4, 4))), sample(4, 1))
    assert g.check(y) == {"LayerNormalization": 1, "Mul": 1}


@pytest.mark.parametrize(
    "divide",
    [
        lambda g, x, root: g.Div(x, root),
        lambda g, x, root: g.Mul(g.Reciprocal(root), x),
        lambda g, x, root: g.Mul(x, g.Div(1.0, root)),
    ],
)
def test_rms_normalization(divide):
    g = Builder()
    x, other = g.input(sample(3, 20)), g.input(sample(3, 20, seed=1))
    root = g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), [1]), 0.01))
    assert g.check(g.Mul(divide(g, x, root), sample(20))) == {"RMSNormalization": 1}
    assert "RMSNormalization" not in g.check(divide(g, other, root))
