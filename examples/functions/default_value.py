"""An optional input of a function, form 2: give it a default value, and use it unconditionally.

Sard folds the default's cast, and drops the Add where that changes neither a shape nor a bit.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

import sard

MODEL = """
<ir_version: 10, opset_import: ["": 18, "local": 1]>
main (float[3] x, float[3] bias) => (float[3] plain, float[3] biased) {
    plain = local.LogPlus(x)
    biased = local.LogPlus(x, bias)
}

<domain: "local", opset_import: ["": 18]>
LogPlus (X, Bias) => (Y) {
    given = OptionalHasElement(Bias)
    addend = If(given) <
        then_branch = present () => (value) { value = Identity(Bias) },
        else_branch = absent () => (value) {
            zero = Constant<value_float = 0.0>()
            value = CastLike(zero, X)
        }
    >
    logs = Log(X)
    Y = Add(logs, addend)
}
"""

x = np.ones(3, np.float32)
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "optimized.onnx"
    options = sard.SessionOptions(optimized_model_filepath=path)
    session = sard.InferenceSession(onnx.parser.parse_model(MODEL).SerializeToString(), options)
    print([node.op_type for node in onnx.load(path).graph.node])
    print(*session.run(None, {"x": x, "bias": 2 * x}))
