import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import sample

STATISTICS = [sample(4, seed=1), sample(4, seed=2), sample(4, seed=3), sample(4) + 3]


def convolved(g, *bias):
    return g.Conv(g.input(sample(2, 3, 5, 5)), sample(4, 3, 2, 2), *bias)


@pytest.mark.parametrize("bias", [[], [sample(4)]])
def test_normalization_scales_and_shifts_vanish(bias):
    g = Builder()
    y = g.BatchNormalization(convolved(g, *bias), *STATISTICS, epsilon=0.5)
    y = g.Mul(g.Add(sample(1, 4, 1, 1), g.Mul(y, sample(4, 1, 1))), 0.5)
    assert set(g.check(y)) == {"sard.Conv", "Transpose"}


@pytest.mark.parametrize("shape", [(4,), (4, 1), (4, 1, 1, 1, 1), (1, 1, 4, 1, 1)])
def test_a_constant_along_another_axis_stays(shape):
    g = Builder()
    assert g.check(g.Mul(convolved(g), sample(*shape)))["Mul"] == 1


def test_an_infinite_scale_stays():
    g = Builder()
    assert g.check(g.Mul(convolved(g), np.inf))["Mul"] == 1


def test_training_stays():
    g = Builder()
    y, _, _ = g.BatchNormalization(convolved(g), *STATISTICS, training_mode=1, outputs=3)
    assert g.check(y)["BatchNormalization"] == 1


def test_a_result_with_two_readers_stays():
    g = Builder()
    image = convolved(g)
    assert g.check(g.Mul(image, 2.0), image)["Mul"] == 1
