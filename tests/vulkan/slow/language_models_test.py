"""SmolLM2 runs whole on the GPU, without being forced there, and says what it does on the CPU."""

import shutil

import onnx
import pytest
from gpucheck import VULKAN
from models import genai_path
from samples import tokenizer_of

import sard

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY = 49152


def in_float(folder, copy):
    """Without the file's leave to round activations to 8 bits, which only the CPU takes."""
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    model = onnx.load(copy / "model.onnx", load_external_data=False)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    onnx.save(model, copy / "model.onnx")
    return copy


@pytest.mark.usefixtures("unforced")
@pytest.mark.parametrize("weights", ["int4", "fp16"])
def test_smollm2(weights, tmp_path):
    folder = genai_path(REPOSITORY, weights)
    ids = tokenizer_of(REPOSITORY)("The capital of France is")
    generator = sard.Generator(folder, providers=[VULKAN])
    tokens = generator.generate(ids, 12, stop_tokens=[])
    first = [next(tokens), next(tokens)]
    before = generator.counters()
    on_cpu = sard.Generator(in_float(folder, tmp_path)).generate(ids, 12, stop_tokens=[])
    assert first + list(tokens) == list(on_cpu)
    each = {name: (count - before[name]) / 10 for name, count in generator.counters().items()}
    assert (each["recordings"], each["cpu_fallbacks"], each["downloads"]) == (0, 0, 1)
    assert each["uploaded_bytes"] < 1000 and each["downloaded_bytes"] == VOCABULARY * 4
