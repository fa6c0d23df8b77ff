import numpy as np
import pytest
from mathcheck import types_of
from opcheck import check_model, check_op, check_op_fails, make_model, node, sample


def scalars(dtype, *values):
    return [np.array(value, dtype) for value in values]


@pytest.mark.parametrize("dtype", types_of("Range"), ids=str)
@pytest.mark.parametrize("bounds", [(1, 8, 3), (0, 4, 1), (5, -2, -2), (3, 3, 1), (0, -4, 1)])
def test_every_type(dtype, bounds):
    check_op("Range", scalars(dtype, *bounds), np.arange(*bounds).astype(dtype))


@pytest.mark.parametrize(
    ("dtype", "bounds"),
    [
        (np.int64, (-(2**63), 2**63 - 1, 2**62)),
        (np.int64, (2**63 - 1, -(2**63), -(2**63))),
        (np.int16, (-32768, 32767, 1)),
    ],
)
def test_the_whole_range_of_a_type(dtype, bounds):
    check_op("Range", scalars(dtype, *bounds), np.array(range(*bounds), dtype))


@pytest.mark.parametrize("bounds", [(0, 0.3, 0.1), (0, 1, 0.1), (0, 0.6, 0.2), (1, 1.3, 0.1)])
def test_floats_are_counted_by_the_formula_in_their_own_type(bounds):
    start, limit, delta = scalars(np.float32, *bounds)
    count = int(np.ceil((limit - start) / delta))
    check_op("Range", [start, limit, delta], start + np.arange(count, dtype=np.float32) * delta)


def test_positions_of_an_axis():
    nodes = [
        node("Size", ["x"], ["n"]),
        node("Range", ["zero", "n", "one"], ["y"]),
    ]
    feeds = {"x": sample(7)}
    weights = {"zero": np.array(0), "one": np.array(1)}
    check_model(make_model(nodes, feeds, ["y"], weights), feeds, [np.arange(7)])


def test_refusals():
    check_op_fails("Range", scalars(np.int32, 0, 1, 0), "delta must not be 0")
    check_op_fails("Range", scalars(np.float32, 0, np.inf, 1), "no usable length")
    check_op_fails("Range", scalars(np.float32, 0, np.nan, 1), "no usable length")
    check_op_fails("Range", scalars(np.int64, -(2**63), 2**63 - 1, 1), "too long")
    check_op_fails("Range", [sample(0), sample(), sample()], "one element")
