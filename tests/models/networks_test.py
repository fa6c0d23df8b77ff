"""Real networks give ONNX Runtime's results."""

import numpy as np
import pytest
from models import gpt2_step, images, model_path, phonemes, relative_error, speech, steps, tokens
from timing import load_ort, load_sard

IMAGE_FEEDS = [images(1), images(3)]
FEEDS = {
    "resnet-50": IMAGE_FEEDS,
    "mobilenet-v2": IMAGE_FEEDS,
    "efficientnet-b0": IMAGE_FEEDS,
    "vit-base": IMAGE_FEEDS,
    "minilm": [tokens(1), tokens(128), tokens(5, 17, 2), tokens(*range(3, 64, 7)), tokens(512, 9)],
    "ssdlite": [images(side=320)],
    "gpt2": [gpt2_step(128, 0), gpt2_step(1, 128), gpt2_step(3, 7)],
    "lstm": [steps(), steps(1)],
    "gru": [steps(), steps(1)],
    "whisper-tiny": [speech()],
    "piper": [phonemes()],
}


@pytest.mark.parametrize("name", FEEDS)
def test_agrees_with_ort_and_has_the_same_bits_on_any_thread_count(name):
    path = model_path(name)
    oracle, alone, together = load_ort(path, 0), load_sard(path, 1), load_sard(path, 3)
    for feeds in FEEDS[name]:
        outputs = alone.run(None, feeds)
        assert relative_error(outputs, oracle.run(None, feeds)) <= 1e-4
        np.testing.assert_equal(together.run(None, feeds), outputs)
