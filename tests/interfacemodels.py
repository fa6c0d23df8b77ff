"""Small models for the tests of the Python package, the command line and the examples."""

import numpy as np
import onnx
from onnx import TensorProto, helper
from opcheck import make_model, node, sample

WEIGHT = np.array([1, 2, 3], np.float32)


def affine_model():
    """sum = x * w + y and sign = Sign(sum), on float[batch, 3]. A feed may override w."""
    nodes = [
        node("Mul", ["x", "w"], ["scaled"]),
        node("Add", ["scaled", "y"], ["sum"], name="adder"),
        node("Sign", ["sum"], ["sign"]),
    ]
    model = make_model(nodes, {}, [], {"w": WEIGHT}, opset=21, producer_name="tests")
    rows = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 3]) for name in "xy"]
    model.graph.input.extend([*rows, helper.make_tensor_value_info("w", TensorProto.FLOAT, [3])])
    for name in ("sum", "sign"):
        model.graph.output.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 3])
        )
    helper.set_model_props(model, {"labels": "cat,dog"})
    return model


def affine_case(batch=2):
    """Feeds for affine_model, and its outputs. The numbers are whole, so the results are exact."""
    x, y = (sample(batch, 3, dtype=np.int8, seed=seed).astype(np.float32) for seed in (1, 2))
    return {"x": x, "y": y}, [x * WEIGHT + y, np.sign(x * WEIGHT + y)]


def tensor_type(element, shape=None):
    return helper.make_tensor_type_proto(element, shape)


FLOATS = tensor_type(TensorProto.FLOAT)
SEQUENCE = helper.make_sequence_type_proto(FLOATS)
OPTIONAL = helper.make_optional_type_proto(FLOATS)
MAP = helper.make_map_type_proto(TensorProto.STRING, tensor_type(TensorProto.FLOAT, []))


def echo_model(type_proto, name="value"):
    """Its one input is its one output."""
    port = helper.make_value_info(name, type_proto)
    return helper.make_model(helper.make_graph([], "echo", [port], [port]))


def save(model, folder, name="model.onnx"):
    onnx.save(model, folder / name)
    return folder / name
