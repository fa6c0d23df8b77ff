"""Weights and seeds from outside the model."""

import pickle

import numpy as np
import onnx
import pytest
from opcheck import make_model, node, sample

import sard

X, W = {"x": sample(2, 40)}, sample(40, 40)


def value_of(array):
    return sard.OrtValue.ortvalue_from_numpy(array)


@pytest.fixture
def model(tmp_path):
    """Its external data is missing."""
    graph = make_model([node("MatMul", ["x", "w"], ["y"])], X, ["y"], {"w": W * 0})
    onnx.save(graph, tmp_path / "model.onnx", save_as_external_data=True, location="w.data")
    (tmp_path / "w.data").unlink()
    return tmp_path / "model.onnx"


def test_a_tensor_stands_for_an_initializer(model, tmp_path):
    options = sard.SessionOptions(cache_folder=tmp_path / "cache")
    options.add_external_initializers(["w"], [value_of(W)])
    options.add_initializer("of another model", value_of(W))
    session = sard.InferenceSession(model, options)
    for one in (session, pickle.loads(pickle.dumps(session))):
        np.testing.assert_allclose(one.run(None, X)[0], X["x"] @ W, atol=1e-4)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"w": W[1:]}, "cannot replace"),
        ({"w": W > 0}, "cannot replace"),
        ({"w": W, "v": W}, "no initializer named 'v'"),
    ],
)
def test_one_that_does_not_fit_is_refused(model, arrays, message):
    options = sard.SessionOptions()
    options.add_external_initializers(list(arrays), list(map(value_of, arrays.values())))
    with pytest.raises(sard.InvalidArgument, match=message):
        sard.InferenceSession(model, options)
