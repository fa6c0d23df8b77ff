import numpy as np
import pytest
from opcheck import assert_same, check_op, check_op_fails, ints, run_op
from tensors import INT64_MAX, INT64_MIN, each_type, numbered, random_cases


def clamped(start, end, step, length):
    """Unlike Python, ONNX moves a backward slice's start up to the first element."""
    return slice(max(start, -length) if step < 0 else start, end, step)


def test_matches_numpy():
    bounds = [INT64_MIN, INT64_MAX, *range(-7, 8)]
    strides = [INT64_MIN, INT64_MAX, -2, -1, 1, 1, 2, 3]
    for generator, x in random_cases(72):
        axes = generator.permutation(x.ndim)[:2]
        starts, ends, steps = (generator.choice(c, len(axes)) for c in (bounds, bounds, strides))
        region = [slice(None)] * x.ndim
        for axis, *entry in np.stack([axes, starts, ends, steps], 1).tolist():
            region[axis] = clamped(*entry, x.shape[axis])
        check_op("Slice", [x, starts, ends, axes - x.ndim, steps], x[tuple(region)])


@each_type
def test_reverses_with_int32_bounds(dtype):
    x = numbered(3, 5, dtype=dtype)
    starts, ends, steps = np.int32([[1, -1], [9, -(2**31)], [1, -2]])
    check_op("Slice", [x, starts, ends, None, steps], x[1:, ::-2])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("step", [1, 2])
def test_every_run_length(dtype, step):
    x = numbered(3, 300, dtype=dtype)
    for end in (*range(2, 11), 16, 17, 32, 33, 70, 258, 300):
        actual = run_op("Slice", [x, ints(1), ints(end), ints(1), ints(step)])
        assert_same(actual, [x[:, 1:end:step]])


def test_attributes_before_opset_10():
    x = numbered(3, 4)
    check_op("Slice", [x], x[:, 1:-1], {"starts": [1], "ends": [-1], "axes": [1]}, opset=1)


def test_empty_input():
    check_op("Slice", [numbered(0, 2), ints(-1), ints(-9), ints(0), ints(-1)], numbered(0, 2))


def test_wrong_bounds():
    x, one = numbered(3, 4), ints(1)
    check_op_fails("Slice", [x, one, one, one, ints(0)], "step must not be 0")
    check_op_fails("Slice", [x, one, ints(1, 2)], "ends has 2 entries")
    check_op_fails("Slice", [x, ints(0, 0), ints(1, 1), ints(1, -1)], "twice")
    check_op_fails("Slice", [x, ints(0, 0, 0), ints(1, 1, 1)], "rank 2")
