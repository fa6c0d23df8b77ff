import numpy as np
import pytest
from opcheck import check_op, check_op_fails, sample

TRAINING = {"domain": "ai.onnx.preview.training", "opset": 1}
RATE = 0.125


def adagrad(step, x, g, h):
    h = h + g * g
    return x - RATE / (1 + step * 0.5) * g / (np.sqrt(h) + 0.25), h


def adam(step, x, g, v, h):
    v, h = 0.5 * v + 0.5 * g, 0.75 * h + 0.25 * g * g
    rate = RATE * np.sqrt(1 - 0.75**step) / (1 - 0.5**step) if step else RATE
    return 0.875 * (x - rate * v / (np.sqrt(h) + 0.25)), v, h


def momentum(step, x, g, v):
    v = 0.5 * v + (0.75 if step else 1) * g
    return x - RATE * v, v


def nesterov(step, x, g, v):
    v = momentum(step, x, g, v)[1]
    return x - RATE * (g + 0.5 * v), v


FACTORS = {"alpha": 0.5, "beta": 0.75}


@pytest.mark.parametrize("step", [0, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "op, update, states, attributes",
    [
        ("Adagrad", adagrad, 1, {"decay_factor": 0.5, "epsilon": 0.25}),
        ("Adam", adam, 2, {**FACTORS, "epsilon": 0.25, "norm_coefficient_post": 0.125}),
        ("Momentum", momentum, 1, {**FACTORS, "mode": "standard"}),
        ("Momentum", nesterov, 1, {**FACTORS, "mode": "nesterov"}),
    ],
)
def test_updates_several_tensors(op, update, states, attributes, dtype, step):
    tensors = [
        [abs(sample(*shape, dtype=dtype, seed=kind)) for kind in range(states + 2)]
        for shape in ((3, 100), (0,), (2, 3))
    ]
    tensors[2][1] = tensors[2][1][0]  # a gradient that broadcasts
    results = [update(step, x, g + 0.5 * x, *rest) for x, g, *rest in tensors]
    inputs = [
        np.float32(RATE),
        np.int64(step),
        *(t for kind in zip(*tensors, strict=True) for t in kind),
    ]
    expected = [t.astype(dtype) for kind in zip(*results, strict=True) for t in kind]
    check_op(op, inputs, expected, {**attributes, "norm_coefficient": 0.5}, **TRAINING)


def test_errors():
    start = [np.float32(RATE), np.int64(0), sample(2), sample(2)]
    check_op_fails("Adagrad", start, "needs 3 inputs", **TRAINING)
    check_op_fails("Adagrad", [*start, sample(3)], "broadcast", outputs=2, **TRAINING)
