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
    assert g.check(block(g, size, *bias, **window)[1])["sard.Conv"] == 1


@pytest.mark.parametrize(
    "change", [{"first": {"strides": [2, 1]}}, {"first": {"pads": [1, 0, 0, 0]}}, {"inputs": 2}]
)
def test_near_misses_stay(change):
    g = Builder()
    assert g.check(block(g, (1, 3, 8, 8), **change)[1])["sard.Conv"] == 2


def test_a_wide_image_that_is_wanted_stays():
    g = Builder()
    assert g.check(*block(g, (1, 3, 8, 8)))["sard.Conv"] == 2
