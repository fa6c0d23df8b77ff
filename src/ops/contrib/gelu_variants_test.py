import numpy as np
import pytest
from contribcheck import check_contrib, check_halves, ort_results
from opcheck import sample

X, BIAS = 2 * sample(2, 3, 20), sample(20)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Gelu", [X], {}),
        ("BiasGelu", [X, BIAS], {}),
        ("FastGelu", [X], {}),
        ("FastGelu", [X, BIAS], {}),
        ("QuickGelu", [X], {}),
        ("QuickGelu", [X], {"alpha": 1.0}),
    ],
)
def test_agrees_with_ort(op, inputs, attributes):
    check_contrib(op, inputs, **attributes)
    check_halves(op, inputs, **attributes)


def test_those_that_ort_has_only_on_a_gpu():
    weights = sample(20, 20)
    check_contrib("GemmFastGelu", [X, weights, BIAS], ort_results("FastGelu", [X @ weights, BIAS]))
    left, right = np.split(X + BIAS, 2, -1)
    check_contrib("BiasSplitGelu", [X, BIAS], left * ort_results("Gelu", [right])[0])
    check_contrib("BiasAdd", [X, BIAS, X[::-1]], X + BIAS + X[::-1])
