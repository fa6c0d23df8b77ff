import numpy as np
import pytest
from mathcheck import types_of
from opcheck import check_op, check_op_fails, run_ort, sample

BINS = {"pooled_shape": [2, 3]}


def test_matches_ort():
    rois = np.float32([[0, 0, 0, 15, 11], [1, 3, 5, 9, 30], [1, -8, -8, 2, 2], [0, 40, 40, 50, 50]])
    attributes = {**BINS, "spatial_scale": 0.5}
    check_op("MaxRoiPool", [sample(2, 3, 7, 9), rois], run_ort, attributes, opset=13)


@pytest.mark.parametrize("dtype", types_of("MaxRoiPool"))
def test_every_type(dtype):
    x = sample(1, 1, 4, 6, dtype=dtype)
    y = x.astype(np.float64).reshape(1, 1, 2, 2, 3, 2).max((3, 5)).astype(dtype)
    check_op("MaxRoiPool", [x, np.array([[0, 0, 0, 5, 3]], dtype)], y, BINS)


def test_empty_and_errors():
    x = sample(1, 1, 4, 4)
    check_op("MaxRoiPool", [x, sample(0, 5)], sample(0, 1, 2, 3), BINS)
    for index in (-1, 1, np.nan):
        check_op_fails("MaxRoiPool", [x, np.float32([[index, 0, 0, 1, 1]])], "batch index", BINS)
    check_op_fails("MaxRoiPool", [x, sample(1, 4)], "5 numbers", BINS)
    check_op_fails("MaxRoiPool", [x, sample(1, 5)], "pooled_shape", {"pooled_shape": [0, 1]})
