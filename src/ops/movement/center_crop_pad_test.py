import numpy as np
from opcheck import check_op, check_op_fails, ints, run_reference
from tensors import each_common_type, numbered, random_cases, zero_of


def test_matches_the_reference():
    for generator, x in random_cases(12):
        shape = generator.integers(0, 9, x.ndim)
        check_op("CenterCropPad", [numbered(*x.shape), shape], run_reference)


@each_common_type
def test_an_odd_difference_goes_to_the_end(dtype):
    x = numbered(5, 2, 2, dtype=dtype)
    expected = np.full((2, 2, 5), zero_of(dtype))
    expected[..., 1:3] = x[1:3]
    check_op("CenterCropPad", [x, np.int32([5, 2])], expected, {"axes": [-1, 0]})


def test_wrong_shapes():
    check_op_fails("CenterCropPad", [numbered(2, 2), ints(2)], "1 entries for 2 axes")
    check_op_fails("CenterCropPad", [numbered(2), ints(-1)], "negative")
