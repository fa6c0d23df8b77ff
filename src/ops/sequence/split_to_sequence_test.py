import numpy as np
import pytest
from opcheck import check_op, check_op_fails, sample

X = sample(3, 5, 2)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_single_slices(axis):
    kept = np.split(X, X.shape[axis], axis)
    check_op("SplitToSequence", [X], [kept], {"axis": axis})
    check_op("SplitToSequence", [X], [list(np.moveaxis(X, axis, 0))], {"axis": axis, "keepdims": 0})


@pytest.mark.parametrize(
    ("split", "cuts"),
    [(np.array(2), [2, 4]), (np.array(2**63 - 1), []), (np.array([1, 0, 4], np.int32), [1, 1])],
)
def test_given_lengths_keep_the_axis(split, cuts):
    check_op("SplitToSequence", [X, split], [np.split(X, cuts, 1)], {"axis": 1, "keepdims": 0})


def test_empty_tensors():
    check_op("SplitToSequence", [sample(0, 2)], [[]])
    check_op("SplitToSequence", [sample(2, 0)], [[sample(1, 0)] * 2])
    check_op_fails("SplitToSequence", [np.empty((2**50, 0), np.float32)], "out of memory")


@pytest.mark.parametrize(
    ("split", "message"),
    [(0, "must be positive"), ([1, 1], "add up to 2"), ([4, -1], "negative"), ([[3]], "or a list")],
)
def test_wrong_lengths(split, message):
    check_op_fails("SplitToSequence", [X, np.array(split)], message)
