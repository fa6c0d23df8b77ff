import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves
from opcheck import sample

X, Y = sample(2, 3, 12), sample(2, 3, 12, seed=1)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_gated_add():
    check_contrib("GatedAdd", [X, Y, sample(2, 3, 1)])
    check_halves("GatedAdd", [X, Y, sample(2, 3, 1)])


@pytest.mark.parametrize("activation", ["silu", "sigmoid"])
def test_gated_rms_norm(activation):
    check_contrib("GatedRMSNorm", [X, sample(4), Y], activation=activation, epsilon=0.1)


def test_linear_attention_gate():
    inputs = [X, sample(12), sample(12, seed=1), Y]
    check_contrib("LinearAttentionGate", inputs, outputs=2)
    check_contrib("LinearAttentionGate", inputs[:3])
    check_contrib_fails("LinearAttentionGate", inputs[:3], "needs the input b", outputs=2)


def test_scaled_silu():
    check_contrib("ScaledSiLU", [X], X / 2 * sigmoid(X / 2), alpha=0.5)
    check_contrib("ScaledSiLU", [X, np.array([3], np.float32)], 3 * X * sigmoid(3 * X))
