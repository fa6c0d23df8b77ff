"""opcheck for the operators of ai.onnx.ml and com.microsoft."""

from functools import partial

import numpy as np
import opcheck
from onnx import helper

ML = "ai.onnx.ml"
FEATURE_TYPES = (np.float32, np.float64, np.int64, np.int32)

check_ml = partial(opcheck.check_op, domain=ML, opset=3)
check_ml_fails = partial(opcheck.check_op_fails, domain=ML, opset=3)
run_ml = partial(opcheck.run_op, domain=ML, opset=3)
check_microsoft = partial(opcheck.check_op, domain="com.microsoft", opset=1)
check_microsoft_fails = partial(opcheck.check_op_fails, domain="com.microsoft", opset=1)


def floats(values):
    return np.array(values, np.float32)


def strings(values):
    return np.array(values, object)


def run_on_map(op, mapping, key_type, value_type, **attributes):
    """The output of one node whose input is a map."""
    values = helper.make_tensor_type_proto(value_type, [])
    declared = helper.make_value_info("x", helper.make_map_type_proto(key_type, values))
    nodes = [opcheck.node(op, ["x"], ["y"], domain=ML, **attributes)]
    model = opcheck.make_model(nodes, {}, ["y"], opset={ML: 1})
    model.graph.input.append(declared)
    return opcheck.load(model).run(None, {"x": mapping})[0]
