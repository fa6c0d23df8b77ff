"""The command needs no flags on ordinary exports."""

import pytest
import wide
from models import genai_path, model_path, optimum_path
from programs import cli, cli_json

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def check_commands(path):
    cli("check", path)
    assert cli_json("bench", path)["runs"] > 0
    assert "nan" not in cli("run", path, "--random").stdout.replace(",", " ").split()


@pytest.mark.parametrize("name", wide.CONVOLUTIONAL + wide.OTHERS)
def test_the_wide_benchmark(name):
    check_commands(model_path(f"wide-{name}"))


@pytest.mark.parametrize(
    ("repository", "task"),
    [
        (SMOL, "text-generation-with-past"),
        ("openai/whisper-tiny", "automatic-speech-recognition-with-past"),
        ("google-t5/t5-small", "text2text-generation-with-past"),
        ("microsoft/resnet-50", "image-classification"),
    ],
)
def test_optimum(repository, task):
    paths = list(optimum_path(repository, task).glob("*.onnx"))
    assert paths
    for path in paths:
        check_commands(path)


@pytest.mark.parametrize("weights", ["int4", "fp16"])
def test_genai(weights):
    check_commands(genai_path(SMOL, weights) / "model.onnx")
