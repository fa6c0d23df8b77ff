"""Writes a model that computes CustomOpTwo(CustomOpOne(x, y)).

usage: python make_model.py MODEL
"""

import sys

import onnx

TEXT = """
<ir_version: 8, opset_import: ["": 17, "test.customop": 1]>
add_and_round (float[N] x, float[N] y) => (int32[N] rounded) {
    sum = test.customop.CustomOpOne(x, y)
    rounded = test.customop.CustomOpTwo(sum)
}
"""

onnx.save(onnx.parser.parse_model(TEXT), sys.argv[1])
