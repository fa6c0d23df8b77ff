import numpy as np
import pytest
from mlcheck import (
    FEATURE_TYPES,
    check_ml,
    check_ml_fails,
    floats,
    strings,
)
from opcheck import (
    ints,
    sample,
)


@pytest.mark.parametrize("dtype", FEATURE_TYPES)
@pytest.mark.parametrize("targets", [1, 3, 21])
def test_regressor(dtype, targets):
    x, w, b = sample(700, 5, dtype=dtype), sample(targets, 5), sample(targets)
    attributes = {"coefficients": w.ravel().tolist(), "intercepts": b.tolist(), "targets": targets}
    check_ml("LinearRegressor", [x], floats(x @ w.T + b), attributes)
    check_ml("LinearRegressor", [x[0]], floats(x[:1] @ w.T + b), attributes)
    check_ml("LinearRegressor", [x[:0]], floats(x[:0] @ w.T), attributes)


def test_doubles_are_not_rounded_first():
    x = np.array([[1e8 + 0.5, 1e8]])
    check_ml("LinearRegressor", [x], floats([[0.5]]), {"coefficients": [1.0, -1.0]})


@pytest.mark.parametrize(
    ("transform", "x", "expected"),
    [
        ("LOGISTIC", [0, np.log(3), -200], [0.5, 0.75, 0]),
        ("SOFTMAX", [0, np.log(3), -200], [0.25, 0.75, 0]),
        ("SOFTMAX_ZERO", [0, -200 + np.log(4), -200], [0, 0.8, 0.2]),
        ("PROBIT", [0.5, 0.975, 1e-6], [0, 1.959964, -4.753424]),
        ("PROBIT", [0, 1, 2], [-np.inf, np.inf, np.nan]),
    ],
)
def test_post_transforms(transform, x, expected):
    attributes = {"coefficients": np.eye(3).ravel(), "targets": 3, "post_transform": transform}
    check_ml("LinearRegressor", [floats([x])], floats([expected]), attributes)


@pytest.mark.parametrize("labels", [ints(7, -1, 3), strings(["b", "a", "c"])])
def test_classifier(labels):
    x, w, b = sample(40, 4), sample(3, 4), sample(3)
    name = "classlabels_ints" if labels.dtype == np.int64 else "classlabels_strings"
    attributes = {name: labels.tolist(), "coefficients": w.ravel(), "intercepts": b}
    scores = x @ w.T + b
    check_ml("LinearClassifier", [x], [labels[scores.argmax(axis=1)], scores], attributes)


@pytest.mark.parametrize(
    "model",
    [
        {"coefficients": [1.0, -1.0], "intercepts": [0.0]},
        {"coefficients": [1.0, -1.0]},
        {"coefficients": [-1.0, 1.0, 1.0, -1.0]},
    ],
)
def test_two_classes_with_one_score_or_two(model):
    expected = [ints(5, 4, 4), floats([[-2, 2], [1, -1], [0, 0]])]
    x = floats([[3, 1], [0, 1], [1, 1]])
    check_ml("LinearClassifier", [x], expected, model | {"classlabels_ints": [4, 5]})


def test_refusals():
    x, weights = sample(2, 3), {"coefficients": [1.0, 2.0]}
    check_ml_fails("LinearRegressor", [x], "3 features, but the model has 2", weights)
    check_ml_fails("LinearRegressor", [x], "among 0 scores", weights | {"targets": 0})
    check_ml_fails("LinearRegressor", [x], "2 intercepts", weights | {"intercepts": [1.0, 2.0]})
    check_ml_fails("LinearRegressor", [sample(1, 1, 2)], r"\[N, F\]", weights)
    check_ml_fails("LinearClassifier", [x], "classlabels_ints or", weights, outputs=2)
