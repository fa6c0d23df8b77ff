"""The package as pip installs it. ./dev makes the environment, SARD_INSTALLED."""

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
    return run(BIN / "python", "-c", f"import sard\n{code}").strip()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_model(signature, body):
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "test.customop": 1]>'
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


def test_the_library_and_the_package_have_one_version():
    version = python("import importlib.metadata as m; print(m.version('sard'))")
    assert run(BIN / "sard", "--version").strip() == version


def test_the_package_is_typed():
    package = Path(python("print(sard.__file__)")).parent
    assert package.is_relative_to(BIN.parent)
    assert (package / "py.typed").exists()
    assert (package / "_native.pyi").exists()


def test_text_operators_and_classifiers():
    text = """m = RegexFullMatch<pattern = "é+">(x)
              y = StringNormalizer<case_change_action = "UPPER">(x)"""
    save_model("(string[1] x) => (bool[1] m, string[1] y)", text)
    results = "sard.InferenceSession('model.onnx').run(None, {'x': ['éé']})"
    assert python(f"print(ascii([r.tolist() for r in {results}]))") == ascii([[True], ["ÉÉ"]])
    zip_map = "y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 8]>(x)"
    save_model("(float[1, 2] x) => (seq(map(int64, float)) y)", zip_map)
    session = "import pickle; s = pickle.loads(pickle.dumps(sard.InferenceSession('model.onnx')))"
    assert python(f"{session}; print(s.run(None, {{'x': [[1, 2]]}}))") == "[[{7: 1.0, 8: 2.0}]]"


def test_errors_cross_the_libraries():
    save_model("(float[2] x) => (float[2] y)", "y = test.customop.Fails(x)")
    code = """
options = sard.SessionOptions()
options.register_op('test.customop', 'Fails', lambda x: 1 // 0)
try:
    sard.InferenceSession('model.onnx', options).run(None, {'x': [1, 2]})
except sard.RunFailed as error:
    print(type(error.__cause__).__name__)
"""
    assert python(code) == "ZeroDivisionError"


def test_python_exits_while_a_thread_runs():
    save_model("(float[2] x) => (float[2] y)", "y = Neg(x)")
    code = """
import threading, time
session = sard.InferenceSession('model.onnx')
def work():
    while True:
        session.run(None, {'x': [1, 2]})
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
print('done')
"""
    assert python(code) == "done"


def test_the_gpu_back_end_is_there():
    assert "without" not in run(BIN / "sard", "devices")


def test_an_extra_that_is_missing_is_named():
    for extra in ("ray", "spark"):
        done = subprocess.run([BIN / "python", "-c", f"import sard.{extra}"], capture_output=True)
        assert b"pip install" in done.stderr
