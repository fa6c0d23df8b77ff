import pytest
from fusioncheck import Builder
from opcheck import sample


def block(g, size, *bias, first=None, inputs=1, **window):
    x = g.input(sample(*size))
    wide = g.Clip(g.Conv(x, sample(40, 3, 1, 1), *bias, **(first or {})), 0.0, 3.0)
    weights = sample(40, inputs, 3, 3) / 4
    return wide, g.Tanh(g.Conv(wide, weights, sample(40, seed=1), group=40 // inputs, **window))


@pytest.mark.parametrize("size", [(2, 3, 6, 7), (1, 3, 131, 150), (3, 3, 120, 131)])
@pytest.mark.parametrize(
    ("bias", "window"),
    [
        ([sample(40)], {"pads": [1, 1, 1, 1]}),
        ([], {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ([sample(40)], {"strides": [7, 1], "dilations": [2, 1], "pads": [6, 0, 9, 0]}),
    ],
)
def test_small_and_large_images(size, bias, window):
    g = Builder(static=False)
    counts = g.check(block(g, size, *bias, **window)[1])
    assert (counts["sard.SeparableConv"], counts["sard.Conv"]) == (1, 0)


def projection(g, x, **window):
    return g.Conv(x, sample(3, 40, 1, 1, seed=2) / 6, sample(3, seed=3), **window)


@pytest.mark.parametrize("size", [(2, 3, 6, 7), (2, 3, 120, 131)])
@pytest.mark.parametrize("residual", ["the same shape", "broadcast"])
def test_a_projection_with_its_residual(size, residual):
    g = Builder(static=False)
    filtered = block(g, size, sample(40), pads=[1, 1, 1, 1])[1]
    addend = g.input(sample(*size) if residual == "the same shape" else sample(1, 3, 1, size[3]))
    counts = g.check(g.Relu(g.Add(projection(g, filtered), addend)))
    assert (counts["sard.SeparableConv"], counts["sard.Conv"]) == (1, 0)


def test_a_pointwise_convolution_between_two_depthwise_ones_goes_to_the_first():
    g = Builder()
    x = g.input(sample(1, 40, 9, 9))
    for seed in range(3):
        x = g.Relu(g.Conv(x, sample(40, 1, 3, 3, seed=seed) / 3, group=40))
        x = g.Relu(g.Conv(x, sample(40, 40, 1, 1, seed=seed) / 6, sample(40)))
    counts = g.check(x)
    assert (counts["sard.SeparableConv"], counts["sard.Conv"]) == (3, 0)


@pytest.mark.parametrize("miss", ["strided", "wanted", "added to", "its own addend"])
def test_projections_that_stay(miss):
    g = Builder()
    filtered = g.Conv(g.input(sample(1, 40, 8, 8)), sample(40, 1, 3, 3), group=40)
    if miss == "added to":
        filtered = g.Add(filtered, g.input(sample(1, 40, 6, 6)))
    if miss == "its own addend":
        y = g.Add(g.Conv(filtered, sample(40, 40, 1, 1) / 6), filtered)
    else:
        y = projection(g, filtered, strides=[2 if miss == "strided" else 1, 1])
    assert g.check(y, *[filtered] * (miss == "wanted"))["sard.Conv"] == 2


@pytest.mark.parametrize(
    "change", [{"first": {"strides": [2, 1]}}, {"first": {"pads": [1, 0, 0, 0]}}, {"inputs": 2}]
)
def test_near_misses_stay(change):
    g = Builder()
    assert g.check(block(g, (1, 3, 8, 8), **change)[1])["sard.Conv"] == 2


def test_a_wide_image_that_is_wanted_stays():
    g = Builder()
    assert g.check(*block(g, (1, 3, 8, 8)))["sard.Conv"] == 2
