import numpy as np
import pytest
from mlcheck import (
    FEATURE_TYPES,
    ML,
    check_ml,
    check_ml_fails,
    floats,
    strings,
)
from onnx import numpy_helper
from opcheck import (
    assert_same,
    ints,
    load,
    node_model,
    sample,
)


def stumps(prefix, weights, modes=("BRANCH_LEQ",), targets=None, threshold=1.0):
    """One tree per mode, on feature 0. `weights` has each tree's true leaf, then its false one."""
    trees = range(len(modes))
    return {
        "nodes_treeids": np.repeat(trees, 3),
        "nodes_nodeids": [0, 1, 2] * len(modes),
        "nodes_modes": [name for mode in modes for name in (mode, "LEAF", "LEAF")],
        "nodes_featureids": [0, 0, 0] * len(modes),
        "nodes_values": [threshold, 0.0, 0.0] * len(modes),
        "nodes_truenodeids": [1, 0, 0] * len(modes),
        "nodes_falsenodeids": [2, 0, 0] * len(modes),
        f"{prefix}_treeids": np.repeat(trees, 2),
        f"{prefix}_nodeids": [1, 2] * len(modes),
        f"{prefix}_ids": targets or [0] * len(weights),
        f"{prefix}_weights": floats(weights),
    }


def column(*values, dtype=np.float32):
    return np.array(values, dtype).reshape(-1, 1)


@pytest.mark.parametrize("dtype", FEATURE_TYPES)
@pytest.mark.parametrize("repeats", [1, 100])
def test_every_mode(dtype, repeats):
    modes = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
    trees = stumps("target", [w for bit in range(6) for w in (1 << bit, 0)], modes)
    expected = column(*[0b100011, 0b010101, 0b101100] * repeats)
    check_ml("TreeEnsembleRegressor", [column(*[0, 1, 2] * repeats, dtype=dtype)], expected, trees)


@pytest.mark.parametrize(
    ("aggregate", "expected"), [("SUM", 13), ("AVERAGE", 11.5), ("MIN", 10), ("MAX", 13)]
)
def test_aggregates_count_votes_of_zero(aggregate, expected):
    trees = stumps("target", [3, 9, 0, 9], ["BRANCH_LEQ"] * 2)
    trees |= {"aggregate_function": aggregate, "n_targets": 2, "base_values": [10.0, 20.0]}
    check_ml("TreeEnsembleRegressor", [column(0)], floats([[expected, 20]]), trees)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_double_thresholds_are_compared_exactly(dtype):
    trees = stumps("target", [1, 2])
    del trees["nodes_values"]
    trees["nodes_values_as_tensor"] = numpy_helper.from_array(np.array([0.1, 0, 0]))
    x = column(0.1, np.nextafter(dtype(0.1), dtype(0)), np.nextafter(0.1, 1), dtype=dtype)
    expected = floats(np.where(x.astype(np.float64) <= 0.1, 1, 2))
    check_ml("TreeEnsembleRegressor", [x], expected, trees)


def test_nodes_in_any_order_with_any_ids():
    trees = {
        "nodes_treeids": [9, -4, 9, 9],
        "nodes_nodeids": [70, 0, 5, 30],
        "nodes_modes": ["LEAF", "LEAF", "LEAF", "BRANCH_GT"],
        "nodes_featureids": [0, 0, 0, 1],
        "nodes_values": [0.0] * 4,
        "nodes_truenodeids": [0, 0, 0, 70],
        "nodes_falsenodeids": [0, 0, 0, 5],
        "target_treeids": [9, -4, 9, 9],
        "target_nodeids": [5, 0, 70, 5],
        "target_ids": [0] * 4,
        "target_weights": [1.0, 100.0, 20.0, 2.0],
    }
    check_ml("TreeEnsembleRegressor", [floats([[0, 1], [1, 0]])], column(120, 103), trees)


@pytest.mark.parametrize("voted", [0, 1])
@pytest.mark.parametrize(
    ("weights", "extra", "labels", "scores"),
    [
        ([0.25, 0.75], {}, "ny", [[0.75, 0.25], [0.25, 0.75]]),
        ([0, 0.5], {}, "nn", [[1, 0], [0.5, 0.5]]),
        ([-1, 0.25], {}, "ny", [[1, -1], [-0.25, 0.25]]),
        ([0, 0.25], {"post_transform": "LOGISTIC"}, "ny", [[0.5, 0.5], [0.437823, 0.562177]]),
        ([0, 3], {"base_values": [-1.0]}, "ny", [[1, -1], [-2, 2]]),
    ],
)
def test_two_classes_with_one_score(voted, weights, extra, labels, scores):
    trees = stumps("class", weights, targets=[voted] * 2) | {"classlabels_strings": ["n", "y"]}
    expected = [strings([*labels]), floats(scores)]
    check_ml("TreeEnsembleClassifier", [column(0, 2)], expected, trees | extra)


def test_an_even_split_of_a_forest_goes_to_the_first_class():
    trees = stumps("class", [0.1, 0] * 5, ["BRANCH_LEQ"] * 5) | {"classlabels_int64s": [0, 1]}
    check_ml("TreeEnsembleClassifier", [column(0)], [ints(0), floats([[0.5, 0.5]])], trees)


def test_many_classes():
    trees = stumps("class", [2, 3], targets=[2, 0])
    trees |= {"classlabels_int64s": [7, 8, 9], "base_values": [0.0, 1.0, 0.0]}
    expected = [ints(9, 7), floats([[0, 1, 2], [3, 1, 0]])]
    check_ml("TreeEnsembleClassifier", [column(0, 2)], expected, trees)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "form a loop"),
        ({"nodes_truenodeids": [3, 0, 0]}, "tree 0 has no node 3"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes of id 1"),
        ({"nodes_featureids": [1, 0, 0]}, "1 features, but the trees read 2"),
        ({"nodes_featureids": [-1, 0, 0]}, "feature id is -1"),
        ({"nodes_values": [1.0]}, "nodes_values has 1 entries"),
        ({"nodes_modes": ["MAYBE", "LEAF", "LEAF"]}, "'MAYBE' is not a node mode"),
        ({"target_treeids": [0, 1]}, "no tree 1"),
        ({"target_ids": [0, 1], "n_targets": 1}, "target_ids is 1"),
        ({"n_targets": 0}, "cannot have 0 targets"),
        ({"base_values": [1.0, 2.0]}, "base_values has 2"),
    ],
)
def test_refusals(change, message):
    check_ml_fails("TreeEnsembleRegressor", [column(0)], message, stumps("target", [1, 2]) | change)


def indexed_trees(dtype):
    """x in {1, 2.5} ? 10 : (x in {7} or NaN ? 20 : 30), where 30 goes to the second target."""
    tensors = {
        "nodes_splits": np.zeros(2, dtype),
        "nodes_modes": np.array([6, 6], np.uint8),
        "membership_values": np.array([1, 2.5, np.nan, 7, np.nan], dtype),
        "leaf_weights": np.array([10, 20, 30], dtype),
    }
    return {name: numpy_helper.from_array(array) for name, array in tensors.items()} | {
        "n_targets": 2,
        "tree_roots": [0],
        "nodes_featureids": [0, 0],
        "nodes_missing_value_tracks_true": [0, 1],
        "nodes_truenodeids": [0, 1],
        "nodes_trueleafs": [1, 1],
        "nodes_falsenodeids": [1, 2],
        "nodes_falseleafs": [0, 1],
        "leaf_targetids": [0, 0, 1],
    }


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_version_5_tests_sets(dtype):
    x = column(2.5, 7, np.nan, 2, dtype=dtype)
    expected = np.array([[10, 0], [20, 0], [20, 0], [0, 30]], dtype)
    check_ml("TreeEnsemble", [x], expected, indexed_trees(dtype), opset=5)


@pytest.mark.parametrize(
    ("transform", "expected"),
    [(1, 1 / (1 + np.exp([-10, 10]))), (2, 1 / (1 + np.exp([-10, 0]))), (3, [1.0, 0.0])],
)
def test_version_5_transforms_in_double(transform, expected):
    trees = indexed_trees(np.float64) | {"post_transform": transform}
    x = column(1, dtype=np.float64)
    check_ml("TreeEnsemble", [x], np.array([expected]), trees, opset=5, rtol=1e-14, atol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tree_roots": [2]}, "node's position is 2"),
        ({"nodes_falsenodeids": [1, 3]}, "leaf's position is 3"),
        ({"nodes_falsenodeids": [0, 2]}, "form a loop"),
        ({"leaf_targetids": [0, 0, 2]}, "leaf_targetids is 2"),
        ({"membership_values": numpy_helper.from_array(floats([1, np.nan]))}, "fewer sets"),
        ({"aggregate_function": 4}, "aggregate_function is 4"),
    ],
)
def test_version_5_refusals(change, message):
    check_ml_fails(
        "TreeEnsemble", [column(0)], message, indexed_trees(np.float32) | change, opset=5
    )


def test_threads_and_batches_keep_the_bits():
    trees = stumps("target", sample(80), ["BRANCH_LEQ"] * 40)
    trees["nodes_values"] = sample(120)
    model, feeds = node_model("TreeEnsembleRegressor", [sample(1000, 1)], trees, 1, 3, ML)
    alone = load(model, threads=1)
    rows = [alone.run(None, {"in0": row[None]})[0] for row in feeds["in0"]]
    assert_same(load(model, threads=3).run(None, feeds), [np.concatenate(rows)], rtol=0, atol=0)
