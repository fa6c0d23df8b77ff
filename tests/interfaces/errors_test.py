"""Errors say what is wrong and what to do, and leave the session usable."""

import io
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from interfacemodels import SEQUENCE, affine_case, affine_model, echo_model
from opcheck import assert_same, load, make_model, node, sample
from programs import cli_error

import sard

FEEDS, EXPECTED = affine_case()
X = FEEDS["x"]


def torch_archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (affine_model().SerializeToString()[:100], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html></html>", "web page"),
        (torch_archive(), "PyTorch checkpoint"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch checkpoint"),
    ],
    ids=["empty", "truncated", "lfs", "html", "torch-zip", "torch-pickle"],
)
def test_files_are_called_what_they_are(tmp_path, content, message):
    path = tmp_path / "model.onnx"
    path.write_bytes(content)
    with pytest.raises(sard.InvalidModel, match=f"model.onnx.*{message}"):
        sard.InferenceSession(path)
    with pytest.raises(sard.InvalidModel, match=message):
        sard.InferenceSession(content)
    assert message in cli_error("info", path)


def test_paths_that_lead_to_no_file(tmp_path):
    with pytest.raises(sard.FileError, match="absent.onnx.*No such file"):
        sard.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(sard.FileError, match="folder"):
        sard.InferenceSession(tmp_path)
    with pytest.raises(sard.InvalidArgument, match="zero byte"):
        sard.InferenceSession("model\0.onnx")


def test_external_data(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(affine_model(), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    options = sard.SessionOptions(external_data_folder=tmp_path)
    assert_same(sard.InferenceSession(path.read_bytes(), options).run(None, FEEDS), EXPECTED)
    with pytest.raises(sard.SardError, match="external.*folder"):
        sard.InferenceSession(path.read_bytes())
    (tmp_path / "w.bin").unlink()
    with pytest.raises(sard.FileError, match="external data.*w.bin"):
        sard.InferenceSession(path)


def test_all_unsupported_operators_are_listed_at_once():
    nodes = [
        node("Foo", ["x"], ["a"], domain="org.example"),
        node("Foo", ["a"], ["b"], domain="org.example"),
        node("Bar", ["b"], ["y"]),
    ]
    with pytest.raises(sard.Unsupported) as failure:
        load(make_model(nodes, {"x": X}, ["y"], opset={"": 18, "org.example": 3}))
    assert "Foo (domain org.example, opset 3): 2 nodes" in str(failure.value)
    assert "Bar (domain ai.onnx, opset 18): 1 node" in str(failure.value)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, r"missing inputs 'x' \(float\[batch, 3\]\), 'y'"),
        ({**FEEDS, "z": X}, "unknown input 'z'; the model's inputs are: 'x', 'y', 'w'"),
        (
            {**FEEDS, "x": X.astype(float)},
            r"'x'.*expected float\[batch, 3\], but got double\[2, 3\]",
        ),
        ({**FEEDS, "x": X.T}, r"'x'.*wrong shape.*float\[batch, 3\], but got float\[3, 2\]"),
        ({**FEEDS, "x": X[0]}, r"'x'.*wrong shape.*got float\[3\]"),
        ({**FEEDS, "x": None}, "'x'.*wrong type"),
        ({**FEEDS, "x": "text"}, "'x'.*wrong type.*string"),
        ({**FEEDS, "x": object()}, "'x'.*Python objects"),
        ({**FEEDS, "x": [[1, 2, 3], [4]]}, "'x'.*inhomogeneous"),
        ({**FEEDS, "x": X.astype("datetime64[s]")}, "'x'.*no element type.*datetime64"),
        ({**FEEDS, "x": np.zeros([1] * 17, np.float32)}, "'x'.*at most 16 axes"),
    ],
)
def test_wrong_inputs_are_named(feeds, message):
    session = load(affine_model())
    with pytest.raises(sard.InvalidArgument, match=message):
        session.run(None, feeds)
    assert_same(session.run(None, FEEDS), EXPECTED)


def test_a_failing_node_is_named_with_its_shapes():
    session = load(affine_model(), sard.GraphOptimizationLevel.ORT_DISABLE_ALL)
    with pytest.raises(
        sard.RunFailed, match=r"'adder' \(Add\) on \(float\[2, 3\], float\[5, 3\]\)"
    ):
        session.run(None, {"x": X, "y": sample(5, 3)})
    assert_same(session.run(None, FEEDS), EXPECTED)


def test_a_sequence_of_the_wrong_items():
    with pytest.raises(sard.InvalidArgument, match=r"seq\(tensor\(float\)\).*holds int64\[2\]"):
        load(echo_model(SEQUENCE)).run(None, {"value": [X, np.arange(2)]})


def test_wrong_arguments_of_run():
    session = load(affine_model())
    with pytest.raises(sard.InvalidArgument, match="unknown output 'z'.*'sum', 'sign'"):
        session.run(["z"], FEEDS)
    with pytest.raises(TypeError, match="list of names"):
        session.run("sum", FEEDS)
    with pytest.raises(TypeError, match="must map names"):
        session.run(None, [X, X])
    with pytest.raises(TypeError, match="must be str"):
        session.run(None, {0: X})


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"intra_op_num_threads": -1}, sard.InvalidArgument, "thread count"),
        ({"disabled_passes": ["polish"]}, sard.InvalidArgument, "'polish'.*fold_constants"),
        ({"disabled_passes": "fold_constants"}, TypeError, "list of names"),
        ({"extra_outputs": ["nothing"]}, sard.InvalidArgument, "'nothing'"),
        ({"graph_optimization_level": 7}, ValueError, "GraphOptimizationLevel"),
    ],
)
def test_wrong_options(settings, error, message):
    with pytest.raises(error, match=message):
        sard.InferenceSession(affine_model().SerializeToString(), sard.SessionOptions(**settings))


def test_a_misspelt_option_is_refused():
    with pytest.raises(AttributeError, match="intra_op_threads"):
        sard.SessionOptions().intra_op_threads = 1
