import math

import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints
from tensors import numbered, random_cases


def test_matches_numpy():
    for generator, x in random_cases(30):
        lengths = x.shape[: generator.integers(x.ndim) + 1]
        chosen = generator.permutation(math.prod(lengths))[:5]
        places = np.unravel_index(chosen, lengths)
        updates = np.flip(x)[places]
        expected = x.copy()
        expected[places] = updates
        indices = np.stack(places, 1) - lengths * generator.integers(0, 2, len(lengths))
        check_op("ScatterND", [x, indices, updates], expected)


@pytest.mark.parametrize(
    ("reduction", "row"),
    [("add", [9, 12]), ("mul", [15, 48]), ("max", [5, 6]), ("min", [1, 2]), ("mean", [3, 4])],
)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
def test_repeated_slices_are_reduced(reduction, row, dtype):
    x, updates = numbered(2, 2, dtype=dtype), numbered(2, 2, dtype=dtype, start=3)
    expected = np.array([row, [3, 4]], dtype)
    check_op("ScatterND", [x, np.int32([[0], [-2]]), updates], expected, {"reduction": reduction})


def test_a_tuple_without_coordinates_names_the_whole_tensor():
    inputs = [numbered(2), np.zeros((1, 0), np.int64), np.float32([[8, 9]])]
    check_op("ScatterND", inputs, np.float32([8, 9]))


def test_wrong_inputs():
    x = numbered(2, 3)
    check_op_fails("ScatterND", [x, ints(2), numbered(3)], "index 2 is out of range")
    check_op_fails("ScatterND", [x, ints(0), numbered(2)], r"must have shape \[3\]")
    check_op_fails("ScatterND", [x, ints(0, 0, 0), numbered()], "3 coordinates")
