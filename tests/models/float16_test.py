"""Pretrained models that ONNX Runtime's tool has converted to float16 stay close to PyTorch."""

import numpy as np
import pytest
from models import float16_path, model_path, relative_error
from timing import load_ort, load_sard

import sard

each_opset = pytest.mark.parametrize("opset", [14, 17])


def converted(name, opset):
    """The model's path, a sentence's tokens, and PyTorch's result in float."""
    source = model_path(f"{name}-opset-{opset}")
    sample = np.load(source.with_suffix(".npz"))
    return float16_path(source), sample["input_ids"], sample["result"]


@each_opset
@pytest.mark.parametrize("name", ["t5-small-encoder", "bert-base", "distilgpt2", "smollm2"])
def test_the_error_is_within_three_times_that_of_ort(name, opset):
    path, tokens, truth = converted(name, opset)

    def error(session):
        return relative_error(session.run(None, {"input_ids": tokens}), [truth])

    theirs = error(load_ort(path))
    assert theirs < 0.02
    for level in sard.GraphOptimizationLevel(0), sard.GraphOptimizationLevel(99):
        ours = error(
            sard.InferenceSession(path, sard.SessionOptions(graph_optimization_level=level))
        )
        print(f"{name}, opset {opset}, {level.name}: {ours:.1e} against ORT's {theirs:.1e}")
        assert ours <= 3 * theirs


@each_opset
def test_smollm2_writes_the_text_that_it_does_on_ort(opset):
    path, prompt, _ = converted("smollm2", opset)

    def write(session):
        tokens = prompt
        for _ in range(20):
            (logits,) = session.run(None, {"input_ids": tokens})
            tokens = np.append(tokens, logits[:, -1:].argmax(-1), axis=1)
        return tokens[0, prompt.size :].tolist()

    expected = write(load_ort(path))
    assert len(set(expected)) > 8
    assert write(load_sard(path)) == expected
