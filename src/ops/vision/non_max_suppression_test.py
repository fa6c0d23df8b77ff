import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints, run_ort, sample

OP = "NonMaxSuppression"


@pytest.mark.parametrize("centered", [0, 1])
@pytest.mark.parametrize("limit", [3, 50, 2**62])
@pytest.mark.parametrize("threshold", [None, np.float32([1.5])])
def test_matches_ort(centered, limit, threshold):
    boxes = abs(sample(2, 203, 4)) if centered else sample(2, 203, 4)
    inputs = [boxes, sample(2, 3, 203), ints(limit), np.float32([0.3]), threshold]
    check_op(OP, inputs, run_ort, {"center_point_box": centered}, opset=11)


def test_ties_go_to_the_earlier_box_and_nan_passes_no_threshold():
    boxes = np.float32([[[0, 0, 1, 1], [0, 0, 1, 1], [5, 5, 6, 6], [8, 8, 9, 9]]])
    scores = np.float32([[[1, 1, 1, np.nan]]])
    inputs = [boxes, scores, ints(9), np.float32([0.5]), np.float32([0])]
    check_op(OP, inputs, np.int64([[0, 0, 0], [0, 0, 2]]), opset=10)


def test_empty_and_errors():
    nothing = np.zeros((0, 3), np.int64)
    check_op(OP, [sample(1, 2, 4), sample(1, 1, 2)], nothing)
    check_op(OP, [sample(1, 2, 4), sample(1, 1, 2), ints(-1)], nothing)
    check_op(OP, [sample(1, 0, 4), sample(1, 1, 0), ints(5)], nothing)
    check_op_fails(OP, [sample(1, 2, 4), sample(1, 1, 3)], "boxes must have shape")
