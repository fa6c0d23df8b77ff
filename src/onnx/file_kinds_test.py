import gzip
import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import pytest

import sard


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def zipped(name):
    def write(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(name, "content")

    return written(write)


def write_tar(stream):
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))


KINDS = {
    "empty": b"",
    "a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "a web page": b"\n<!DOCTYPE html>\n<html><body>model.onnx</body></html>",
    "a PyTorch checkpoint": zipped("archive/data.pkl"),
    "a zip archive": zipped("model.onnx"),
    "a tar archive": written(write_tar),
    "compressed with gzip": gzip.compress(b"model"),
    "a Python pickle": pickle.dumps({"weight": [1.0]}),
    "a NumPy array": written(lambda stream: np.save(stream, np.zeros(3))),
    "a safetensors file": struct.pack("<Q", 16) + b'{"weight": {}}  ',
    "a GGUF file": b"GGUF\x03\0\0\0",
    "a TensorFlow Lite model": b"\x1c\0\0\0TFL3\0\0",
    "in ONNX Runtime's own": b"\x14\0\0\0ORTM\0\0",
    "an HDF5 file": b"\x89HDF\r\n\x1a\n",
    "JSON text": b'{"model_type": "bert"}',
    "in ONNX's text syntax": b'<ir_version: 10, opset_import: ["": 21]> g () => () {}',
    "not an ONNX model": b"Some words that are no model.",
}


@pytest.mark.parametrize("kind", KINDS)
def test_wrong_file_is_called_what_it_is(tmp_path, kind):
    path = tmp_path / "model.onnx"
    path.write_bytes(KINDS[kind])
    with pytest.raises(sard.InvalidModel, match=f"model.onnx' is {kind}"):
        sard.InferenceSession(path)
    with pytest.raises(sard.InvalidModel, match=f"data is {kind}"):
        sard.InferenceSession(KINDS[kind])


def test_no_file(tmp_path):
    with pytest.raises(sard.FileError, match=r"gone\.onnx"):
        sard.InferenceSession(tmp_path / "gone.onnx")
    with pytest.raises(sard.FileError, match="is a folder"):
        sard.InferenceSession(tmp_path)
