import numpy as np
import pytest
from mathcheck import types_of
from opcheck import check_op, check_op_fails, ints, run_ort, sample

ROIS = np.float32(
    [[0, 0, 17, 13], [3, 2.5, 9, 7], [-6, -5, 4, 30], [5, 5, 5.2, 5.1], [1, 1, 90, 80]]
)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2, 20])
@pytest.mark.parametrize("coordinates", [None, "half_pixel", "output_half_pixel"])
def test_matches_ort(mode, ratio, coordinates):
    attributes = {"mode": mode, "sampling_ratio": ratio, "spatial_scale": 0.5}
    attributes |= {
        "output_height": 3,
        "output_width": 4,
        "coordinate_transformation_mode": coordinates,
    }
    inputs = [sample(2, 5, 7, 9), ROIS, ints(0, 1, 1, 0, 1)]
    check_op("RoiAlign", inputs, run_ort, attributes, opset=16 if coordinates else 10)


def test_a_bin_of_thousands_of_pixels():
    inputs = [sample(1, 5, 50, 60), np.float32([[1, 1, 58, 48]]), ints(0)]
    check_op("RoiAlign", inputs, run_ort, opset=16)


@pytest.mark.parametrize("dtype", types_of("RoiAlign", "T1"))
def test_every_type(dtype):
    inputs = [np.array([[[[1, 2], [3, 4]]]], dtype), np.array([[0, 0, 2, 2]], dtype), ints(0)]
    check_op("RoiAlign", inputs, np.array([[[[2.5]]]], dtype))


def test_empty_and_errors():
    x = sample(1, 2, 4, 4)
    check_op("RoiAlign", [x, sample(0, 4), ints()], sample(0, 2, 1, 1))
    check_op(
        "RoiAlign",
        [x, np.full((1, 4), np.nan, np.float32), ints(0)],
        np.zeros((1, 2, 1, 1), np.float32),
    )
    check_op_fails("RoiAlign", [x, ROIS[:1], ints(1)], "batch index 1")
    check_op_fails("RoiAlign", [x, ROIS, ints(0)], "numbers of regions")
    check_op_fails("RoiAlign", [x, np.float32([[0, 0, 1e30, 1]]), ints(0)], "samples along a side")
    check_op_fails("RoiAlign", [x, ROIS[:1], ints(0)], "must be positive", {"output_width": 0})
