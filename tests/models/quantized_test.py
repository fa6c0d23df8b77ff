"""Networks that ONNX Runtime's tools have quantized give its results, within the noise.

One byte that rounds the other way changes many more downstream, so two correct engines differ. The
noise is what the quantization does to ONNX Runtime's own results.
"""

import numpy as np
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


@pytest.mark.parametrize("name, recipe", [(n, r) for n in RECIPES for r in RECIPES[n]])
def test_agrees_with_ort_and_has_the_same_bits_on_any_thread_count(name, recipe):
    path = quantized_path(name, recipe)
    floats, oracle = load_ort(model_path(name)), load_exact_ort(path)
    alone, together = load_sard(path, 1), load_sard(path, 3)
    for feeds in FEEDS.get(name, [images(2)]):
        truth, expected, outputs = (s.run(None, feeds) for s in (floats, oracle, alone))
        noise = distance(truth, expected)
        assert noise < 0.9, "the quantization leaves nothing to compare"
        assert distance(outputs, expected) <= noise
        np.testing.assert_equal(together.run(None, feeds), outputs)
