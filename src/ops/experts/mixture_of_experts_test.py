import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves
from opcheck import sample

EXPERTS, HIDDEN, INNER = 5, 32, 64
SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "swiglu_limit": 1.5,
    "activation_alpha": 1.7,
    "activation_beta": 1.0,
}


def inputs_for(tokens, gated=False):
    up = INNER * (2 if gated else 1)
    layers = [sample(EXPERTS, up, HIDDEN) / 6, sample(EXPERTS, up)]
    layers += [sample(EXPERTS, HIDDEN, INNER) / 8, sample(EXPERTS, HIDDEN)]
    return [sample(tokens, HIDDEN), sample(tokens, EXPERTS), *layers]


@pytest.mark.parametrize("tokens", [1, 37])
@pytest.mark.parametrize("normalizes", [0, 1])
@pytest.mark.parametrize("function", ["relu", "gelu", "silu", "identity", "swiglu"])
def test_float_experts(tokens, normalizes, function):
    attributes = SWIGLU if function == "swiglu" else {"activation_type": function}
    inputs = inputs_for(tokens, function == "swiglu")
    check_contrib("MoE", inputs, k=2, normalize_routing_weights=normalizes, **attributes)


def test_halves_and_ties():
    inputs = inputs_for(9)
    inputs[1] = inputs[1].round()
    check_halves("MoE", inputs, k=2, activation_type="relu")


def test_a_third_layer_gives_the_factors():
    x, scores, up, up_bias, down, down_bias = inputs = inputs_for(6)
    factors = sample(EXPERTS, INNER, HIDDEN, seed=1) / 6
    best = scores.argmax(1)
    gates = np.einsum("th,tih->ti", x, up[best]) + up_bias[best]
    inner = gates / (1 + np.exp(-gates)) * np.einsum("th,tih->ti", x, factors[best])
    expected = np.einsum("ti,thi->th", inner, down[best]) + down_bias[best]
    attributes = {"k": 1, "normalize_routing_weights": 1, "activation_type": "silu"}
    check_contrib("MoE", [*inputs, factors], expected, **attributes)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("block", [0, 16])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_quantized_experts(bits, block, has_zero_points):
    x, scores, up, up_bias, down, down_bias = inputs_for(7, gated=True)
    layers, zero_points = [], []
    for weights, bias in ((up, up_bias), (down, down_bias)):
        *leading, depth = weights.shape
        scales = abs(sample(*leading, *([depth // block] if block else []))) / 2**bits / 3
        layers += [sample(*leading, depth * bits // 8, dtype=np.uint8), scales, bias]
        packed = (*scales.shape[:-1], -(-scales.shape[-1] * bits // 8))
        zero_points.append(sample(*packed, dtype=np.uint8))
    inputs = [x, scores, *layers, *([None] * 3 + zero_points if has_zero_points else [])]
    attributes = {"expert_weight_bits": bits, **({"block_size": block} if block else {})}
    check_contrib("QMoE", inputs, k=2, normalize_routing_weights=1, **attributes, **SWIGLU)


def test_refusals():
    inputs = inputs_for(3)
    check_contrib_fails("MoE", inputs, "there are 5 experts", k=6)
    check_contrib_fails("MoE", [inputs[0], inputs[1][:2], *inputs[2:]], "router's inputs")
    check_contrib_fails("MoE", [*inputs[:3], inputs[3][:, 1:], *inputs[4:]], "fc1_experts_bias")
