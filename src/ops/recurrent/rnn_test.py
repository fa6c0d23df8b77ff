import numpy as np
import pytest
import recurrentcheck as shared
from opcheck import check_op, check_op_fails


@pytest.mark.parametrize("direction", shared.DIRECTIONS)
def test_directions_lengths_and_layouts(direction):
    shared.check_direction("RNN", direction)


@pytest.mark.parametrize("check", [shared.check_types, shared.check_threads, shared.check_edges])
def test_shared_behaviour(check):
    check("RNN")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "name, function",
    [
        ("Relu", lambda x: np.maximum(x, 0)),
        ("tanh", np.tanh),
        ("Sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("Affine", lambda x: 0.5 * x + 0.25),
        ("LeakyRelu", lambda x: np.where(x < 0, 0.5 * x, x)),
        ("ThresholdedRelu", lambda x: np.where(x >= 0.5, x, 0)),
        ("ScaledTanh", lambda x: 0.5 * np.tanh(0.25 * x)),
        ("HardSigmoid", lambda x: np.clip(0.5 * x + 0.25, 0, 1)),
        ("Elu", lambda x: np.where(x < 0, 0.5 * np.expm1(x), x)),
        ("Softsign", lambda x: x / (1 + abs(x))),
        ("Softplus", lambda x: np.log1p(np.exp(x))),
    ],
)
def test_activations_and_clip(name, function, dtype):
    x, one = np.linspace(-3, 3, 13, dtype=dtype).reshape(1, 13, 1), np.ones((1, 1, 1), dtype)
    attributes = {"activations": [name], "activation_alpha": [0.5], "activation_beta": [0.25]}
    check_op("RNN", [x, one, one], function(np.clip(x, -2, 2))[None], {**attributes, "clip": 2.0})


def test_unknown_activation():
    check_op_fails("RNN", shared.make_inputs("RNN"), "'Gelu' is not", {"activations": ["Gelu"]})
