import math

import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import sample

GROUPINGS = [
    lambda g, x, gate: g.Mul(g.Mul(x, gate), 0.5),
    lambda g, x, gate: g.Mul(g.Mul(0.5, x), gate),
    lambda g, x, gate: g.Mul(x, g.Div(gate, 2.0)),
]


def erf_gate(g, x, root=2**0.5, one=1.0):
    return g.Add(g.Erf(g.Div(x, root)), one)


def tanh_gate(g, x, cube, weight=0.044715):
    inner = g.Mul(g.Add(x, g.Mul(weight, cube)), math.sqrt(2 / math.pi))
    return g.Add(1.0, g.Tanh(inner))


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize(
    "gate",
    [
        erf_gate,
        lambda g, x: tanh_gate(g, x, g.Pow(x, 3.0)),
        lambda g, x: tanh_gate(g, x, g.Mul(x, g.Mul(x, x))),
    ],
)
def test_gelu_in_every_grouping(grouping, gate):
    g = Builder(static=False)
    x = g.input(sample(5, 9) * 3)
    assert g.check(grouping(g, x, gate(g, x))) == {"Gelu": 1}


@pytest.mark.parametrize(
    "gate",
    [
        lambda g, x: erf_gate(g, x, root=1.414),
        lambda g, x: erf_gate(g, x, one=2.0),
        lambda g, x: erf_gate(g, x, one=np.ones((1, 1, 1), np.float32)),
        lambda g, x: erf_gate(g, g.Neg(x)),
        lambda g, x: tanh_gate(g, x, g.Pow(x, 2.0)),
        lambda g, x: tanh_gate(g, x, g.Pow(x, 3.0), weight=0.05),
    ],
)
def test_near_misses_of_gelu_stay(gate):
    g = Builder()
    x = g.input(sample(5, 9))
    assert "Gelu" not in g.check(GROUPINGS[0](g, x, gate(g, x)))


@pytest.mark.parametrize(
    ("gate", "fused"),
    [
        (lambda g, x: g.Sigmoid(x), "Swish"),
        (lambda g, x: g.Sigmoid(g.Mul(x, 1.702)), "Swish"),
        (lambda g, x: g.HardSigmoid(x, alpha=1 / 6), "HardSwish"),
    ],
)
def test_self_gated_units(gate, fused):
    g = Builder()
    x, other = g.input(sample(7) * 3), g.input(sample(7, seed=1))
    assert g.check(g.Mul(gate(g, x), x)) == {fused: 1}
    assert fused not in g.check(g.Mul(gate(g, x), other))


def test_another_hard_sigmoid_stays():
    g = Builder()
    x = g.input(sample(7))
    assert "HardSwish" not in g.check(g.Mul(x, g.HardSigmoid(x)))
