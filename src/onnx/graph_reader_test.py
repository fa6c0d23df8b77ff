import onnx
import pytest
from modeltext import TRUE, check_refused, check_runs, field, floats, parse
from opcheck import load, sample

import sard

X = floats(1, 2)
OVERRIDABLE = (
    "g (float[2] x, float[k] w) => (float[2] y) <float[1] w = {10}> { n = Neg(w) y = Add(x, n) }"
)


def test_initializer_that_is_an_input_can_be_overridden():
    model = parse(OVERRIDABLE)
    session = load(model)
    assert [arg.name for arg in session.get_inputs()] == ["x"]
    assert [arg.name for arg in session.get_overridable_initializers()] == ["w"]
    check_runs(model, ({"x": X}, [X - 10]), ({"x": X, "w": 3 * X}, [-2 * X]))


@pytest.mark.parametrize("declared", ["seq(float[1])", "map(int64, float)"])
def test_a_container_cannot_have_an_initializer(declared):
    model = parse(f"g ({declared} w) => ({declared} y) <float[1] w = {{10}}> {{ y = Identity(w) }}")
    check_refused(model, "input 'w'.*but its initializer is")


def test_before_ir_4_every_initializer_is_an_input_and_constant():
    model = parse(OVERRIDABLE)
    model.ir_version = 3
    assert load(model).get_overridable_initializers() == []
    check_runs(model, ({"x": X}, [X - 10]))


def test_nodes_in_any_order():
    model = parse("g (float[2] x) => (float[2] y) { y = Add(a, b) b = Neg(a) a = Abs(x) }")
    check_runs(model, ({"x": X}, [0 * X]))


def test_declared_shapes_of_results_are_only_hints():
    model = parse("g (float[n, 3] x) => (float[7] y) <int64[1, 1] t> { t = Neg(x) y = Abs(t) }")
    check_runs(model, ({"x": sample(2, 3)}, [abs(sample(2, 3))]))


def test_subgraph_name_hides_an_outer_one():
    model = parse("""g (bool c, float[2] x) => (float[2] y) <float[2] w = {1, 1}> {
        y = If(c) <then_branch = t () => (float[2] a) <float[2] w = {5, 5}> { a = Add(x, w) },
                   else_branch = e () => (float[2] a) { a = Add(x, w) }>
    }""")
    check_runs(model, ({"c": TRUE, "x": X}, [X + 5]), ({"c": TRUE ^ TRUE, "x": X}, [X + 1]))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Neg(z)", "input 'z' is undefined"),
        ("z = Neg(x)", "output 'y' of graph 'g' is undefined"),
        ("y = Neg(x) y = Abs(x)", "'y' is defined twice"),
        ("x = Neg(x)", "'x' is defined twice"),
        ("z = Neg(y) y = Neg(z)", "cycle"),
        (
            "y = If(c) <then_branch = t () => (float y) {}, else_branch = e () => (float x) {}>",
            "cycle",
        ),
        ("y = LeakyRelu<alpha: float = @k>(x)", "outside any function"),
        ("y = LeakyRelu<alpha = 1.0, alpha = 2.0>(x)", "given twice"),
        ("y = LeakyRelu<alpha = 1>(x)", "must be of kind float"),
        ("y = Neg<speed = 1>(x)", "'speed' is unknown"),
    ],
)
def test_invalid_graphs(nodes, message):
    check_refused(parse(f"g (bool c, float x) => (float y) {{ {nodes} }}"), message)


def test_input_needs_a_type():
    model = parse("g (float x) => (float y) { y = Neg(x) }")
    model.graph.input[0].ClearField("type")
    check_refused(model, "input 'x'.*no type")


def nested_ifs(depth):
    """Built from bytes, since protobuf's own parser refuses such depths."""
    model = parse("""g (bool c, float[2] x) => (float[2] y) {
        y = If(c) <else_branch = e () => (float[2] x) {}>
    }""")
    choice = model.graph.node.pop().SerializeToString()
    branch = onnx.AttributeProto(
        name="then_branch", type=onnx.AttributeProto.GRAPH
    ).SerializeToString()
    graph = onnx.GraphProto(output=[model.graph.input[1]]).SerializeToString()
    for level in range(depth):
        rest = model.graph if level == depth - 1 else onnx.GraphProto(output=model.graph.output)
        graph = field(1, choice + field(5, branch + field(6, graph))) + rest.SerializeToString()
    model.ClearField("graph")
    return model.SerializeToString() + field(7, graph)


def test_limit_on_nesting():
    assert sard.InferenceSession(nested_ifs(64)).run(None, {"c": TRUE, "x": X})[0].tolist() == [
        1,
        2,
    ]
    with pytest.raises(sard.Unsupported, match="limit of 64"):
        sard.InferenceSession(nested_ifs(65))
