import numpy as np
import pytest
from opcheck import check_op, check_op_fails, run_op
from tensors import each_type, numbered, random_cases


def test_matches_numpy():
    for generator, x in random_cases(48, highest_rank=5):
        perm = generator.permutation(x.ndim).tolist()
        check_op("Transpose", [x], x.transpose(perm), {"perm": perm})


@each_type
def test_reverses_the_axes_by_default(dtype):
    for shape in ((), (2, 0, 3), (2, 3, 4)):
        x = numbered(*shape, dtype=dtype)
        check_op("Transpose", [x], x.T)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(2, 517, 301), (2, 3, 50_001), (1, 50_001, 3), (70, 33, 65)])
def test_tensors_that_are_cut_into_tiles(dtype, shape):
    x = numbered(*shape, dtype=dtype)
    for perm in ((0, 2, 1), (1, 0, 2), (2, 1, 0)):
        assert np.array_equal(run_op("Transpose", [x], {"perm": perm})[0], x.transpose(perm))


def test_wrong_permutations():
    check_op_fails("Transpose", [numbered(2, 3)], "twice", {"perm": [1, 1]})
    check_op_fails("Transpose", [numbered(2, 3)], "out of range", {"perm": [0, 2]})
    check_op_fails("Transpose", [numbered(2, 3)], "rank", {"perm": [0, 2, 1]})
