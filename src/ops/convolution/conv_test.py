import numpy as np
import pytest
from opcheck import check_op, check_op_fails, run_ort, run_reference, sample

CASES = [
    ((2, 3, 9, 8), (5, 3, 3, 2), {}),
    ((1, 4, 9, 8), (6, 2, 3, 3), {"group": 2, "strides": [2, 1], "pads": [0, 1, 2, 3]}),
    ((2, 11, 7, 9), (11, 1, 3, 3), {"group": 11, "pads": [1, 1, 1, 1]}),
    ((1, 3, 7, 9), (6, 1, 2, 2), {"group": 3, "dilations": [2, 3]}),
    ((1, 17, 6, 7), (18, 17, 3, 3), {"pads": [1, 0, 2, 1]}),
    ((2, 5, 3, 4), (7, 5, 1, 1), {}),
    ((1, 2, 8, 7), (3, 2, 4, 3), {"auto_pad": "SAME_UPPER", "strides": [1, 2]}),
    ((1, 2, 8, 7), (3, 2, 4, 2), {"auto_pad": "SAME_LOWER"}),
    ((1, 2, 8, 7), (3, 2, 4, 3), {"auto_pad": "VALID", "kernel_shape": [4, 3]}),
    ((2, 3, 11), (4, 3, 3), {"pads": [2, 0], "strides": [2]}),
    ((1, 2, 4, 5, 3), (3, 2, 2, 3, 1), {"pads": [1, 0, 1, 0, 1, 1]}),
]


@pytest.mark.parametrize(("x", "w", "attributes"), CASES)
def test_floats_and_doubles_agree_with_ort(x, w, attributes):
    inputs = [sample(*x), sample(*w) / 8, sample(w[0])]

    def oracle(model, feeds):
        (expected,) = run_ort(model, feeds)
        doubles = [array.astype(np.float64) for array in inputs]
        check_op("Conv", doubles, expected.astype(np.float64), attributes)
        return [expected]

    check_op("Conv", inputs, oracle, attributes, opset=11, atol=3e-5)


def test_halves_in_the_first_opset():
    x, w = sample(1, 2, 4, 4, dtype=np.float16), sample(3, 2, 1, 1, dtype=np.float16)
    expected = np.einsum("nchw,kc->nkhw", x.astype(np.float32), w[..., 0, 0].astype(np.float32))
    check_op("Conv", [x, w], expected.astype(np.float16), opset=1)


def test_without_bias():
    check_op("Conv", [sample(1, 2, 4, 4), sample(3, 2, 2, 2)], run_reference)


def test_empty_batch():
    check_op("Conv", [sample(0, 2, 4, 4), sample(3, 2, 2, 2)], sample(0, 3, 3, 3))


@pytest.mark.parametrize(("x", "w"), [((1, 0, 1, 1), (2, 0, 2, 2)), ((1, 3, 0, 0), (2, 3, 1, 1))])
def test_an_input_without_elements_gives_the_bias(x, w):
    bias = sample(2)
    expected = np.broadcast_to(bias[:, None, None], (1, 2, 2, 2))
    check_op("Conv", [sample(*x), sample(*w), bias], expected, {"pads": [1] * 4})


@pytest.mark.parametrize(
    ("shapes", "attributes", "message"),
    [
        ([(1, 3, 4, 4), (2, 2, 1, 1)], {}, "channels"),
        ([(1, 4, 4, 4), (3, 2, 1, 1)], {"group": 2}, "3 output channels do not divide"),
        ([(1, 3, 4, 4), (2, 3, 1, 1), (3,)], {}, "bias"),
        ([(1, 3, 4, 4), (2, 3, 1)], {}, "W"),
        ([(1, 3), (2, 3)], {}, "spatial"),
        ([(1, 3, 2, 2), (2, 3, 5, 5)], {}, "does not fit"),
        ([(1, 3, 4, 4), (2, 3, 1, 1)], {"strides": [0, 1]}, "strides"),
        ([(1, 1, 4), (1, 1, 3)], {"strides": [2**62]}, "overflow"),
        ([(1, 1, 4), (1, 1, 3)], {"strides": [2**62], "auto_pad": "SAME_UPPER"}, "overflow"),
        ([(1, 3, 4, 4), (2, 3, 1, 1)], {"pads": [1, 1]}, "pads"),
        ([(1, 3, 4, 4), (2, 3, 1, 1)], {"kernel_shape": [2, 2]}, "kernel_shape"),
    ],
)
def test_refusals(shapes, attributes, message):
    check_op_fails("Conv", [sample(*shape) for shape in shapes], message, attributes)
