import numpy as np
import pytest
from opcheck import assert_same, check_op, check_op_fails, ints, run_op, sample
from tensors import INT64_MAX, INT64_MIN, each_type, numbered, random_axis, random_cases


def test_matches_numpy():
    for generator, x in random_cases(48):
        axis = random_axis(generator, x.ndim)
        shape = generator.integers(0, 5, generator.integers(3))
        indices = generator.integers(-x.shape[axis], x.shape[axis], shape)
        indices = indices.astype(np.int32 if axis < 0 else np.int64)
        expected = np.asarray(np.take(x, indices, axis), x.dtype)
        check_op("Gather", [x, indices], expected, {"axis": axis})


@each_type
def test_every_short_slice(dtype):
    for length in (1, 2, 3, 4, 5, 9):
        x = numbered(3, length, dtype=dtype)
        assert_same(run_op("Gather", [x, ints(2, 0, -2)]), [x[[2, 0, 1]]])


def test_work_for_several_threads():
    x, indices = numbered(3, 20, 50), sample(1_000, dtype=np.int64)
    check_op("Gather", [x, indices], x[:, indices], {"axis": 1}, opset=1)


@pytest.mark.parametrize("index", [3, -4, 2**32, INT64_MAX, INT64_MIN])
def test_an_index_out_of_range(index):
    check_op_fails("Gather", [numbered(3, 2), ints(0, index)], f"index {index} is out of range")


def test_nothing_to_gather_from():
    check_op_fails("Gather", [numbered(0, 2), ints(0)], "out of range")
    check_op_fails("Gather", [numbered(), ints(0)], "out of range")
