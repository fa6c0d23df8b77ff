"""A pickled session carries its external data."""

import pickle
import shutil

import numpy as np
import onnx
import pytest
from onnx.external_data_helper import set_external_data
from opcheck import assert_same, make_model, node

import sard

X = np.float32([1, 2, 3])


@pytest.fixture
def folder(tmp_path):
    """Its model computes x * a + b, with each weight in a file of its own."""
    nodes = [node("Mul", ["x", "a"], ["scaled"]), node("Add", ["scaled", "b"], ["y"])]
    model = make_model(nodes, {"x": X}, ["y"], {"a": X + 1, "b": X + 10})
    folder = tmp_path / "model"
    (folder / "more").mkdir(parents=True)
    for weight, location in zip(model.graph.initializer, ["a.bin", "more/b.bin"], strict=True):
        set_external_data(weight, location)
    onnx.save(model, folder / "model.onnx")
    return folder


def from_path(folder):
    return sard.InferenceSession(folder / "model.onnx")


def from_bytes(folder):
    options = sard.SessionOptions(external_data_folder=folder)
    return sard.InferenceSession((folder / "model.onnx").read_bytes(), options)


def from_links(folder):
    """As in the Hugging Face cache."""
    (folder / "blobs").mkdir()
    for number, name in enumerate(["model.onnx", "a.bin", "more/b.bin"]):
        (folder / name).symlink_to((folder / name).rename(folder / f"blobs/{number}"))
    return from_path(folder)


@pytest.mark.parametrize("load", [from_path, from_bytes, from_links])
def test_the_copy_needs_no_file_and_leaves_none(folder, tmp_path, monkeypatch, load):
    pickled = pickle.dumps(load(folder))
    shutil.rmtree(folder)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    session = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert not list(tmp_path.iterdir())
    assert_same(session.run(None, {"x": X}), [X * (X + 1) + X + 10])


@pytest.mark.parametrize("load", [from_path, from_bytes])
def test_data_that_has_changed_is_refused(folder, load):
    session = load(folder)
    (folder / "more/b.bin").write_bytes(X.tobytes())
    with pytest.raises(sard.FileError, match="b.bin' has changed"):
        pickle.dumps(session)


def test_a_file_that_the_load_did_not_read_stays_out(folder):
    (folder.parent / "private").write_text("not for the workers")
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(X, "a"))
    model.graph.initializer[0].external_data.add(key="location", value="../private")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    assert b"not for the workers" not in pickle.dumps(from_path(folder))
