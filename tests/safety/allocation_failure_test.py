"""Each allocation of a load and a run fails in turn: see fail_allocations.cc for what must hold."""

import numpy as np
import onnx
import pytest
from modeltext import function, parse
from opcheck import make_model, node, sample
from programs import run_program
from tablemodels import passengers


def with_defaults(model, **defaults):
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in defaults.items()
    )
    return model


def network():
    nodes = [
        node("Conv", ["x", "filter"], ["features"]),
        node("Relu", ["features"], ["active"]),
        node("Flatten", ["active"], ["flat"]),
        node("Transpose", ["weights"], ["columns"]),
        node("MatMul", ["flat", "columns"], ["scores"]),
        node("Softmax", ["scores"], ["y"]),
    ]
    # Whole numbers add up alike in any order, so what is left unfolded changes no bit.
    x = sample(1, 2, 4, 4).round()
    weights = {"filter": sample(3, 2, 3, 3).round(), "weights": sample(5, 12).round()}
    return with_defaults(make_model(nodes, {"x": x}, ["y"], weights), x=x)


def control_flow():
    graph = """g (int64 iterations = {3}, float[2] x = {1, 2}) => (float[N] y, float[3, 2] steps) {
        empty = SequenceEmpty()
        items, steps = Loop(iterations, "", empty) <body = b (int64 i, bool c, seq(float) s)
                                                       => (bool c, seq(float) t, float[2] z) {
            z = local.twice(x)
            t = SequenceInsert(s, z)
        }>
        y = ConcatFromSequence<axis = 0>(items)
    }"""
    return parse(graph + function("twice (a) => (b) { b = Add(a, a) }"))


def classifier():
    return with_defaults(
        passengers(),
        age=np.float32([[20]]),
        _1st_class=np.int64([[1]]),
        home_dest=np.array([["a place with a name too long to be held inline"]], object),
    )


@pytest.mark.parametrize("make", [network, control_flow, classifier])
def test_every_failure_is_an_error_and_leaks_nothing(make, tmp_path):
    onnx.save(make(), tmp_path / "model.onnx")
    output = run_program("tests/safety/fail_allocations", tmp_path / "model.onnx").stdout
    allocations, absorbed = map(int, output.split())
    assert allocations > 300
    assert absorbed <= 5
