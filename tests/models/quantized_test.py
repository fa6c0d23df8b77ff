"""Networks that ONNX Runtime's tools have quantized give its results, as nearly as bytes allow.

One byte that rounds the other way changes many more downstream, so two correct engines differ. The
bound is therefore what the last bits of the model's floats do to ONNX Runtime's own results.
"""

import numpy as np
import onnx
import pytest
from models import images, model_path, steps, tokens
from quantized_models import distance, load_exact_ort, quantized_path
from timing import load_ort, load_sard

FEEDS = {"minilm": [tokens(128), tokens(5, 17, 2)], "lstm": [steps(50)]}
RECIPES = {
    "minilm": [
        *("dynamic", "dynamic-per-channel", "dynamic-unsigned", "optimized-dynamic"),
        "qdq-products",
    ],
    "resnet-50": ["dynamic-unsigned", "qdq", "qdq-per-channel", "qdq-unsigned", "qoperator"],
    "mobilenet-v2": ["qdq-unsigned", "qoperator"],
    "efficientnet-b0": ["qdq-unsigned"],
    "lstm": ["dynamic", "dynamic-per-channel"],
}


def with_other_last_bits(path, seed):
    model, generator = onnx.load(path), np.random.default_rng(seed)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            floats = onnx.numpy_helper.to_array(tensor)
            floats = np.float32(floats * (1 + generator.choice([-1, 1], floats.shape) * 2.0**-22))
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(floats), tensor.name))
    return model.SerializeToString()


@pytest.mark.parametrize("name, recipe", [(n, r) for n in RECIPES for r in RECIPES[n]])
def test_agrees_with_ort_and_has_the_same_bits_on_any_thread_count(name, recipe):
    path = quantized_path(name, recipe)
    calls = FEEDS.get(name, [images(2)])

    def results(session):
        return [session.run(None, feeds) for feeds in calls]

    expected = results(load_exact_ort(path))

    def distances(session):
        return np.array([*map(distance, results(session), expected)])

    noise = distances(load_ort(model_path(name)))
    assert noise.max() < 0.9, "the quantization leaves nothing to compare"
    spread = np.max([distances(load_exact_ort(with_other_last_bits(path, n))) for n in range(4)])
    # Where those four runs flipped no byte, one flip is still allowed.
    bound = np.minimum(noise, max(1.5 * spread, 1e-3))
    alone = load_sard(path, 1)
    np.testing.assert_array_less(distances(alone), bound)
    np.testing.assert_equal(results(load_sard(path, 3)), results(alone))


@pytest.mark.parametrize("recipe", RECIPES["minilm"])
def test_minilm_agrees_closely_where_no_byte_flips(recipe):
    """Its spread is wide, but two tokens make so few bytes that often none is near a tie."""
    path = quantized_path("minilm", recipe)
    ours, oracle, pair = load_sard(path), load_exact_ort(path), tokens(2)
    calls = [pair | {"input_ids": pair["input_ids"] + shift} for shift in range(40)]
    distances = [distance(ours.run(None, feeds), oracle.run(None, feeds)) for feeds in calls]
    assert np.quantile(distances, 0.25) <= 1e-5
