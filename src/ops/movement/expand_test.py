import numpy as np
from opcheck import check_op, check_op_fails, ints
from tensors import numbered, random_cases


def test_matches_numpy():
    for generator, x in random_cases(36, lowest_rank=0, shortest=0):
        shape = np.where(generator.integers(0, 2, x.ndim), x.shape, 1).astype(np.int64)
        small = numbered(*shape, dtype=x.dtype.type if x.dtype != object else object)
        target = ints(2, *x.shape)
        check_op("Expand", [small, target], np.broadcast_to(small, target))


def test_the_input_may_be_larger_than_the_shape():
    x = numbered(2, 3, 1)
    check_op("Expand", [x, ints(1, 4)], np.broadcast_to(x, (2, 3, 4)), opset=8)
    check_op("Expand", [x, ints()], x)


def test_work_for_several_threads():
    x = numbered(7, 1, 33, 1)
    check_op("Expand", [x, ints(7, 9, 33, 70)], np.broadcast_to(x, (7, 9, 33, 70)))


def test_wrong_shapes():
    check_op_fails("Expand", [numbered(3), ints(2)], "broadcast")
    check_op_fails("Expand", [numbered(1), ints(-1)], "negative")
    check_op_fails("Expand", [numbered(1), ints(2**40, 2**40)], "overflows")
    check_op_fails("Expand", [numbered(1), ints(2**50)], "out of memory")
