import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves
from opcheck import ints, sample


def test_movement():
    x = sample(3, 4)
    check_contrib("GatherND", [x, np.int32([[2, 1], [0, -1]])])
    check_contrib("Trilu", [x])
    check_contrib("Trilu", [x, np.int64(-1)], upper=0)
    check_contrib("ExpandDims", [x, np.int32(-1)], x[..., None])
    check_contrib("ExpandDims", [x, np.int32([1])], x[:, None])
    check_contrib("Pad", [x, ints(1, 0, 0, 2), np.float32([7])])
    check_contrib("Pad", [x, ints(1, 0, 0, 2)[None]], mode="reflect")


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample(mode):
    inputs = [sample(2, 3, 5, 6), sample(2, 4, 4, 2) / 2]
    check_contrib("GridSample", inputs, mode=mode, padding_mode="reflection", align_corners=1)


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float32])
def test_range_steps_by_one_unless_told(dtype):
    check_contrib("Range", [dtype(2), dtype(7)], np.arange(2, 7, dtype=dtype))
    check_contrib("Range", [dtype(7), dtype(2), dtype(-2)], np.arange(7, 2, -2, dtype=dtype))


def test_unique_keeps_the_order():
    check_contrib("Unique", [np.float32([5, 1, 5, 3, 1, 5])], outputs=3)


def test_swi_glu():
    gate, up = sample(3, 8), sample(3, 8, seed=1)
    check_contrib("SwiGLU", [gate, up], gate / (1 + np.exp(-gate)) * up)
    low = np.minimum(gate, 1)
    expected = low / (1 + np.exp(-1.5 * low)) * (up.clip(-1, 1) + 0.5)
    attributes = {"limit": 1.0, "activation_alpha": 1.5, "activation_beta": 0.5}
    check_contrib("SwiGLU", [np.concatenate([gate, up], -1)], expected, **attributes)


@pytest.mark.parametrize("attributes", [{}, {"activation": "silu", "dilation": 2}])
def test_causal_conv_with_state(attributes):
    op, history = "CausalConvWithState", 2 * attributes.get("dilation", 1)
    weights, bias = sample(6, 1, 3), sample(6)
    inputs = [sample(2, 6, 5), weights, bias, sample(2, 6, history)]
    check_contrib(op, inputs, outputs=2, **attributes)
    check_halves(op, inputs, outputs=2, **attributes)
    for channels in ((6,), (2, 3)):
        inputs = [sample(2, 5, *channels), weights, bias, sample(2, history, *channels)]
        check_contrib(op, inputs, outputs=2, channels_last=1, **attributes)
        check_contrib(op, inputs[:2], outputs=2, channels_last=1, **attributes)


def test_causal_conv_refuses_what_it_lacks():
    inputs = [sample(2, 6, 5), sample(6, 1, 3)]
    check_contrib_fails("CausalConvWithState", inputs, "'state_window'", state_window=2)
    check_contrib_fails("CausalConvWithState", inputs, "state_update", outputs=3)
