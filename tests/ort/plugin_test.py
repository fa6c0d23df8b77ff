"""One plug-in binary gives the same results in Sard and in unmodified ONNX Runtime.

SARD_ORT_PREFIX names an installation of ONNX Runtime's C library, which ./dev test makes.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from opcheck import assert_same, make_model, node
from programs import ROOT, run_program, run_python

import sard

PREFIX = Path(os.environ["SARD_ORT_PREFIX"])
HEADERS = next((PREFIX / "include").rglob("onnxruntime_c_api.h")).parent
X = np.float32([1, 2])

engines = pytest.mark.parametrize("engine", [sard, onnxruntime], ids=["sard", "ort"])


def compile_for_ort(output, *arguments):
    flags = ["-std=c11", "-Wall", "-Werror", "-DSARD_FOR_ORT", f"-I{sard.get_include()}"]
    subprocess.run(
        ["cc", *flags, "-isystem", HEADERS, *arguments, "-o", output, "-lm"], check=True, cwd=ROOT
    )
    return output


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Loads a model in either engine, with all the plug-ins."""
    folder = tmp_path_factory.mktemp("plugins")
    sources = [
        "examples/custom_ops/ops.c",
        "examples/tokenizer/wordpiece.c",
        "tests/ort/features.c",
    ]
    plugins = [
        compile_for_ort(folder / f"{Path(source).stem}.so", source, "-shared", "-fPIC")
        for source in sources
    ]

    def load_in(engine, model):
        options = engine.SessionOptions()
        for plugin in plugins:
            options.register_custom_ops_library(str(plugin))
        return engine.InferenceSession(model, options)

    return load_in


@pytest.fixture
def run(load, engine):
    def run_node(op, x=X, inputs=("x",), outputs=("y",), domain="test", **attributes):
        nodes = [node(op, inputs, outputs, domain=domain, **attributes)]
        model = make_model(nodes, {"x": x}, outputs, opset={"": 17, domain: 1})
        return load(engine, model.SerializeToString()).run(None, {"x": x})

    return run_node


@pytest.fixture(scope="module")
def example_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("example") / "model.onnx"
    run_python("examples/custom_ops/make_model.py", path)
    return str(path)


@engines
def test_the_example(load, engine, example_model):
    session = load(engine, example_model)
    feeds = {"x": np.float32([1, -1, 2, -2, 0.25]), "y": np.float32([0.5, -0.5, 0.5, -0.5, 0])}
    assert_same(session.run(None, feeds), [np.int32([2, -2, 3, -3, 0])])
    assert_same(session.run(None, {"x": X[:0], "y": X[:0]}), [np.int32([])])
    with pytest.raises(Exception, match="sizes differ: 5 and 2"):
        session.run(None, {**feeds, "y": X})


def test_a_c_program_adds_the_table_to_orts_options(tmp_path, example_model):
    sources = ["examples/custom_ops/run_in_ort.c", "examples/custom_ops/ops.c"]
    library = [f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lonnxruntime"]
    program = compile_for_ort(tmp_path / "run_in_ort", *sources, *library)
    assert run_program(program, example_model).stdout == "2\n-2\n3\n-3\n0\n"


def test_the_header_is_valid_cpp():
    command = [
        "c++",
        "-std=c++11",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsyntax-only",
        "-DSARD_FOR_ORT",
    ]
    command += [f"-I{sard.get_include()}", "-isystem", HEADERS, "-xc++", "-"]
    source = b'#include <sard/plugin.h>\nstatic const SardOp ops[1] = {};\nSARD_PLUGIN("a", ops)\n'
    assert subprocess.run(command, input=source, check=False).returncode == 0


@engines
def test_state_strings_and_tasks(run):
    texts = np.array(["Ab, b"] * 40, object)
    settings = {"domain": "example.text", "outputs": ["ids", "mask"], "length": 7}
    ids, mask = run(
        "WordPiece", texts, vocabulary="[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n##b\n,", **settings
    )
    assert ids.tolist() == [[2, 4, 5, 6, 1, 3, 0]] * 40
    assert mask.tolist() == [[1, 1, 1, 1, 1, 1, 0]] * 40
    with pytest.raises(Exception, match=r"the vocabulary has no \[PAD\]"):
        run("WordPiece", texts, **settings)


@engines
def test_attributes(run):
    assert run("Attributes")[0].tolist() == [-1, -2, 0, -3, -4]
    assert run("Attributes", i=4, f=0.5, s="abc", ints=[7, 8], floats=[9.0])[0].tolist() == [
        4,
        0.5,
        3,
        8,
        9,
    ]


@engines
def test_optional_and_variadic_ports(run):
    assert run("Presence")[0].tolist() == [0, 0, 0]
    assert run("Presence", inputs=["x", "", "x"], outputs=["y", "z"])[0].tolist() == [0, 1, 1]
    assert run("Count", inputs=["x"] * 3, outputs=["y", "z"])[1].tolist() == [3, 2]


@engines
@pytest.mark.parametrize("x", [np.array([[0.1], [2]]), np.array(2**40)], ids=["double", "int64"])
def test_any_type(run, x):
    assert_same(run("Copy", x), [x])


@engines
def test_string_outputs(run):
    assert run("Tails", np.array([["abc", ""], ["a", "-é"]], object))[0].tolist() == [
        ["bc", ""],
        ["", "é"],
    ]


@engines
@pytest.mark.parametrize(
    ("which", "message"),
    list(
        enumerate(
            [
                "never produced",
                "out of range",
                "twice",
                "negative",
                "attribute 'which'",
                "without a message",
            ]
        )
    ),
)
def test_mistakes(run, which, message):
    with pytest.raises(Exception, match=message):
        run("Mistake", which=which)
