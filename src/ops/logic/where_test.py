import numpy as np
import pytest
from mathcheck import random_shape, shape_within, types_of
from opcheck import assert_same, check_model, make_model, node, run_op, sample


def values(shape, dtype, seed):
    numbers = sample(*shape, dtype=np.int32, seed=seed)
    return numbers.astype(str).astype(object) if dtype.kind == "O" else numbers.astype(dtype)


@pytest.mark.parametrize("dtype", types_of("Where"), ids=str)
def test_random_broadcasts(dtype):
    generator = np.random.default_rng(dtype.num)
    for _ in range(25):
        shape = random_shape(generator)
        condition = sample(*shape_within(generator, shape), dtype=bool)
        x, y = (values(shape_within(generator, shape), dtype, seed) for seed in (1, 2))
        assert_same(run_op("Where", [condition, x, y]), [np.where(condition, x, y)], 0, 0)


@pytest.mark.parametrize("mask", [(3,), (20011, 1), (20011, 3), ()])
def test_large_masks_in_place(mask):
    feeds = {"c": sample(*mask, dtype=bool), "x": sample(20011, 3), "low": np.float32(-np.inf)}
    nodes = [
        node("Neg", ["x"], ["n"]),
        node("Where", ["c", "n", "low"], ["w"]),
        node("Neg", ["w"], ["y"]),
    ]
    expected = np.where(feeds["c"], feeds["x"], np.float32(np.inf))
    feeds["low"] = np.asarray(feeds["low"])
    check_model(make_model(nodes, feeds, ["y"]), feeds, [expected])
