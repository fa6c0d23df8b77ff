"""SmolLM2 runs whole on the GPU, without being forced there, and says what it does on the CPU."""

import pytest
from gpucheck import VULKAN
from models import genai_path
from samples import tokenizer_of

import sard

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY = 49152


@pytest.mark.usefixtures("unforced")
@pytest.mark.parametrize("weights", ["int4", "fp16"])
def test_smollm2(weights):
    folder = genai_path(REPOSITORY, weights)
    ids = tokenizer_of(REPOSITORY)("The capital of France is")
    generator = sard.Generator(folder, providers=[VULKAN])
    tokens = generator.generate(ids, 12, stop_tokens=[])
    first = [next(tokens), next(tokens)]
    before = generator.counters()
    assert first + list(tokens) == list(sard.Generator(folder).generate(ids, 12, stop_tokens=[]))
    each = {name: (count - before[name]) / 10 for name, count in generator.counters().items()}
    assert (each["recordings"], each["cpu_fallbacks"], each["downloads"]) == (0, 0, 1)
    assert each["uploaded_bytes"] < 1000 and each["downloaded_bytes"] == VOCABULARY * 4
