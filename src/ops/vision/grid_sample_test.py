import numpy as np
import pytest
from mathcheck import types_of
from opcheck import assert_same, check_op, check_op_fails, run_op, run_ort, run_reference, sample

MODES = ["linear", "nearest", "cubic"]
PADDINGS = ["zeros", "border", "reflection"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("align", [0, 1])
def test_matches_the_oracles(mode, padding, align):
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": align}
    for sizes in ((5,), (3, 4), (2, 3, 2)):
        inputs = [sample(1, 2, *sizes), sample(1, *[2] * len(sizes), len(sizes))]
        if (mode, padding) == ("cubic", "border"):
            inputs[1] /= 2  # Further out, the reference departs from PyTorch.
        check_op("GridSample", inputs, run_reference, attributes, opset=20)
    inputs = [
        sample(2, 5, 7, 9),
        sample(2, 37, 31, 2) * np.float32(0.49 if mode == "cubic" else 1.5),
    ]
    check_op("GridSample", inputs, run_ort, attributes, opset=20)


@pytest.mark.parametrize("align", [0, 1])
def test_cubic_border_padding_repeats_the_edge_pixels(align):
    x, grid = sample(1, 2, 5, 6), sample(1, 9, 9, 2)
    margin = 8
    padded = np.pad(x, [(0, 0), (0, 0), (margin, margin), (margin, margin)], "edge")
    spans = np.float32([6, 5]) - align
    attributes = {"mode": "cubic", "align_corners": align}
    expected = run_op("GridSample", [padded, grid * spans / (spans + 2 * margin)], attributes)
    check_op("GridSample", [x, grid], expected, attributes | {"padding_mode": "border"})


def test_opset_16_has_other_names():
    inputs = [sample(1, 1, 4, 4), sample(1, 2, 2, 2)]
    check_op("GridSample", inputs, run_ort, {"mode": "bicubic"}, opset=16)


@pytest.mark.parametrize("dtype", types_of("GridSample", "T1"))
def test_every_type(dtype):
    x = np.array([[[2, 6]]]).astype(str if dtype.kind == "O" else dtype).astype(dtype)
    grid = np.float64([[[1], [-1]]])
    check_op("GridSample", [x, grid], x[..., ::-1], {"mode": "nearest", "align_corners": 1})
    if dtype.kind != "O":
        check_op("GridSample", [x, np.float16([[[0]]])], np.array([[[4]]]).astype(dtype))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("padding", PADDINGS)
def test_wild_coordinates_stay_inside_memory(mode, padding):
    grid = np.float32([np.inf, -np.inf, 1e30, -1e30, 3e9, np.nan]).repeat(2).reshape(1, 2, 3, 2)
    inputs = [np.ones((1, 1, 3, 3), np.float32), grid]
    actual = run_op("GridSample", inputs, {"mode": mode, "padding_mode": padding})
    assert_same(actual, [np.full((1, 1, 2, 3), padding != "zeros", np.float32)])


def test_pixels_outside_do_not_spread_infinity():
    x = np.float32([[[[np.inf, 1], [1, 1]]]])
    check_op("GridSample", [x, np.float32([[[[9, 9], [1, 1]]]])], np.float32([[[[0, 0.25]]]]))


def test_empty_and_errors():
    check_op("GridSample", [sample(1, 2, 3, 3), sample(1, 0, 2, 2)], sample(1, 2, 0, 2))
    check_op_fails("GridSample", [sample(1, 2, 0, 3), sample(1, 1, 2, 2)], "no pixels")
    check_op_fails("GridSample", [sample(1, 2, 3, 3), sample(1, 1, 2, 3)], "2 coordinates")
    check_op_fails("GridSample", [sample(1, 2, 3, 3), sample(2, 1, 2, 2)], "batch sizes")
