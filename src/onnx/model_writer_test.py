import numpy as np
import onnx
import pytest
from modeltext import FALSE, TRUE, floats, function, op_types, optimized, parse
from opcheck import LEVELS, assert_same, load, run_ort

import sard

X = floats(1, -2)
TWICE = function("Twice (X) => (Y) { [same] T = Abs(X) Y = Add(T, T) }")
CHOICE = """Choose (C, X) => (Y) {
    Y = If(C) <then_branch = t () => (X) {}, else_branch = e () => (Z) { Z = Mul(X, X) }>
}"""
MODELS = {
    "names that inlining repeats": "{ a = local.Twice(x) y = local.Twice(a) z = Neg(a) }" + TWICE,
    "outputs that become one value": "{ y = Identity(x) z = Identity(x) }",
    "constant output": "<float[2] w = {1, 2}> { y = Neg(w) z = Identity(y) }",
    "subgraphs": """<int64 n = {3}> {
        z = local.Choose(c, x)
        y = Loop(n, "", x) <body = b (i, go, s) => (go, t) { t = Add(s, z) }>
    }"""
    + function(CHOICE),
    "two opsets": "{ a = Neg(x) b = Abs(a) y = local.Choose(c, a) z = Sub(a, b) }"
    + function(CHOICE, opset=22),
}


@pytest.mark.parametrize("name", MODELS)
def test_other_tools_accept_what_is_written(name):
    model = parse(f"g (bool c, float[2] x) => (float[2] y, float[2] z) {MODELS[name]}")
    written = optimized(model)
    onnx.checker.check_model(written, full_check=True)
    assert (written.graph.input, written.graph.output) == (model.graph.input, model.graph.output)
    for condition in (TRUE, FALSE):
        feeds = {"c": condition, "x": X}
        assert_same(run_ort(written, feeds), load(model, LEVELS[0]).run(None, feeds))


def test_metadata_and_declarations_are_kept():
    model = parse("""g (float[batch, 2] x, seq(map(string, float[])) maps, optional(int64[3]) o)
        => (float[batch, 2] y) { y = Neg(x) }""")
    model.producer_name, model.doc_string, model.model_version = "maker", "about", 7
    onnx.helper.set_model_props(model, {"labels": "a, b"})
    written = optimized(model)
    assert written.graph.input == model.graph.input
    assert load(written).get_modelmeta() == load(model).get_modelmeta()


def test_follows_the_optimization_level():
    model = parse(
        "g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { n = Neg(w) y = Mul(x, n) }"
    )
    assert op_types(optimized(model, graph_optimization_level=LEVELS[0]).graph) == ["Neg", "Mul"]
    graph = optimized(model).graph
    assert op_types(graph) == ["Mul"]
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(*graph.initializer), [-1, -2])


def test_may_replace_the_file_that_it_came_from(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(parse("g (float[2] x) => (float[2] y) { t = Identity(x) y = Neg(t) }"), path)
    sard.InferenceSession(path, sard.SessionOptions(optimized_model_filepath=path))
    assert op_types(onnx.load(path).graph) == ["Neg"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["gone/model.onnx", "."])
def test_unwritable_path(tmp_path, name):
    content = parse("g (float x) => (float y) { y = Neg(x) }").SerializeToString()
    with pytest.raises(sard.FileError, match="cannot write"):
        sard.InferenceSession(
            content, sard.SessionOptions(optimized_model_filepath=tmp_path / name)
        )
    assert list(tmp_path.iterdir()) == []
