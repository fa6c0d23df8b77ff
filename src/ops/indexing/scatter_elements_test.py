import numpy as np
import pytest
from opcheck import check_model, check_op, check_op_fails, ints, make_model, node, sample
from tensors import INT64_MAX, INT64_MIN, numbered, random_axis, random_cases

REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def test_matches_numpy():
    for generator, x in random_cases(30):
        axis = random_axis(generator, x.ndim)
        region = tuple(map(slice, generator.integers(0, np.array(x.shape)) + 1))
        indices = generator.random(x.shape).argsort(axis)[region] - x.shape[axis] * (axis < 0)
        updates = np.flip(x)[region]
        places = list(np.indices(indices.shape))
        places[axis] = indices
        expected = x.copy()
        expected[tuple(places)] = updates
        check_op("ScatterElements", [x, indices, updates], expected, {"axis": axis})


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint64, np.float16, np.float64])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_repeated_indices_are_reduced(dtype, reduction):
    x, updates = sample(4, dtype=dtype), sample(9, dtype=dtype)
    indices = np.int32([0, 1, 1, -3, 0, 2, 0, 1, 1])
    expected = x.copy()
    REDUCTIONS[reduction].at(expected, indices, updates)
    rounding = 4e-3 if dtype is np.float16 else 1e-12  # NumPy rounds after each step.
    attributes = {"reduction": reduction}
    check_op("ScatterElements", [x, indices, updates], expected, attributes, rtol=rounding)


@pytest.mark.parametrize("reduction", ["max", "min"])
def test_nan_wins(reduction):
    inputs = [np.float32([np.nan, 1]), ints(0, 1, 1), np.float32([1, np.nan, 2])]
    check_op("ScatterElements", inputs, np.float32([np.nan] * 2), {"reduction": reduction})


def test_an_integer_mean_rounds_down_and_cannot_overflow():
    inputs = [ints(INT64_MAX, -1, 5), ints(0, 1, 0), ints(INT64_MAX, -2, INT64_MAX)]
    check_op("ScatterElements", inputs, ints(INT64_MAX, -2, 5), {"reduction": "mean"})


def test_the_old_name_and_no_updates():
    check_op("Scatter", [numbered(2), ints(1), np.float32([7])], np.float32([1, 7]), opset=9)
    check_op("ScatterElements", [numbered(2), ints(), numbered(0)], numbered(2))


@pytest.mark.parametrize("computed", ["x", "indices", "updates"])
def test_the_output_may_take_the_memory_of_any_input(computed):
    feeds = {"x": ints(5, 6, 7), "indices": ints(2, 0, 1), "updates": ints(10, 20, 30)}
    inputs = ["copy" if name == computed else name for name in feeds]
    nodes = [
        node("Abs", [computed], ["copy"]),
        node("ScatterElements", inputs, ["sum"], reduction="add"),
        node("Neg", ["sum"], ["y"]),
    ]
    check_model(make_model(nodes, feeds, ["y"]), feeds, [-ints(25, 36, 17)])


def test_wrong_inputs():
    x = numbered(2)
    for index in (2, -3, INT64_MIN):
        check_op_fails("ScatterElements", [x, ints(index), numbered(1)], "out of range")
    check_op_fails("ScatterElements", [x, ints(0), numbered(2)], "shape of indices")
    words = numbered(1, dtype=object)
    check_op_fails("ScatterElements", [words, ints(0), words], "not defined", {"reduction": "mul"})
