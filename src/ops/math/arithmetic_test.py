import numpy as np
import pytest
from mathcheck import check_binary, random_shape, shape_within
from opcheck import (
    assert_same,
    check_model,
    check_op,
    check_op_fails,
    make_model,
    node,
    run_op,
    sample,
)


def divide(a, b):
    if a.dtype.kind == "f":
        return a / b
    return (a - np.fmod(a, b)) // b


@pytest.mark.parametrize(
    ("op", "function"), [("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply)]
)
def test_integers_wrap_around(op, function):
    check_binary(op, function)


def test_integer_division_drops_the_fraction():
    check_binary("Div", divide, divides=True)


def test_integer_division_by_zero_is_an_error():
    check_op_fails("Div", [np.int32([1, 2]), np.int32([1, 0])], "divided by zero")


def test_shapes_must_broadcast():
    check_op_fails("Add", [sample(2, 3), sample(2)], "broadcast")


@pytest.mark.parametrize("axis", [0, 1, 2, -3])
def test_old_opsets_broadcast_at_an_axis(axis):
    a = sample(2, 3, 4, 5)
    b = sample(*a.shape[axis:][:2])
    lined_up = b.reshape(b.shape + (1,) * (2 - axis % 4))
    check_op("Sub", [a, b], a - lined_up, {"broadcast": 1, "axis": axis}, opset=6)


def test_old_opsets_refuse_an_operand_that_does_not_fit():
    attributes = {"broadcast": 1, "axis": 1}
    check_op_fails("Add", [sample(2, 3), sample(3, 1)], "does not fit", attributes, opset=6)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_random_broadcasts(dtype):
    generator = np.random.default_rng(1)
    for _ in range(150):
        shape = random_shape(generator, 6)
        a, b = (sample(*shape_within(generator, shape), dtype=dtype, seed=s) for s in (0, 1))
        assert_same(run_op("Sub", [a, b]), [a - b], 0, 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((70001,), ()),
        ((3, 20011, 3), (3,)),
        ((5, 1, 7), (5, 3001, 7)),
        ((3, 50001), (3, 1)),
        ((41, 1, 33), (57, 1)),
        ((3001, 24), (24,)),
    ],
)
def test_work_that_is_split_and_done_in_place(left, right, dtype):
    feeds = {"a": sample(*left, dtype=dtype), "b": sample(*right, dtype=dtype, seed=1)}
    nodes = [
        node("Sub", ["a", "b"], ["c"]),
        node("Sub", ["b", "c"], ["d"]),
        node("Mul", ["d", "d"], ["e"]),
        node("Sub", ["e", "a"], ["y"]),
    ]
    d = feeds["b"] - (feeds["a"] - feeds["b"])
    check_model(make_model(nodes, feeds, ["y"]), feeds, [d * d - feeds["a"]], 0, 0)
