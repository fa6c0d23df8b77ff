import numpy as np
import pytest
from mathcheck import extremes, in_doubles, types_of
from opcheck import check_op, check_op_fails, ints, sample


@pytest.mark.parametrize("dtype", types_of("Clip"), ids=str)
def test_either_bound_may_be_absent(dtype):
    x, low, high = extremes(dtype), np.array(1, dtype), np.array(5, dtype)
    check_op("Clip", [x], x)
    check_op("Clip", [x, low], in_doubles(np.maximum, x, low))
    check_op("Clip", [x, None, high], in_doubles(np.minimum, x, high))
    check_op("Clip", [x, low, high], in_doubles(np.clip, x, low, high))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_the_upper_of_crossed_bounds_wins(dtype):
    check_op("Clip", [np.array([0, 2, 9], dtype), dtype(3), dtype(1)], np.ones(3, dtype))


def test_all_64_bits_count():
    x = ints(2**53 + 1, 2**62, -(2**33))
    check_op("Clip", [x, np.int64(-3), np.int64(2**61 + 1)], ints(2**53 + 1, 2**61 + 1, -3))


@pytest.mark.parametrize("opset", [1, 6, 10])
def test_bounds_as_attributes(opset):
    x = sample(37)
    check_op("Clip", [x], np.clip(x, -1, 0.5), {"min": -1.0, "max": 0.5}, opset=opset)
    check_op("Clip", [x], np.maximum(x, -1), {"min": -1.0}, opset=opset)


def test_a_bound_is_one_number():
    check_op_fails("Clip", [sample(2), sample(2)], "min must have one element")
    check_op_fails("Clip", [sample(2), None, sample(0)], "max must have one element")
