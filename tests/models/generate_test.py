"""`sard.Generator` on SmolLM2, as onnxruntime-genai's builder writes it."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from models import builder_python, genai_path, model_path, optimum_path, tiny_decoder_paths
from programs import ROOT, run_program
from samples import text, tokenizer_of
from timing import load_ort, load_sard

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


ARCHITECTURES = """
ernie gemma gemma2 gpt-oss granite granite-moe hunyuan lfm2 lfm2-moe llama mistral nemotron olmo phi
phi3 phi3-long qwen2 qwen2.5-vl qwen3 qwen3-vl qwen3.5 qwen3.5-moe
""".split()


def all_logits(session, ids, depth=32, capacity=200):
    """In one run, from an empty cache."""
    sizes = {"batch_size": 1, "kv_cache_dim": depth}
    feeds = {"input_ids": np.array([ids]), "attention_mask": np.ones((1, len(ids)), np.int64)}
    for port in session.get_inputs():
        if port.name == "position_ids":
            feeds[port.name] = np.tile(np.arange(len(ids)), (3, 1, 1)[-len(port.shape) :])
        elif port.name not in feeds:
            shape = [
                size if isinstance(size, int) else sizes.get(size, capacity) for size in port.shape
            ]
            feeds[port.name] = np.zeros(shape, np.float32)
    return session.run(["logits"], feeds)[0][0]


# The builder quantizes GPT-OSS only from MXFP4.
EXPORTS = [(name, "fp32") for name in ARCHITECTURES]
EXPORTS += [(name, "int4") for name in ARCHITECTURES if name != "gpt-oss"]


@pytest.mark.parametrize(("architecture", "weights"), EXPORTS)
def test_each_architecture_of_the_builder(architecture, weights):
    [folder] = tiny_decoder_paths([architecture], weights)
    prompts = [list(range(5, 5 + length)) for length in (3, 37)]
    steps = sard.Generator(folder).generate_batch(prompts, 20, stop_tokens=[])
    for ids, tokens in zip(prompts, zip(*steps, strict=True), strict=True):
        logits = all_logits(load_ort(folder / "model.onnx"), [*ids, *tokens[:-1]])[-20:]
        # With 4 bits both engines round the activations, each in its own way.
        margin = 1e-4 if weights == "fp32" else 0.1 * logits.max()
        assert (logits.max(1) - logits[range(20), tokens]).max() <= margin


def test_perplexity_in_int4_is_onnx_runtimes():
    ids = next(text(REPOSITORY, 700))["input_ids"][0].tolist()
    perplexities = []
    for load in (load_sard, load_ort):
        logits = all_logits(load(genai_path(REPOSITORY, "int4") / "model.onnx"), ids, 64, 0)[:-1]
        surprise = np.logaddexp.reduce(logits, 1) - logits[range(len(logits)), ids[1:]]
        perplexities.append(np.exp(surprise.mean()))
    assert perplexities[0] == pytest.approx(perplexities[1], rel=0.01)
    assert perplexities[0] < 50


@pytest.mark.parametrize("repository", [REPOSITORY, "distilbert/distilgpt2"])
def test_optimums_exports(repository):
    folder = optimum_path(repository, "text-generation-with-past")
    prompts = [
        tokenizer_of(repository)(words) for words in ("Hello", "The quickest way to cross is")
    ]
    steps = list(sard.Generator(folder).generate_batch(prompts, 30, stop_tokens=[]))
    session = load_ort(folder / "model.onnx")
    for ids, tokens in zip(prompts, zip(*steps, strict=True), strict=True):
        logits = all_logits(session, [*ids, *tokens[:-1]], 64, 0)
        assert logits[-30:].argmax(1).tolist() == list(tokens)


def test_from_a_name_to_a_chat_as_the_manual_has_it(tmp_path):
    """The builder runs in the environment that has what the first line installs."""
    page = (ROOT / "docs/generating.md").read_text()
    _, build, chat = page.split("```sh\n")[1].split("\n```")[0].splitlines()
    python = Path(builder_python())
    # Its wheel would load the system's libstdc++, which is too old for conda's packages.
    libraries = {"LD_LIBRARY_PATH": str(python.parent.parent / "lib")}
    run_program(python, "-I", *build.split()[1:], cwd=tmp_path, env=os.environ | libraries)
    command = chat.partition("#")[0].split()[1:]
    answer = run_program(
        sys.executable, *command, input="Name the capital of France.\n", cwd=tmp_path
    )
    assert "Paris" in answer.stdout
