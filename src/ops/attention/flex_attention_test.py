import numpy as np
import pytest
from mathcheck import in_doubles, onnx_type, tolerance, types_of
from onnx import helper, numpy_helper
from opcheck import check_op, check_op_fails, ints, node, sample

PREVIEW = {"domain": "ai.onnx.preview", "opset": 1}
TYPES = types_of("Attention", "T1")


def modifier(op, operand, dtype):
    ends = [[helper.make_tensor_value_info(name, onnx_type(dtype), None)] for name in ("x", "y")]
    weights = [numpy_helper.from_array(operand, "operand")]
    return helper.make_graph([node(op, ["x", "operand"], ["y"])], "modifier", *ends, weights)


def attend(q, k, v, bias=0, factor=1):
    weights = np.exp(q @ k.repeat(2, 1).swapaxes(2, 3) / 2 + bias)
    return weights / weights.sum(3, keepdims=True) * factor @ v.repeat(2, 1)


@pytest.mark.parametrize("dtype", TYPES)
def test_with_and_without_modifiers(dtype):
    inputs = [sample(*shape, dtype=dtype) for shape in ((2, 4, 3, 4), (2, 2, 5, 4), (2, 2, 5, 6))]
    check_op("FlexAttention", inputs, in_doubles(attend, *inputs), **PREVIEW, **tolerance(dtype))
    wide = np.float64 if dtype == np.float64 else np.float32
    bias, factor = sample(3, 5, dtype=wide), sample(5, dtype=wide)
    attributes = {
        "score_mod": modifier("Add", bias, wide),
        "prob_mod": modifier("Mul", factor, wide),
    }
    y = in_doubles(lambda *arrays: attend(*arrays, bias, factor), *inputs)
    check_op("FlexAttention", inputs, y, attributes, **PREVIEW, **tolerance(dtype))


def test_modifiers_see_the_softmax_precision():
    inputs = [sample(1, 2, 3, 4), sample(1, 1, 5, 4), sample(1, 1, 5, 2)]
    bias = sample(5, dtype=np.float64)
    attributes = {"score_mod": modifier("Add", bias, np.float64), "softmax_precision": 11}
    check_op("FlexAttention", inputs, np.float32(attend(*inputs, bias)), attributes, **PREVIEW)


def test_empty_and_errors():
    x = sample(1, 2, 3, 4)
    check_op("FlexAttention", [x[:, :, :0], x, x], x[:, :, :0], **PREVIEW)
    check_op_fails("FlexAttention", [x[0], x, x], "rank 4", **PREVIEW)
    check_op_fails("FlexAttention", [x, x[..., :2], x], "head sizes", **PREVIEW)
    attributes = {"score_mod": modifier("Reshape", ints(-1), np.float32)}
    check_op_fails("FlexAttention", [x, x, x], "must keep the shape", attributes, **PREVIEW)
