import numpy as np
import pytest
from mathcheck import extremes, in_doubles, is_float, random_shape, tolerance, types_of
from opcheck import assert_same, check_op, check_op_fails, ints, run_op, sample


def limits(dtype):
    if is_float(dtype):
        return -np.inf, np.inf
    return (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def mean(x, axis, keepdims):
    count = int(np.prod([x.shape[index] for index in axis]))
    return x.sum(axis, keepdims=keepdims) / max(count, 1)


FUNCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": mean,
    "ReduceProd": np.prod,
    "ReduceMin": lambda x, **where: np.min(x, initial=limits(x.dtype)[1], **where),
    "ReduceMax": lambda x, **where: np.max(x, initial=limits(x.dtype)[0], **where),
    "ReduceL1": lambda x, **where: np.sum(np.abs(x), **where),
    "ReduceL2": lambda x, **where: np.sqrt(np.sum(x * x, **where)),
    "ReduceSumSquare": lambda x, **where: np.sum(x * x, **where),
    "ReduceLogSum": lambda x, **where: np.log(np.sum(x, **where)),
    "ReduceLogSumExp": lambda x, **where: np.log(np.sum(np.exp(x), **where)),
}


def expected(op, x, axes, keepdims=True):
    result = in_doubles(lambda x: FUNCTIONS[op](x, axis=tuple(axes), keepdims=bool(keepdims)), x)
    return result.astype(x.dtype)


@pytest.mark.parametrize("op", FUNCTIONS)
def test_random_shapes_and_axes(op):
    generator = np.random.default_rng(4)
    for dtype in types_of(op) * 12:
        x = sample(*random_shape(generator, 5, (0, 1, 1, 2, 2, 2, 3, 3, 3, 4)), dtype=dtype)
        x = np.asarray(np.abs(x)) if op == "ReduceLogSum" else x
        axes = [a - x.ndim * int(generator.integers(2)) for a in generator.permutation(x.ndim)]
        axes = axes[: generator.integers(x.ndim + 1)]
        keepdims, noop = (int(flag) for flag in generator.integers(2, size=2))
        attributes = {"keepdims": keepdims, "noop_with_empty_axes": noop}
        want = expected(op, x, axes if axes or noop else range(x.ndim), keepdims)
        assert_same(run_op(op, [x, ints(*axes)], attributes), [want], **tolerance(dtype))


@pytest.mark.parametrize("op", FUNCTIONS)
def test_axes_as_an_attribute_an_input_or_absent(op):
    x = np.abs(sample(2, 3, 4))
    check_op(op, [x], expected(op, x, [0, -1]), {"axes": [0, -1]}, opset=11)
    check_op(op, [x], expected(op, x, [0, 1, 2], False), {"keepdims": 0}, opset=1)
    check_op(op, [x, ints(1)], expected(op, x, [1], False), {"keepdims": 0})
    check_op(op, [x], expected(op, x, [0, 1, 2]))


@pytest.mark.parametrize("op", FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pairs_of_special_values(op, dtype):
    x = np.stack(np.meshgrid(extremes(dtype), extremes(dtype)))
    check_op(op, [x, ints(0)], expected(op, x, [0]))
    check_op(op, [x.T.copy(), ints(2)], expected(op, x.T, [2]))


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax"])
def test_extreme_integers_are_exact(op):
    for dtype in types_of(op):
        if not is_float(dtype):
            x = np.stack(np.meshgrid(extremes(dtype), extremes(dtype)))
            check_op(op, [x, ints(0)], expected(op, x, [0]))


@pytest.mark.parametrize("axes", [[0], [1], [2], [0, 2], [1, 2], [0, 1, 2]])
@pytest.mark.parametrize("op", ["ReduceMean", "ReduceMax", "ReduceLogSumExp"])
def test_work_that_is_split(op, axes):
    x = sample(7, 19, 1103)
    assert_same(run_op(op, [x, ints(*axes)]), [expected(op, x, axes)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_exponents_do_not_overflow(dtype):
    check_op("ReduceLogSumExp", [np.array([1e4, 1e4], dtype)], np.array([1e4 + np.log(2)], dtype))


@pytest.mark.parametrize("dtype", types_of("ReduceMean"))
def test_the_mean_of_nothing_is_zero(dtype):
    check_op("ReduceMean", [sample(0, 3, dtype=dtype), ints(0)], np.zeros((1, 3), dtype))


def test_axis_out_of_range():
    check_op_fails("ReduceSum", [sample(2), ints(-2)], "axis")
