"""Seeded tensors for the operators that move elements without looking at them."""

import math

import ml_dtypes
import numpy as np
import pytest

# One type of each width in memory, strings, and those whose zero or size is special.
COMMON_TYPES = (np.bool_, np.float16, np.float32, np.int64, np.complex128, object)
NARROW_TYPES = (ml_dtypes.int4, ml_dtypes.uint2, ml_dtypes.float8_e4m3fn)

INT64_MIN = -(2**63)
INT64_MAX = 2**63 - 1

each_common_type = pytest.mark.parametrize("dtype", COMMON_TYPES)
each_type = pytest.mark.parametrize("dtype", COMMON_TYPES + NARROW_TYPES)


def numbered(*shape, dtype=np.float32, start=1):
    """Elements that differ from each other, as far as the type has room."""
    numbers = np.arange(start, start + math.prod(shape))
    if dtype is object:
        # Half of them are too long to be held inside a std::string.
        elements = np.array([f"é{n}" * (1 + n % 2 * 9) for n in numbers], object)
    elif dtype in NARROW_TYPES or dtype is np.bool_:
        elements = ((numbers * numbers // 3) % (2 if dtype is np.bool_ else 4)).astype(dtype)
    elif dtype is np.complex128:
        elements = numbers - 2j * numbers
    else:
        elements = (numbers % 2048 if dtype is np.float16 else numbers).astype(dtype)
    return elements.reshape(shape)


def zero_of(dtype):
    return np.array("" if np.dtype(dtype) == object else 0, dtype)


def random_cases(count, lowest_rank=1, highest_rank=4, shortest=1):
    """Yields a generator and a tensor, of each common type in turn."""
    for seed in range(count):
        generator = np.random.default_rng(seed)
        rank = generator.integers(lowest_rank, highest_rank + 1)
        shape = generator.integers(shortest, 7, rank).tolist()
        yield generator, numbered(*shape, dtype=COMMON_TYPES[seed % len(COMMON_TYPES)])


def random_axis(generator, rank):
    """Negative half of the time."""
    return int(generator.integers(-rank, rank))
