"""Checks operators of com.microsoft, with ONNX Runtime as the usual oracle."""

import numpy as np
from opcheck import check_op, check_op_fails, node_model, run_ort

MICROSOFT = {"domain": "com.microsoft", "opset": 1}


def int32(*values):
    return np.array(values, np.int32)


def ort_results(op, inputs, outputs=1, **attributes):
    model, feeds = node_model(op, inputs, attributes, outputs, 1, "com.microsoft", static=True)
    # ORT cannot work out the type of an attention's fourth output, the scores.
    for port in model.graph.output[3:]:
        port.type.tensor_type.elem_type = model.graph.input[0].type.tensor_type.elem_type
    return run_ort(model, feeds)


def check_contrib(op, inputs, expected=None, outputs=1, tolerance=2e-5, **attributes):
    if expected is None:
        expected = ort_results(op, inputs, outputs, **attributes)
    tolerances = {"rtol": tolerance, "atol": tolerance}
    check_op(op, inputs, expected, attributes, **MICROSOFT, **tolerances)


def check_contrib_fails(op, inputs, message, outputs=1, **attributes):
    check_op_fails(op, inputs, message, attributes, outputs=outputs, **MICROSOFT)


def check_halves(op, inputs, outputs=1, **attributes):
    """With float16 for float, the results are ORT's for the same numbers in float, rounded."""

    def retyped(arrays, source, target):
        return [a.astype(target) if a is not None and a.dtype == source else a for a in arrays]

    halves = retyped(inputs, np.float32, np.float16)
    expected = ort_results(op, retyped(halves, np.float16, np.float32), outputs, **attributes)
    expected = retyped(expected, np.float32, np.float16)
    check_contrib(op, halves, expected, tolerance=4e-3, **attributes)
