"""The package as pip installs it. ./dev test install makes the environment, SARD_INSTALLED."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

BIN = Path(os.environ["SARD_INSTALLED"]) / "bin"
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def run(*command):
    return subprocess.check_output(command, text=True, env={"PATH": os.environ["PATH"]})


def python(code):
    return run(BIN / "python", "-c", f"import sard; {code}").strip()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_model(signature, body):
    header = '<ir_version: 10, opset_import: ["": 21, "test.customop": 1]>'
    text = f"{header} main {signature} {{ {body} }}"
    onnx.save(onnx.parser.parse_model(text), "model.onnx")


def test_python_and_the_command_run_a_model():
    save_model("(float[2] x) => (float[2] y)", "y = Neg(x)")
    np.save("x", np.float32([1, 2]))
    assert (
        python("print(sard.InferenceSession('model.onnx').run(None, {'x': [1, 2]})[0])")
        == "[-1. -2.]"
    )
    assert "-1.0, -2.0" in run(BIN / "sard", "run", "model.onnx", "-i", "x.npy")


def test_the_headers_build_a_plugin():
    save_model("(float[2] x) => (float[2] y)", "y = test.customop.CustomOpOne(x, x)")
    np.save("x", np.float32([1, 2]))
    include = python("print(sard.get_include())")
    run(
        "cc",
        "-shared",
        "-fPIC",
        f"-I{include}",
        EXAMPLES / "custom_ops/ops.c",
        "-o",
        "ops.so",
        "-lm",
    )
    assert "2.0, 4.0" in run(BIN / "sard", "run", "model.onnx", "--plugin", "ops.so", "-i", "x.npy")


def test_the_image_module_is_found():
    save_model("(uint8[N] file) => (uint8[1, 1, 3] image)", "image = ImageDecoder(file)")
    np.save("file", np.frombuffer(b"P6 1 1 255\n\x01\x02\x03", np.uint8))
    assert "1, 2, 3" in run(BIN / "sard", "run", "model.onnx", "-i", "file.npy")


def test_it_stands_in_for_onnx_runtime():
    imports = "sard.compat.install(); import importlib.metadata as m, onnxruntime.capi"
    assert (
        python(f"{imports}; print(m.version('onnxruntime') == onnxruntime.__version__)") == "True"
    )


def test_the_package_is_typed():
    package = Path(python("print(sard.__file__)")).parent
    assert package.is_relative_to(BIN.parent)
    assert (package / "py.typed").exists()
    assert (package / "_native.pyi").exists()
