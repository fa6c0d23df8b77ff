import itertools

import numpy as np
import pytest
from opcheck import assert_same, check_op, check_op_fails, ints, run_op, sample
from tensors import INT64_MAX, INT64_MIN


def top(x, k, axis=-1, largest=1):
    """Equal values stay in the order of their indices, and NaN is the largest."""
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    indices = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
    return [np.take_along_axis(x, indices, axis), indices]


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int8, np.uint16, np.int64])
@pytest.mark.parametrize("largest", [0, 1])
def test_every_axis(dtype, largest):
    x = sample(4, 40, 3, dtype=dtype)
    for axis, k in ((0, 4), (1, 35), (-1, 1), (-2, 0)):
        attributes = {"axis": axis, "largest": largest}
        check_op("TopK", [x, ints(k)], top(x, k, axis, largest), attributes)


@pytest.mark.parametrize("k", [1, 5, 32, 33, 300, 2_500, 5_003])
@pytest.mark.parametrize("largest", [0, 1])
def test_long_rows_in_any_order(k, largest):
    row = sample(5_003)
    holes = np.where(row > 1.99, np.nan, np.where(row < -1.99, -np.inf, row))
    x = np.stack([row, np.sort(row), -np.sort(row), row.round(), holes, 0 * row, row * np.nan])
    assert_same(
        run_op("TopK", [x, ints(k)], {"largest": largest}, outputs=2), top(x, k, 1, largest)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.int64])
@pytest.mark.parametrize("largest", [0, 1])
def test_ties_and_extremes_in_rows_of_every_length(dtype, largest):
    limits = np.finfo(dtype) if dtype is np.float32 else np.iinfo(dtype)
    values = np.array([limits.min, limits.max, 0, 1, 2], dtype)
    for length, k in itertools.product((4, 17, 64, 65, 300), (1, 2, 3, 4)):
        generator = np.random.default_rng(length)
        x = np.stack(
            [
                generator.choice(values[first:last], length)
                for first, last in ((0, 1), (1, 2), (0, 5), (2, 5))
            ],
            1,
        )
        actual = run_op("TopK", [x, ints(k)], {"axis": 0, "largest": largest}, outputs=2)
        assert_same(actual, top(x, k, 0, largest))


def test_all_64_bits_count():
    x = ints(INT64_MAX - 1, INT64_MIN, INT64_MAX, INT64_MIN + 1)
    check_op("TopK", [x, ints(4)], top(x, 4))
    check_op("TopK", [x.view(np.uint64), ints(4)], top(x.view(np.uint64), 4))


def test_opset_1_takes_an_attribute():
    check_op("TopK", [sample(2, 5)], top(sample(2, 5), 2), {"k": 2}, opset=1)


def test_wrong_k():
    for k in (4, -1, INT64_MAX):
        check_op_fails("TopK", [sample(3), ints(k)], "between 0 and", outputs=2)
    check_op_fails("TopK", [sample(3), ints(1, 1)], "one element", outputs=2)
