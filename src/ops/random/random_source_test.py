import numpy as np
import pytest
from opcheck import LEVELS, NEWEST_OPSET, load, make_model, node, node_model

HALVES = np.full((2, 20000), 0.5, np.float32)
NODES = {
    "RandomUniform": ([], {"shape": [40000]}),
    "RandomNormal": ([], {"shape": [40000]}),
    "RandomUniformLike": ([HALVES], {}),
    "RandomNormalLike": ([HALVES], {}),
    "Bernoulli": ([HALVES], {}),
    "Multinomial": ([HALVES], {"sample_size": 9}),
    "Dropout": ([HALVES, None, np.array(True)], {}),
}


def three_runs(op, seed, level=LEVELS[-1], threads=1):
    inputs, attributes = NODES[op]
    seed = seed if seed is None or op == "Dropout" else float(seed)
    # With constant inputs, the node invites folding.
    model, _ = node_model(op, inputs, {**attributes, "seed": seed}, 1, NEWEST_OPSET, "", 0)
    session = load(model, level, threads)
    return [session.run(None, {})[0].tobytes() for _ in range(3)]


@pytest.mark.parametrize("op", NODES)
def test_without_a_seed_nothing_repeats(op):
    assert len({*three_runs(op, None), *three_runs(op, None)}) == 6


@pytest.mark.parametrize("op", NODES)
def test_a_seed_gives_each_load_the_same_sequence(op):
    runs = three_runs(op, 0)
    assert three_runs(op, 0, LEVELS[0], threads=2) == runs
    assert len({*runs, *three_runs(op, 1)}) == 6


def test_equal_nodes_are_not_merged():
    nodes = [node("RandomNormal", [], [name], shape=[50]) for name in "ab"]
    model = make_model([*nodes, node("Sub", ["a", "b"], ["y"])], {}, ["y"])
    assert load(model).run(None, {})[0].any()
