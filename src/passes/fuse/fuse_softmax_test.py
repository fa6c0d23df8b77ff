import numpy as np
import pytest
from mathcheck import tolerance
from opcheck import assert_same, check_model, ints, load, make_model, node, run_reference, sample


def spelled_out(last, feeds, opset=18, axes=([1], [-2]), keepdims=1, reads=None, outputs=("y",)):
    """`reads` gives some of the nodes, named by their outputs, another first input."""

    def reduce(op, source, name, listed):
        if opset < 13:
            return node(op, [source], [name], axes=listed, keepdims=keepdims)
        return node(op, [source, f"{name}_axes"], [name], keepdims=keepdims)

    nodes = [
        reduce("ReduceMax", "x", "peak", axes[0]),
        node("Sub", ["x", "peak"], ["shifted"]),
        node("Exp", ["shifted"], ["e"]),
        reduce("ReduceSum", "e", "total", axes[1]),
        node("Log", ["total"], ["log"]),
        node(last, ["e", "total"] if last == "Div" else ["shifted", "log"], ["y"]),
    ]
    for step in nodes:
        step.input[0] = (reads or {}).get(step.output[0], step.input[0])
    weights = {"peak_axes": ints(*axes[0]), "total_axes": ints(*axes[1])}
    return make_model(nodes, feeds, outputs, weights, opset)


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_only_the_operator_keeps_the_digits_of_a_near_certainty(dtype, opset):
    margin = 10 if dtype is np.float16 else 40
    feeds = {"x": np.array([[[0], [-margin]]], dtype)}
    expected = (feeds["x"].astype(float) - np.log1p(np.exp(-margin))).astype(dtype)
    actual = load(spelled_out("Sub", feeds, opset)).run(None, feeds)
    assert_same(actual, [expected], tolerance(dtype)["rtol"], 0)


@pytest.mark.parametrize("last", ["Div", "Sub"])
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"opset": 11},
        {"outputs": ["y", "e", "peak"]},
        {"axes": ([0], [1])},
        {"axes": ([1, 2], [1, 2])},
        {"axes": ([], [])},
        {"keepdims": 0},
        {"reads": {"peak": "other"}},
        {"reads": {"e": "x"}},
        {"reads": {"total": "x"}},
        {"reads": {"y": "x"}},
    ],
    ids=str,
)
def test_matches_and_near_misses(last, change):
    feeds = {"x": sample(3, 3, 3) + 3, "other": sample(3, 3, 3, seed=1)}
    check_model(spelled_out(last, feeds, **change), feeds, run_reference)
