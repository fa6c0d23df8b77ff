"""Real networks run whole on the GPU, without being forced there, and agree with the CPU."""

import pytest
from gpucheck import VULKAN, counts, ops_on
from models import gpt2_step, images, model_path, relative_error, tokens

import sard

pytestmark = pytest.mark.usefixtures("unforced")

FEEDS = {
    "resnet-50": lambda: [images(1)],
    "mobilenet-v2": lambda: [images(1), images(2)],
    "minilm": lambda: [tokens(1), tokens(5, 70, 2)],
    "vit-base": lambda: [images(1)],
    "gpt2": lambda: [gpt2_step(6, 0), gpt2_step(1, 70)],
}


@pytest.mark.parametrize("name", FEEDS)
def test_agrees_with_the_cpu(name):
    cpu = sard.InferenceSession(model_path(name))
    gpu = sard.InferenceSession(model_path(name), providers=[VULKAN])
    assert ops_on(gpu, "cpu") == []
    for runs, feeds in enumerate(FEEDS[name](), 1):
        assert relative_error(gpu.run(None, feeds), cpu.run(None, feeds)) <= 1e-4
        assert counts(gpu, "recordings", "cpu_fallbacks") == (runs, 0)


def test_float16():
    path, feeds = model_path("minilm"), tokens(9)
    gpu = sard.InferenceSession(path, sard.SessionOptions(precision="fp16"), [VULKAN])
    assert (
        relative_error(gpu.run(None, feeds), sard.InferenceSession(path).run(None, feeds)) <= 1e-2
    )


def test_gpt2_keeps_its_cache_on_the_device():
    cpu = sard.InferenceSession(model_path("gpt2"))
    gpu = sard.InferenceSession(model_path("gpt2"), providers=[VULKAN])
    feeds = gpt2_step(1, 3)
    past = [name for name in feeds if name != "input_ids"]
    cache = [sard.OrtValue.ortvalue_from_numpy(feeds[name], "vulkan") for name in past]
    binding = gpu.io_binding()
    for index, output in enumerate(gpu.get_outputs()):
        binding.bind_output(output.name, "vulkan" if index > 0 else "cpu")
    for _ in range(3):
        binding.bind_cpu_input("input_ids", feeds["input_ids"])
        for name, value in zip(past, cache, strict=True):
            binding.bind_ortvalue_input(name, value)
        gpu.run_with_iobinding(binding)
        logits, *cache = binding.get_outputs()
        expected, *presents = cpu.run(None, feeds)
        assert relative_error([logits.numpy()], [expected]) <= 1e-4
        feeds = {"input_ids": expected.argmax(-1), **dict(zip(past, presents, strict=True))}
    assert counts(gpu, "uploads", "downloads") == (3, 3)
