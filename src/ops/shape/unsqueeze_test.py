import numpy as np
from opcheck import check_op, check_op_fails, ints
from tensors import numbered, random_cases


def test_matches_numpy():
    for generator, x in random_cases(18, lowest_rank=0, shortest=0):
        rank = x.ndim + 2
        axes = generator.permutation(rank)[:2] - rank * generator.integers(0, 2, 2)
        check_op("Unsqueeze", [x, axes], np.expand_dims(x, tuple(axes)))


def test_attribute_before_opset_13():
    check_op("Unsqueeze", [numbered(3)], numbered(1, 3, 1), {"axes": [2, 0]}, opset=1)


def test_a_scalar_axis():
    check_op("Unsqueeze", [numbered(3), np.int64(1)], numbered(3, 1))


def test_wrong_axes():
    check_op_fails("Unsqueeze", [numbered(3), ints(0, -3)], "twice")
    check_op_fails("Unsqueeze", [numbered(3), ints(2)], "out of range")
    check_op_fails("Unsqueeze", [numbered(3), np.arange(16)], "limit")
