import numpy as np
from opcheck import check_op, check_op_fails
from tensors import numbered, random_axis, random_cases


def test_matches_numpy():
    for generator, x in random_cases(24, shortest=0):
        axis = random_axis(generator, x.ndim)
        condition = generator.random(generator.integers(x.shape[axis] + 1)) < 0.7
        check_op("Compress", [x, condition], np.compress(condition, x, axis), {"axis": axis})


def test_without_an_axis_the_input_is_flattened():
    condition = np.array([False, True, False, True, True])
    check_op("Compress", [numbered(2, 3), condition], np.float32([2, 4, 5]), opset=9)


def test_a_longer_condition_must_end_in_false():
    check_op("Compress", [numbered(1), np.array([True, False])], numbered(1))
    check_op_fails("Compress", [numbered(1), np.array([True, True])], "out of range")
    check_op_fails("Compress", [numbered(1), np.array([[True]])], "rank 1")
