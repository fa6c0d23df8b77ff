import itertools

import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves, ort_results
from opcheck import check_model, node_model, sample

CONV = [sample(2, 4, 7, 6), sample(6, 2, 3, 3), sample(6)]
GEOMETRY = {"group": 2, "pads": [1, 0, 1, 2], "strides": [2, 1]}


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Relu", []),
        ("Sigmoid", []),
        ("Tanh", []),
        ("LeakyRelu", [0.3]),
        ("Clip", [-1.0, 6.0]),
        ("HardSigmoid", [0.1, 0.4]),
    ],
)
def test_conv(name, parameters):
    listed = {"activation_params": parameters} if parameters else {}
    check_contrib("FusedConv", CONV, activation=name, **listed, **GEOMETRY)


def test_conv_adds_before_the_activation():
    inputs = [*CONV[:2], None, sample(2, 6, 4, 6)]
    check_contrib("FusedConv", inputs, activation="Relu", **GEOMETRY)
    check_halves("FusedConv", inputs, activation="Relu", **GEOMETRY)


def test_channels_last_conv():
    (expected,) = ort_results("FusedConv", CONV, **GEOMETRY)
    x, weights, expected = (np.moveaxis(a, 1, -1).copy() for a in (*CONV[:2], expected))
    check_contrib("NhwcConv", [x, weights, CONV[2]], expected, **GEOMETRY)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Relu", {}),
        ("Softsign", {}),
        ("Elu", {"activation_alpha": 0.7}),
        ("HardSigmoid", {"activation_alpha": 0.1, "activation_beta": 0.4}),
        ("Selu", {"activation_alpha": 1.5, "activation_gamma": 1.2}),
    ],
)
def test_gemm(name, parameters):
    inputs = [sample(3, 5), sample(4, 5), sample(4)]
    check_contrib("FusedGemm", inputs, activation=name, alpha=0.5, transB=1, **parameters)


def test_wrong_activations():
    check_contrib_fails("FusedConv", CONV, "no activation 'Loop'", activation="Loop")
    check_contrib_fails("FusedConv", CONV, "needs 2 activation_params", activation="Clip")


@pytest.mark.parametrize(("a", "b", "batch"), list(itertools.product((0, 1), repeat=3)))
def test_matmul_whether_or_not_ranks_are_known(a, b, batch):
    def stored(matrices, transposed):
        matrices = matrices.swapaxes(-1, -2) if transposed else matrices
        return np.ascontiguousarray(np.moveaxis(matrices, -2, 0) if batch else matrices)

    left, right = sample(2, 3, 4, 5), sample(2, 3, 5, 6)
    inputs = [stored(left, a), stored(right, b)]
    attributes = {"alpha": 0.5, "transA": a, "transB": b, "transBatchA": batch}
    attributes["transBatchB"] = batch
    check_contrib("FusedMatMul", inputs, **attributes)
    model, feeds = node_model("FusedMatMul", inputs, attributes, 1, 1, "com.microsoft")
    for port in model.graph.input:
        port.type.tensor_type.ClearField("shape")
    check_model(model, feeds, [left @ right / 2])


def test_a_vector_is_not_transposed():
    check_contrib("TransposeMatMul", [sample(5), sample(3, 5)], transA=1, transB=1)
