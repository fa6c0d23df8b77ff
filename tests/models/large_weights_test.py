"""Sizes and offsets beyond 32 bits. This takes 2 GB of memory."""

import numpy as np
import onnx
from modeltext import parse
from opcheck import assert_same, ints

import sard


def test_a_model_of_more_than_2_gigabytes(tmp_path):
    size = 2**31 + 8
    with (tmp_path / "weights").open("wb") as file:  # a sparse file, which takes no room
        file.seek(size - 1)
        file.write(b"\x07")
    model = parse("g (int64[N] at) => (uint8[N] y) { y = Gather(w, at) }")
    weights = model.graph.initializer.add(name="w", dims=[size], data_type=onnx.TensorProto.UINT8)
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="weights")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    session = sard.InferenceSession(tmp_path / "model.onnx")
    assert_same(session.run(None, {"at": ints(0, size - 1)}), [np.uint8([0, 7])])
