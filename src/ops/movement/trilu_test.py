import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints
from tensors import INT64_MAX, INT64_MIN, numbered, random_cases, zero_of


@pytest.mark.parametrize("upper", [0, 1])
def test_matches_numpy(upper):
    for generator, x in random_cases(18, lowest_rank=2, shortest=0):
        k = int(generator.integers(-7, 8))
        kept = (np.triu if upper else np.tril)(np.ones(x.shape, bool), k)
        check_op("Trilu", [x, np.int64(k)], np.where(kept, x, zero_of(x.dtype)), {"upper": upper})


def test_extreme_diagonals():
    x = numbered(3, 4)
    check_op("Trilu", [x], np.triu(x))
    check_op("Trilu", [x, np.int64(INT64_MIN)], x)
    check_op("Trilu", [x, np.int64(INT64_MAX)], 0 * x)
    check_op("Trilu", [x, np.int64(INT64_MAX)], x, {"upper": 0})


def test_wrong_shapes():
    check_op_fails("Trilu", [numbered(3)], "at least 2 axes")
    check_op_fails("Trilu", [numbered(3, 3), ints(1, 2)], "one element")
