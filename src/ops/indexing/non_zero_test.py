import numpy as np
import pytest
from opcheck import check_op, ints
from tensors import random_cases, zero_of


def test_matches_numpy():
    for generator, x in random_cases(30, shortest=0):
        sparse = np.where(generator.random(x.shape) < 0.5, x, zero_of(x.dtype))
        check_op("NonZero", [sparse], np.array(np.nonzero(sparse != zero_of(x.dtype))))


@pytest.mark.parametrize("density", [0, 0.01, 0.5, 1])
def test_long_rows(density):
    flags = np.random.default_rng(0).random((3, 1003)) < density
    check_op("NonZero", [flags], np.array(np.nonzero(flags)))


def test_nan_counts_and_negative_zero_does_not():
    check_op("NonZero", [np.float32([-0.0, np.nan, 1e-45, 0])], np.array([[1, 2]]), opset=9)
    check_op("NonZero", [ints(2**32, 0)], np.array([[0]]))


def test_a_scalar_has_no_coordinates():
    check_op("NonZero", [np.float32(3)], np.zeros((0, 1), np.int64))
    check_op("NonZero", [np.float32(0)], np.zeros((0, 0), np.int64))
