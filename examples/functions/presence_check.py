"""An optional input of a function, form 1: test for it, and use it only in one branch.

Sard settles the test as it inlines the function, so no If is left. Needs `pip install onnxscript`.
"""

# To onnxscript, annotations are ONNX types and None is an absent input.
# mypy: disable-error-code="type-arg, valid-type, arg-type, no-untyped-call"

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxscript import FLOAT, script, values
from onnxscript import opset18 as op

import sard


@script(values.Opset("local", 1))
def log_plus(x: FLOAT, bias: FLOAT) -> FLOAT:
    y = op.Log(x)
    if op.OptionalHasElement(bias):
        y = op.Add(y, bias)
    return y


@script(default_opset=op)
def with_bias(x: FLOAT[3], bias: FLOAT[3]) -> FLOAT[3]:
    return log_plus(x, bias)


@script(default_opset=op)
def without_bias(x: FLOAT[3]) -> FLOAT[3]:
    return log_plus(x, None)


x = np.ones(3, np.float32)
for main, feeds in ((without_bias, {"x": x}), (with_bias, {"x": x, "bias": 2 * x})):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "optimized.onnx"
        options = sard.SessionOptions(optimized_model_filepath=path)
        session = sard.InferenceSession(main.to_model_proto().SerializeToString(), options)
        print([node.op_type for node in onnx.load(path).graph.node], session.run(None, feeds)[0])
