import numpy as np
import pytest
from opcheck import check_op, check_op_fails, run_ort, sample


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 3, 4, 5), (3, 20, 3, 2), {}),
        ((1, 4, 4, 5), (4, 3, 3, 3), {"group": 2, "strides": [2, 3], "pads": [1, 0, 2, 1]}),
        ((1, 2, 3, 3), (2, 2, 2, 2), {"strides": [2, 2], "output_padding": [1, 0]}),
        ((1, 2, 3, 3), (2, 1, 3, 3), {"dilations": [2, 1], "group": 2}),
        ((1, 2, 3, 4), (2, 2, 3, 3), {"strides": [2, 2], "output_shape": [6, 8]}),
        ((1, 2, 3, 4), (2, 2, 3, 4), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((1, 2, 3, 4), (2, 2, 3, 4), {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
        ((2, 5, 19), (5, 7, 16), {"strides": [8], "pads": [4, 4]}),
        ((1, 2, 2, 3, 2), (2, 2, 2, 1, 3), {"strides": [1, 2, 2]}),
    ],
)
def test_floats_and_doubles_agree_with_ort(x, w, attributes):
    inputs = [sample(*x), sample(*w), sample(w[1] * attributes.get("group", 1))]

    def oracle(model, feeds):
        (expected,) = run_ort(model, feeds)
        doubles = [array.astype(np.float64) for array in inputs]
        check_op("ConvTranspose", doubles, expected.astype(np.float64), attributes)
        return [expected]

    check_op("ConvTranspose", inputs, oracle, attributes, opset=11)


def test_an_input_without_elements_gives_the_bias():
    bias = sample(3)
    expected = np.broadcast_to(bias[:, None], (1, 3, 2))
    check_op("ConvTranspose", [sample(1, 2, 0), sample(2, 3, 3), bias], expected)


@pytest.mark.parametrize(
    ("w", "attributes", "message"),
    [
        ((2, 2, 3), {}, "channels"),
        ((3, 2, 3), {"group": 2}, "do not divide"),
        ((3, 2, 3), {"pads": [9, 9]}, "would have size"),
        ((3, 2, 3), {"output_shape": [4, 4]}, "output_shape"),
        ((3, 2, 3), {"output_padding": [-1]}, "output_padding"),
    ],
)
def test_refusals(w, attributes, message):
    check_op_fails("ConvTranspose", [sample(1, 3, 4), sample(*w)], message, attributes)
