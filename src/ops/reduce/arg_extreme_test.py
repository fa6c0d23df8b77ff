import numpy as np
import pytest
from mathcheck import extremes, is_float, random_shape, types_of
from opcheck import assert_same, check_op, check_op_fails, run_op, sample

FUNCTIONS = {"ArgMax": np.argmax, "ArgMin": np.argmin}


def expected(op, x, axis, keepdims=1, select_last_index=0):
    x = x.astype(float) if is_float(x.dtype) else x
    if select_last_index:
        return x.shape[axis] - 1 - expected(op, np.flip(x, axis), axis, keepdims)
    return FUNCTIONS[op](x, axis, keepdims=bool(keepdims))


@pytest.mark.parametrize("op", FUNCTIONS)
def test_ties_among_extreme_values(op):
    generator = np.random.default_rng(5)
    for dtype in types_of(op) * 10:
        shape = list(random_shape(generator, 3))
        axis = int(generator.integers(len(shape) + 1))
        shape.insert(axis, int(generator.choice([1, 2, 5, 37])))
        x = generator.choice(extremes(dtype)[: generator.integers(2, 13)], shape)
        attributes = {
            "axis": axis - x.ndim * int(generator.integers(2)),
            "keepdims": int(generator.integers(2)),
            "select_last_index": int(generator.integers(2)),
        }
        assert_same(run_op(op, [x], attributes), [expected(op, x, **attributes)])


@pytest.mark.parametrize("op", FUNCTIONS)
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("last", [0, 1])
def test_work_that_is_split(op, axis, last):
    x = np.round(sample(5, 21, 1003) * 50)
    attributes = {"axis": axis, "select_last_index": last}
    assert_same(run_op(op, [x], attributes), [expected(op, x, **attributes)])


def test_defaults_of_opset_1():
    x = sample(3, 4)
    check_op("ArgMax", [x], x.argmax(0, keepdims=True), opset=1)


def test_an_empty_axis_has_no_extreme():
    check_op_fails("ArgMax", [sample(0, 3)], "no elements")
