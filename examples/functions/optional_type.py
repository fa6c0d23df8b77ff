"""An optional input of a function, form 3: a value of optional type, which each run decides."""

import numpy as np
import onnx.parser

import sard

MODEL = """
<ir_version: 10, opset_import: ["": 18, "local": 1]>
main (float[3] x, optional(float[3]) bias) => (float[3] y) {
    y = local.LogPlus(x, bias)
}

<domain: "local", opset_import: ["": 18]>
LogPlus (X, Bias) => (Y) {
    logs = Log(X)
    given = OptionalHasElement(Bias)
    Y = If(given) <
        then_branch = present () => (result) {
            addend = OptionalGetElement(Bias)
            result = Add(logs, addend)
        },
        else_branch = absent () => (result) { result = Identity(logs) }
    >
}
"""

session = sard.InferenceSession(onnx.parser.parse_model(MODEL).SerializeToString())
x = np.ones(3, np.float32)
for bias in (None, 2 * x):
    print(session.run(None, {"x": x, "bias": bias})[0])
