import os

import numpy as np
import onnx
import pytest
from modeltext import floats
from opcheck import assert_same, make_model, node, sample

import sard

WEIGHTS = floats(1, 2, 3)


def write_model(path, location, **entries):
    model = make_model([node("Neg", ["w"], ["y"])], {}, ["y"], {"w": WEIGHTS})
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())
    return path


def check_loads(source, options=None):
    assert_same(sard.InferenceSession(source, options).run(None, {}), [-WEIGHTS])


@pytest.fixture
def folder(tmp_path):
    """The model's folder. `w.bin` lies in it, beside it, and in a folder of a longer name."""
    for name in ("model", "model/sub", "model-other", "."):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "w.bin").write_bytes(WEIGHTS.tobytes())
    return tmp_path / "model"


@pytest.mark.parametrize("one_file", [True, False])
def test_as_the_onnx_package_writes_it(tmp_path, one_file):
    weights = {"a": sample(3, 5000), "b": sample(5000, seed=1)}
    constant = onnx.numpy_helper.from_array(sample(3, 1), "c")
    nodes = [node("Constant", [], ["c"], value=constant), node("Sum", ["a", "b", "c"], ["y"])]
    onnx.save(
        make_model(nodes, {}, ["y"], weights),
        tmp_path / "m.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        size_threshold=0,
        convert_attribute=True,
    )
    session = sard.InferenceSession(tmp_path / "m.onnx")
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    assert_same(session.run(None, {}), [weights["a"] + weights["b"] + sample(3, 1)])


@pytest.mark.parametrize("location", ["w.bin", "./w.bin", "sub/w.bin", "link"])
def test_inside_the_folder(folder, location):
    (folder / "link").symlink_to("sub/w.bin")
    check_loads(write_model(folder / "m.onnx", location))


def test_model_named_without_a_folder(folder, monkeypatch):
    write_model(folder / "m.onnx", "w.bin")
    monkeypatch.chdir(folder)
    check_loads("m.onnx")


def test_odd_offset(folder):
    (folder / "w.bin").write_bytes(b"abc" + WEIGHTS.tobytes() + b"rest")
    check_loads(write_model(folder / "m.onnx", "w.bin", offset=3, length=12))


@pytest.mark.parametrize(
    "location", ["../w.bin", "sub/../../w.bin", "{parent}/w.bin", "link", "up/w.bin", "near"]
)
def test_outside_the_folder(folder, location):
    (folder / "link").symlink_to("../w.bin")
    (folder / "up").symlink_to("..")
    (folder / "near").symlink_to("../model-other/w.bin")
    path = write_model(folder / "m.onnx", location.format(parent=folder.parent))
    with pytest.raises(sard.InvalidModel, match="outside the model's folder"):
        sard.InferenceSession(path)


def test_hugging_face_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/abc/onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    write_model(blobs / "111", "model.onnx_data")
    (blobs / "222").write_bytes(WEIGHTS.tobytes())
    (snapshot / "model.onnx").symlink_to("../../../blobs/111")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/222")
    check_loads(snapshot / "model.onnx")


def test_bytes_read_no_file_unless_a_folder_is_named(folder, monkeypatch):
    content = write_model(folder / "m.onnx", "w.bin").read_bytes()
    monkeypatch.chdir(folder)
    with pytest.raises(sard.FileError, match="given as bytes"):
        sard.InferenceSession(content)
    check_loads(content, sard.SessionOptions(external_data_folder=folder))


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("gone.bin", {}, "'gone.bin' is missing"),
        ("", {}, "no valid location"),
        ("w.bin\0x", {}, "no valid location"),
        ("sub", {}, "a folder"),
        ("pipe", {}, "not a regular file"),
        ("pointer", {}, "Git LFS pointer"),
        ("w.bin", {"offset": 1}, "truncated"),
        ("w.bin", {"offset": np.iinfo(np.int64).max}, "truncated"),
        ("w.bin", {"offset": 2**64}, "not a number of bytes"),
        ("w.bin", {"offset": -4}, "not a number of bytes"),
        ("w.bin", {"length": 8}, "the shape needs 12"),
    ],
)
def test_wrong_data(folder, location, entries, message):
    os.mkfifo(folder / "pipe")
    (folder / "pointer").write_text("version https://git-lfs.github.com/spec/v1\nsize 12\n")
    with pytest.raises(sard.SardError, match=message):
        sard.InferenceSession(write_model(folder / "m.onnx", location, **entries))
