import math

import numpy as np
import pytest
from mathcheck import check_unary, in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample

erfc = np.vectorize(math.erfc, otypes=[float])
GELUS = {
    "none": lambda x: x / 2 * erfc(-x / math.sqrt(2)),
    "tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
}


@pytest.mark.parametrize(
    ("op", "attributes", "function"),
    [
        ("Sigmoid", {}, lambda x: 1 / (1 + np.exp(-x))),
        ("Tanh", {}, np.tanh),
        ("Softplus", {}, lambda x: np.logaddexp(x, 0)),
        ("Softsign", {}, lambda x: x / (1 + np.abs(x))),
        ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(x, 0))),
        ("Swish", {}, lambda x: x / (1 + np.exp(-x))),
        ("Swish", {"alpha": 1.75}, lambda x: x / (1 + np.exp(-1.75 * x))),
    ],
)
def test_every_type(op, attributes, function):
    check_unary(op, function, attributes)


@pytest.mark.parametrize("approximate", GELUS)
def test_gelu(approximate):
    for dtype in types_of("Gelu"):
        x = np.array([*np.linspace(-12, 12, 301), -6e4, 6e4, np.inf, np.nan], dtype)
        expected = in_doubles(GELUS[approximate], x)
        check_op("Gelu", [x], expected, {"approximate": approximate}, **tolerance(dtype))


def test_unknown_approximation():
    check_op_fails("Gelu", [sample(1)], "approximate", {"approximate": "sigmoid"})
