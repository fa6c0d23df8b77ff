import numpy as np
import pytest
from mathcheck import in_doubles, random_shape, tolerance, types_of
from opcheck import assert_same, check_op, check_op_fails, ints, run_op, sample

STEPS = {"CumSum": np.add, "CumProd": np.multiply}


def scan(step, x, axis, exclusive=0, reverse=0):
    x = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    y = step.accumulate(x, dtype=x.dtype)
    if exclusive:
        y = np.concatenate([np.full_like(y[:1], step.identity), y[:-1]])
    return np.moveaxis(y[:: -1 if reverse else 1], 0, axis)


@pytest.mark.parametrize("op", STEPS)
def test_random_shapes_and_directions(op):
    generator = np.random.default_rng(6)
    for dtype in types_of(op) * 12:
        x = sample(*random_shape(generator, 3), 3, dtype=dtype)
        axis = int(generator.integers(-x.ndim, x.ndim))
        flags = {name: int(generator.integers(2)) for name in ("exclusive", "reverse")}
        want = in_doubles(lambda x, a=axis, f=flags: scan(STEPS[op], x, a, **f), x)
        assert_same(run_op(op, [x, np.int32(axis)], flags), [want], **tolerance(dtype))


def test_wide_rows_of_integers_that_wrap_around():
    x = np.full((3, 1100), 2**62, np.int64)
    check_op("CumSum", [x, ints(0)], np.cumsum(x, 0), opset=11)


@pytest.mark.parametrize("axis", [0, -1])
def test_log_cum_sum_exp(axis):
    for dtype in types_of("LogCumSumExp"):
        x = np.array([[-np.inf, -np.inf, 1], [1000, 1000, 2], [0, np.inf, np.nan]], dtype)
        want = in_doubles(lambda x: scan(np.logaddexp, x, axis), x)
        check_op("LogCumSumExp", [x], want, {"axis": axis}, **tolerance(dtype))


def test_refusals():
    check_op_fails("CumSum", [sample(2), ints(1)], "axis")
    check_op_fails("CumSum", [sample(2), ints(0, 0)], "axis")
