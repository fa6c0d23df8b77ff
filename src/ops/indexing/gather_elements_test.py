import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints, sample
from tensors import INT64_MIN, numbered, random_axis, random_cases


def test_matches_numpy_with_indices_smaller_than_the_data():
    for generator, x in random_cases(36):
        axis = random_axis(generator, x.ndim)
        shape = generator.integers(1, np.array(x.shape) + 1)
        shape[axis] = generator.integers(9)
        indices = generator.integers(-x.shape[axis], x.shape[axis], shape)
        places = list(np.indices(shape))
        places[axis] = indices
        indices = indices.astype(np.int32 if axis < 0 else np.int64)
        check_op("GatherElements", [x, indices], x[tuple(places)], {"axis": axis})


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_work_for_several_threads(axis):
    x, indices = numbered(11, 13, 301), sample(11, 13, 301, dtype=np.int64)
    check_op("GatherElements", [x, indices], np.take_along_axis(x, indices, axis), {"axis": axis})


def test_wrong_indices():
    x = numbered(2, 2)
    for index in (2, -3, INT64_MIN):
        check_op_fails("GatherElements", [x, np.array([[0, index]])], "out of range")
    check_op_fails("GatherElements", [x, ints(0)], "rank")
    check_op_fails("GatherElements", [x, np.zeros((1, 3), np.int64)], "longer than data")
