"""`import onnxruntime` gives Sard once sard.compat says so, with or without ONNX Runtime."""

import os
import sys
import textwrap
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from interfacemodels import affine_model, save
from programs import BUILD, run_program

CALLER = """
import importlib.metadata, importlib.util, sys
assert importlib.util.find_spec("onnxruntime")
import onnxruntime as ort, sard
from onnxruntime.capi import _pybind_state, onnxruntime_pybind11_state as state
from onnxruntime.capi._pybind_state import RunOptions
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
assert ort.InferenceSession is InferenceSession is sard.InferenceSession
assert importlib.metadata.version("onnxruntime") == ort.__version__ != sard.__version__
ort.set_default_logger_severity(3)
assert "onnxruntime_pybind11" not in open("/proc/self/maps").read()
session = ort.InferenceSession("model.onnx", providers=ort.get_available_providers())
print(session.run(["sum"], {"x": [[1, 1, 1]], "y": [[0, 0, 0]]}, RunOptions())[0], sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(affine_model(), tmp_path)


def python(*arguments, **options):
    return run_program(sys.executable, *arguments, **options)


def run_script(text, path="script.py"):
    Path(path).write_text(textwrap.dedent(text))
    return python("-m", "sard.compat", path).stdout


def test_install():
    code = "import sard; sard.compat.install(); sard.compat.install()" + CALLER
    assert python("-c", code + "sard.compat.install()").stdout == "[[1. 2. 3.]] []\n"


@pytest.mark.parametrize("program", [["script.py"], ["-m", "script"]])
def test_the_launcher(program):
    Path("script.py").write_text(CALLER + "sys.exit(3 if __name__ == '__main__' else 0)")
    result = python("-m", "sard.compat", *program, "-m", "x", status=3)
    assert result.stdout == "[[1. 2. 3.]] ['-m', 'x']\n"


def test_without_onnx_runtime(tmp_path):
    """Python starts without its site-packages, and gets only Sard and what that needs."""
    for package in (np, ml_dtypes):
        source = Path(package.__file__).parent
        for part in source.parent.glob(f"{source.name}*"):
            (tmp_path / part.name).symlink_to(part)
    variables = {**os.environ, "PYTHONPATH": f"{BUILD / 'python'}:{tmp_path}"}
    assert "No module" in python("-Sc", "import sard, onnxruntime", env=variables, status=1).stderr
    helper = "from onnxruntime.transformers.io_binding_helper import TypeHelper as T\n"
    Path("script.py").write_text(
        CALLER + helper + "print(T.ort_type_to_numpy_type('tensor(float)'))"
    )
    output = python("-Sm", "sard.compat", "script.py", env=variables).stdout
    assert output == "[[1. 2. 3.]] []\n<class 'numpy.float32'>\n"


def test_importing_sard_changes_nothing_and_a_late_install_is_refused():
    code = """
import sard.compat, onnxruntime
print(onnxruntime.InferenceSession is sard.InferenceSession)
sard.compat.install()"""
    result = python("-c", code, status=1)
    assert result.stdout == "False\n" and "imported already" in result.stderr


def test_a_script_finds_its_neighbours_and_its_spawned_children_get_sard():
    Path("app").mkdir()
    Path("app/neighbour.py").write_text("from onnxruntime import get_build_info")
    script = """
        import multiprocessing, neighbour
        def report():
            print(neighbour.get_build_info())
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=report).start()
    """
    assert run_script(script, "app/main.py").startswith("Sard ")


def test_onnx_runtimes_exceptions_catch_sards_and_its_tools_remain():
    script = """
        import onnx.parser, pytest
        import onnxruntime as ort, onnxruntime.backend
        from onnxruntime.capi.onnxruntime_pybind11_state import *
        from onnxruntime.quantization import quantize_dynamic

        session = ort.InferenceSession("model.onnx")
        rows = lambda count: {"x": [[0, 0, 0]] * count, "y": [[0, 0, 0]] * 2}
        header = '<ir_version: 10, opset_import: ["": 21]> g (float x) => (float y)'
        unknown = onnx.parser.parse_model(header + "{ y = Unheard(x) }")
        add_entry = ort.SessionOptions().add_session_config_entry
        for error, call in [
            (NoSuchFile, lambda: ort.InferenceSession("absent.onnx")),
            (InvalidProtobuf, lambda: ort.InferenceSession(b"nonsense")),
            (InvalidGraph, lambda: onnxruntime.backend.prepare(unknown)),
            (NotImplemented, lambda: add_entry("ep.context_enable", "1")),
            (InvalidArgument, lambda: session.run(["absent"], rows(2))),
            (RuntimeException, lambda: session.run(None, rows(3))),
            (Fail, lambda: session.run(None, rows(3))),
            (Fail, lambda: session.run(None, rows(2), ort.RunOptions(terminate=True))),
        ]:
            pytest.raises(error, call)
        print(issubclass(InvalidArgument, Fail))
    """
    assert run_script(script) == "False\n"


def test_the_launchers_mistakes():
    assert "usage" in python("-m", "sard.compat", status=2).stderr
    assert "no file 'absent.py'" in python("-m", "sard.compat", "absent.py", status=1).stderr


def test_a_seed_repeats_the_random_nodes():
    script = """
        import onnx.parser, onnxruntime as ort, sys
        model = onnx.parser.parse_model(
            '<ir_version: 10, opset_import: ["": 21]> g () => (float[3] a, float[3] b)'
            "{ a = RandomNormal <shape = [3]> ()  b = RandomNormal <shape = [3]> () }"
        ).SerializeToString()
        def draw(seed):
            ort.set_seed(seed)
            return [array.tolist() for array in ort.InferenceSession(model).run(None, {})]
        first = draw(1)
        print(first == draw(1) != draw(2), first[0] != first[1])
    """
    assert run_script(script) == "True True\n"


def test_the_optimizer_refuses_to_write_an_unfused_file():
    script = """
        import pathlib, pytest, sard
        from onnxruntime import GraphOptimizationLevel as Level
        from onnxruntime.tools.onnx_model_utils import optimize_model
        paths = pathlib.Path("model.onnx"), pathlib.Path("out.onnx")
        with pytest.raises(sard.Unsupported, match="without sard.compat"):
            optimize_model(*paths, Level.ORT_ENABLE_EXTENDED)
        assert not paths[1].exists()
        optimize_model(*paths, Level.ORT_ENABLE_BASIC)
        print(paths[1].exists())
    """
    assert run_script(script) == "True\n"


def test_a_real_library_that_is_loaded_all_the_same_is_named():
    import onnxruntime

    [real] = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    code = (
        "import ctypes, sard; sard.compat.install(); ctypes.CDLL('libonnxruntime.so').sard_ort_slot"
    )
    assert python("-c", code).stderr == ""
    assert str(real.resolve()) in python("-c", f"{code}; ctypes.CDLL({str(real)!r})").stderr
