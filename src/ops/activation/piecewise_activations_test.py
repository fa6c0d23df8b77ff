import numpy as np
import pytest
from mathcheck import check_unary
from opcheck import check_op, ints


def shrink(x):
    bias = np.asarray(1, x.dtype)
    return np.where(x < -1.5, x + bias, np.where(x > 1.5, x - bias, np.zeros_like(x)))


@pytest.mark.parametrize(
    ("op", "attributes", "function"),
    [
        ("Relu", {}, lambda x: np.maximum(x, np.zeros_like(x))),
        ("LeakyRelu", {}, lambda x: np.where(x < 0, x * float(np.float32(0.01)), x)),
        ("LeakyRelu", {"alpha": -3.0}, lambda x: np.where(x < 0, -3 * x, x)),
        ("ThresholdedRelu", {}, lambda x: np.where(x > 1, x, 0)),
        ("ThresholdedRelu", {"alpha": -1.0}, lambda x: np.where(x > -1, x, 0)),
        ("HardSigmoid", {"alpha": 0.5, "beta": 0.25}, lambda x: np.clip(x / 2 + 0.25, 0, 1)),
        ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
        ("Shrink", {"bias": 1.0, "lambd": 1.5}, shrink),
    ],
)
def test_every_type(op, attributes, function):
    check_unary(op, function, attributes)


def test_shrink_drops_the_fraction_of_integers():
    check_op("Shrink", [ints(-4, 0, 4)], ints(-2, 0, 2), {"bias": 1.5})
