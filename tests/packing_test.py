"""Weights are packed at load, even where no shape rule has been able to accept them."""

import numpy as np
import pytest
from fusioncheck import Builder
from modeltext import FALSE, TRUE, check_run_fails
from onnx import helper, numpy_helper
from opcheck import LEVELS, check_model, check_op, load, make_model, node, sample

import sard

MATRIX, IMAGE = sample(2, 3), sample(1, 2, 4, 4)

WRONG_NODES = [
    ("Gemm", MATRIX, (), {}, "B"),
    ("Gemm", MATRIX, (3,), {}, "B"),
    ("Gemm", MATRIX, (9000, 9000, 0), {}, "B"),
    ("MatMul", MATRIX, (4, 2), {}, "columns"),
    ("Conv", IMAGE, (2, 2), {}, "W"),
    ("Conv", IMAGE, (2, 2, 1), {}, "W|perm"),
    ("Conv", IMAGE, (3, 1, 1, 1), {"group": 2}, "groups"),
    ("Conv", IMAGE, (2, 2, 1, 1), {"strides": [1]}, "strides"),
    ("Conv", IMAGE, (2, 2, 1, 1), {"kernel_shape": [3, 3]}, "kernel_shape"),
    ("ConvTranspose", IMAGE, (2, 2), {}, "W"),
    ("ConvTranspose", IMAGE, (2, 2, 1, 1), {"strides": [1]}, "strides"),
]
each_wrong_node = pytest.mark.parametrize(("op", "x", "w", "attributes", "message"), WRONG_NODES)


def branch(only_node, **weights):
    outputs = [helper.make_empty_tensor_value_info(only_node.output[0])]
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    return helper.make_graph([only_node], "branch", [], outputs, initializers)


@each_wrong_node
def test_a_wrong_node_in_a_branch_fails_only_the_runs_that_take_it(op, x, w, attributes, message):
    wrong = branch(node(op, ["x", "w"], ["a"], **attributes), w=np.ones(w, np.float32))
    right = branch(node("Neg", ["x"], ["b"]))
    nodes = [node("If", ["flag"], ["y"], then_branch=wrong, else_branch=right)]
    feeds = {"x": x, "flag": FALSE}
    model = make_model(nodes, feeds, ["y"], static=True)
    check_model(model, feeds, [-x])
    check_run_fails(model, feeds | {"flag": TRUE}, message)


@each_wrong_node
def test_a_wrong_node_on_an_input_of_unknown_rank_fails_the_run(op, x, w, attributes, message):
    nodes = [node(op, ["x", "w"], ["y"], **attributes)]
    model = make_model(nodes, {"x": x}, ["y"], {"w": np.ones(w, np.float32)})
    model.graph.input[0].type.tensor_type.ClearField("shape")
    with pytest.raises(sard.SardError, match=message):
        load(model).run(None, {"x": x})


@pytest.mark.parametrize(
    ("op", "dtype", "result"),
    [
        ("MatMul", np.float32, np.float32),
        ("Gemm", np.float32, np.float32),
        ("MatMulInteger", np.uint8, np.int32),
    ],
)
def test_empty_weights_take_no_time_however_wide(op, dtype, result):
    wide = (0, 2**55)
    check_op(op, [np.zeros((0, 0), dtype), np.zeros(wide, dtype)], np.zeros(wide, result))
    check_op(op, [np.zeros((2, 0), dtype), np.zeros((0, 3), dtype)], np.zeros((2, 3), result))


def test_large_weights_are_packed_alike_on_any_thread_count():
    g = Builder()
    x = g.input(sample(3, 512))
    for layer in range(12):
        weights = f"w{layer % 5}"  # Each is shared by nodes that different threads may pack.
        g.weights[weights] = sample(512, 512, seed=layer % 5) / 20
        x = g.Tanh(g.MatMul(x, weights))
    model = make_model(g.nodes, g.feeds, [x], g.weights, g.opset, g.static)
    (expected,) = load(model, LEVELS[0], threads=1).run(None, g.feeds)
    (alone,) = load(model, threads=1).run(None, g.feeds)
    np.testing.assert_allclose(alone, expected, atol=1e-4)
    np.testing.assert_equal(load(model, threads=4).run(None, g.feeds), [alone])
