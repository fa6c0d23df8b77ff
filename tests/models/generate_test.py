"""`sard.Generator` on SmolLM2, as onnxruntime-genai's builder writes it."""

import numpy as np
import pytest
from models import genai_path, model_path
from samples import tokenizer_of
from timing import load_ort

import sard

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.parametrize("weights", ["fp32", "fp16"])
def test_greedy_tokens_are_those_of_pytorchs_export(weights):
    """That export has no cache, and scores all the tokens in one run."""
    ids = tokenizer_of(REPOSITORY)("The quickest way to cross a river is")
    tokens = list(
        sard.Generator(genai_path(REPOSITORY, weights)).generate(ids, 100, stop_tokens=[])
    )
    feeds = {"input_ids": np.array([ids + tokens[:-1]])}
    logits = load_ort(model_path("smollm2-opset-17")).run(None, feeds)[0]
    assert logits[0, -100:].argmax(-1).tolist() == tokens
