import numpy as np
import pytest
from mlcheck import (
    ML,
    check_ml,
    check_ml_fails,
    floats,
    strings,
)
from opcheck import (
    node_model,
    run_ort,
    sample,
)

KERNELS = [("LINEAR", 3), ("POLY", 2), ("POLY", 3), ("POLY", 4), ("RBF", 3), ("SIGMOID", 3)]


def machine(kernel, degree, vectors, decisions=1, classes=2):
    return {
        "kernel_type": kernel,
        "kernel_params": [0.25, 0.5, float(degree)],
        "support_vectors": sample(vectors * 3),
        "coefficients": sample((classes - 1) * vectors, seed=1) / 4,
        "rho": sample(decisions, seed=2),
    }


def classifier(kernel, counts, degree=3):
    pairs = len(counts) * (len(counts) - 1) // 2
    labels = {"vectors_per_class": counts, "classlabels_ints": range(10, 10 + len(counts))}
    return machine(kernel, degree, sum(counts), pairs, len(counts)) | labels


def ort_on_floats(op, x, attributes, outputs=1):
    return run_ort(*node_model(op, [floats(x)], attributes, outputs, 1, ML))


@pytest.mark.parametrize(("kernel", "degree"), KERNELS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_kernels(kernel, degree, dtype):
    x = sample(29, 3).astype(dtype)
    attributes = machine(kernel, degree, 37) | {"n_supports": 37}
    check_ml(
        "SVMRegressor", [x], ort_on_floats("SVMRegressor", x, attributes), attributes, atol=1e-4
    )
    attributes = classifier(kernel, [5, 0, 40, 3], degree)
    expected = ort_on_floats("SVMClassifier", x, attributes, 2)
    check_ml("SVMClassifier", [x], expected, attributes, atol=1e-4)


@pytest.mark.parametrize("counts", [[4, 5], [4, 5, 6], [2, 3, 4, 5, 6]])
@pytest.mark.parametrize("probabilities", [False, True])
def test_scores_and_probabilities(counts, probabilities):
    attributes = classifier("RBF", counts)
    if probabilities:
        attributes |= {"prob_a": attributes["rho"] - 3, "prob_b": attributes["rho"] / 4}
    check_ml("SVMClassifier", [sample(29, 3)], run_ort, attributes, outputs=2)


def test_without_vectors_the_models_are_linear():
    x, w = sample(5, 2, dtype=np.int32), sample(3, 2)
    scores = floats(x @ w.T + 0.5)
    attributes = {"coefficients": w.ravel(), "rho": [0.5], "classlabels_strings": ["a", "b", "c"]}
    check_ml("SVMClassifier", [x], [strings([*"abc"])[scores.argmax(axis=1)], scores], attributes)
    attributes = {"coefficients": w[0], "rho": [0.5]}
    check_ml("SVMRegressor", [x], scores[:, :1], attributes)
    check_ml("SVMRegressor", [x], np.sign(scores[:, :1]), attributes | {"one_class": 1})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vectors_per_class": [4, 4]}, "do not form 8 vectors"),
        ({"vectors_per_class": [-1, 10]}, "negative"),
        ({"vectors_per_class": [3, 3, 3]}, "3 entries for 2 classes"),
        ({"coefficients": [1.0]}, "1 coefficients"),
        ({"rho": [1.0, 2.0]}, "rho has 2"),
        ({"prob_a": [1.0]}, "prob_a and prob_b"),
        ({"kernel_params": [1.0]}, "gamma, coef0 and degree"),
        ({"support_vectors": sample(18)}, "3 features, but the model has 2"),
    ],
)
def test_refusals(change, message):
    attributes = classifier("RBF", [4, 5]) | change
    check_ml_fails("SVMClassifier", [sample(2, 3)], message, attributes, outputs=2)
