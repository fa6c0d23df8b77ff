import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import (
    assert_same,
    check_op,
    check_op_fails,
    load,
    make_model,
    node_model,
    run_ort,
    sample,
)
from quantcheck import any_bytes

CASES = [
    ((2, 5, 11, 13), (19, 5, 3, 3), {"pads": [1, 0, 2, 1]}),
    ((1, 8, 10, 11), (6, 8, 1, 1), {}),
    ((1, 6, 9, 9), (4, 3, 1, 1), {"group": 2}),
    ((2, 6, 17), (9, 2, 3), {"group": 3, "strides": [2], "dilations": [3], "pads": [2, 2]}),
    ((2, 19, 12, 11), (19, 1, 3, 3), {"group": 19, "pads": [1, 1, 1, 1]}),
    ((1, 3, 4, 5), (3, 1, 1, 1), {"group": 3}),
    ((1, 2, 4, 5, 3), (4, 1, 2, 3, 2), {"group": 2, "auto_pad": "SAME_LOWER"}),
]


def exact_sums(x, w, x_zero, w_zero, attributes):
    """These sums stay below 2^24, so a convolution in float is exact."""
    inputs = [np.float32(x) - x_zero, (np.float32(w).T - w_zero).T.copy()]
    return np.int32(run_ort(*node_model("Conv", inputs, attributes, 1, 11, ""))[0])


@pytest.mark.parametrize("x_shape, w_shape, attributes", CASES)
@pytest.mark.parametrize("left, right", [(np.uint8, np.int8), (np.int8, np.uint8)])
def test_sums_and_scaled_results_are_exact(x_shape, w_shape, attributes, left, right):
    x, w = any_bytes(x_shape, left), any_bytes(w_shape, right, 1)
    x_zero, w_zero = left(77), any_bytes(len(w), right, 2)
    check_op("ConvInteger", [x, w], exact_sums(x, w, 0, 0, attributes), attributes, opset=10)
    sums = exact_sums(x, w, x_zero, w_zero, attributes)
    check_op("ConvInteger", [x, w, x_zero, w_zero], sums, attributes)
    bias, w_scale = sample(len(w), dtype=np.int32) * 99, np.float32(2.0 ** -(np.arange(len(w)) % 4))
    scaled = np.moveaxis((np.moveaxis(sums, 1, -1) + bias) * w_scale / 128, -1, 1)
    y = np.clip(np.rint(scaled) + 33, np.iinfo(left).min, np.iinfo(left).max).astype(left)
    inputs = [x, np.float32(0.5), x_zero, w, w_scale, w_zero, np.float32(64), left(33), bias]
    check_op("QLinearConv", inputs, y, attributes)


@pytest.mark.parametrize("size", [7, 30])
def test_threads(size):
    x, w = any_bytes((1, 24, size, size), np.uint8), any_bytes((200, 24, 3, 3), np.int8)
    model, feeds = node_model("ConvInteger", [x, w], {}, 1, 10, "", 1)
    assert_same(load(model, threads=3).run(None, feeds), [exact_sums(x, w, 0, 0, {})])


def test_empty_and_errors():
    x, w = any_bytes((1, 2, 4), np.uint8), any_bytes((3, 2, 2), np.uint8)
    check_op("ConvInteger", [x[:0], w], np.zeros((0, 3, 3), np.int32))
    check_op("ConvInteger", [x[:, :0], w[:, :0]], np.zeros((1, 3, 3), np.int32))
    check_op_fails("ConvInteger", [x, w[:, :1]], "channels")
    check_op_fails("ConvInteger", [x, w[:, :1]], "do not divide", {"group": 2})
    check_op_fails("ConvInteger", [x, w, np.uint8([1, 2])], "x_zero_point must hold one number")
    check_op_fails("ConvInteger", [x, w, None, np.uint8([1, 2])], "one for each filter")
    one, zero = np.float32(1), np.uint8(0)
    check_op_fails(
        "QLinearConv", [x, one, zero, w, one, zero, one, zero, np.int32([1])], "length of B"
    )


@pytest.mark.parametrize("dilations", [[7, 2], [2, 9], [6, 8]])
@pytest.mark.parametrize("begin", [0, 3])
def test_taps_that_read_only_padding(dilations, begin):
    x, w = sample(2, 5, 6, 7, dtype=np.uint8), sample(4, 5, 3, 5, dtype=np.int8)
    pads = [dilations[0] + begin, 2 * dilations[1], dilations[0], 2 * dilations[1] + begin]
    g = Builder()
    y = g.ConvInteger(g.input(x), w, np.uint8(3), dilations=dilations, pads=pads)
    model = make_model(g.nodes, g.feeds, [y], g.weights, g.opset, static=True)
    assert_same(load(model).run(None, g.feeds), run_ort(model, g.feeds))
