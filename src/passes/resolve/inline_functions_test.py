import numpy as np
import onnx
import pytest
from modeltext import check_refused, check_runs, floats, function, op_types, optimized, parse
from opcheck import run_reference, sample

import sard

X, BIAS = floats(1, 2, 4), floats(10, 20, 30)
PRESENCE_TEST = function("""LogPlus (X, Bias) => (Y) {
    logs = Log(X)
    given = OptionalHasElement(Bias)
    Y = If(given) <then_branch = t () => (sum) { sum = Add(logs, Bias) },
                   else_branch = e () => (same) { same = Identity(logs) }>
}""")
DEFAULT_VALUE = function("""LogPlus (X, Bias) => (Y) {
    logs = Log(X)
    given = OptionalHasElement(Bias)
    addend = If(given) <
        then_branch = t () => (same) { same = Identity(Bias) },
        else_branch = e () => (cast) { zero = Constant<value_int = 0>() cast = CastLike(zero, X) }>
    Y = Add(logs, addend)
}""")
OPTIONAL_TYPE = function("""LogPlus (X, Bias) => (Y) {
    logs = Log(X)
    given = OptionalHasElement(Bias)
    Y = If(given) <then_branch = t () => (sum) { b = OptionalGetElement(Bias) sum = Add(logs, b) },
                   else_branch = e () => (same) { same = Identity(logs) }>
}""")
FORMS = pytest.mark.parametrize(
    "form", [PRESENCE_TEST, DEFAULT_VALUE, OPTIONAL_TYPE], ids=["test", "default", "optional"]
)
OUTER = function("Outer (A, B) => (C) { C = local.LogPlus(A, B) }")


def calling(call, *functions, inputs="float[n] x"):
    return parse(f"g ({inputs}) => (float[n] y) {{ y = local.{call} }}\n" + "".join(functions))


@FORMS
@pytest.mark.parametrize("call", ["LogPlus(x)", 'LogPlus(x, "")', "Outer(x)", 'Outer(x, "")'])
def test_without_bias_only_the_log_is_left(form, call):
    model = calling(call, form, OUTER)
    check_runs(model, ({"x": X}, [np.log(X)]))
    assert op_types(optimized(model).graph) == ["Log"]


@FORMS
@pytest.mark.parametrize("call", ["LogPlus(x, b)", "Outer(x, b)"])
def test_with_bias_log_and_add_are_left(form, call):
    model = calling(call, form, OUTER, inputs="float[n] x, float[n] b")
    check_runs(model, ({"x": X, "b": BIAS}, [np.log(X) + BIAS]))
    assert op_types(optimized(model).graph) == ["Log", "Add"]


def test_optional_type_is_decided_by_each_run():
    model = calling("Outer(x, b)", OPTIONAL_TYPE, OUTER, inputs="float[n] x, optional(float[n]) b")
    check_runs(
        model,
        ({"x": X, "b": None}, [np.log(X)]),
        ({"x": X, "b": BIAS}, [np.log(X) + BIAS]),
        ({"x": X}, [np.log(X)]),
    )


@pytest.mark.parametrize(
    ("condition", "call", "factor"),
    [
        ("missing = Not(a) both = Not(missing)", "F(x)", 0),
        ("both = And(a, b)", "F(x, x)", 0),
        ("both = And(a, b)", 'F(x, "", x)', 0),
        ("both = And(a, b)", "F(x, x, x)", 2),
        ("no = Not(a) nb = Not(b) either = Or(no, nb) both = Not(either)", "F(x, x)", 0),
        ("copy = Identity(a) both = Cast<to = 9>(copy)", "F(x)", 0),
    ],
)
def test_presence_tests_can_be_combined(condition, call, factor):
    body = function(f"""F (X, A, B) => (Y) {{
        a = OptionalHasElement(A)
        b = OptionalHasElement(B)
        {condition}
        Y = If(both) <then_branch = t () => (s) {{ s = Add(A, B) }},
                      else_branch = e () => (z) {{ z = Sub(X, X) }}>
    }}""")
    check_runs(calling(call, body), ({"x": X}, [factor * X]))


def test_presence_test_inside_a_loop_body():
    body = function("""F (X, Bias) => (Y) {
        n = Constant<value_int = 2>()
        Y = Loop(n, "", X) <body = b (i, go, s) => (go, t) { t = local.LogPlus(s, Bias) }>
    }""")
    check_runs(calling("F(x)", body, PRESENCE_TEST), ({"x": BIAS}, [np.log(np.log(BIAS))]))


def test_absent_input_stays_absent_in_an_optional_slot():
    body = function("F (X, Low, High) => (Y) { Y = Clip(X, Low, High) }")
    for call, want in (("F(x)", X), ('F(x, "", k)', [1, 2, 2]), ("F(x, k)", [2, 2, 4])):
        feeds = {"x": X, "k": np.array(2, np.float32)}
        check_runs(calling(call, body, inputs="float[n] x, float k"), (feeds, [floats(*want)]))


@pytest.mark.parametrize(
    "body",
    [
        "Y = Add(X, Bias)",
        "Y = Sum(X, Bias)",
        "c = IsNaN(X) Y = If(c) <then_branch = t () => (X) {}, else_branch = e () => (Bias) {}>",
    ],
)
@pytest.mark.parametrize("call", ["LogPlus(x)", "Outer(x)"])
def test_absent_input_in_a_required_slot(body, call):
    model = calling(call, function(f"LogPlus (X, Bias) => (Y) {{ {body} }}"), OUTER)
    check_refused(model, "input 'Bias' of function 'LogPlus' is absent")


@pytest.mark.parametrize(
    ("call", "slope"),
    [("Inner(x)", 0.5), ("Inner<k = 2.0>(x)", 2), ("Wrap(x)", 0.5), ("Wrap<w = 3.0>(x)", 3)],
)
def test_attribute_references_and_defaults(call, slope):
    inner = function("Inner <k: float = 0.5> (X) => (Y) { Y = LeakyRelu<alpha: float = @k>(X) }")
    wrap = function("Wrap <w> (X) => (Y) { Y = local.Inner<k: float = @w>(X) }")
    check_runs(calling(call, inner, wrap), ({"x": -X}, [-X * slope]))


def test_unset_attribute_takes_the_operators_default():
    body = function("F <k> (X) => (Y) { Y = LeakyRelu<alpha: float = @k>(X) }")
    check_runs(calling("F(x)", body), ({"x": -X}, [-X * np.float32(0.01)]))


def test_graph_attribute_sees_the_callers_values():
    body = function("""Twice <step> (X) => (Y) {
        n = Constant<value_int = 2>()
        x = Neg(X)
        Y = Loop(n, "", x) <body: graph = @step>
    }""")
    model = calling("Twice<step = b (i, go, s) => (go, t) { t = Mul(s, x) }>(x)", body)
    check_runs(model, ({"x": X}, [-(X**3)]))


def test_graph_as_a_default():
    body = function("""Twice <step: graph = b (i, go, s) => (go, t) { t = Add(s, s) }>
        (X) => (Y) {
        n = Constant<value_int = 2>()
        Y = Loop(n, "", X) <body: graph = @step>
    }""")
    check_runs(calling("Twice(x)", body), ({"x": X}, [4 * X]))


def test_overloads():
    functions = (
        function("F (X) => (Y) { Y = Neg(X) }"),
        function("F (X) => (Y) { N = local.F(X) Y = Add(N, N) }", overload="twice"),
    )
    check_runs(calling("F:twice(x)", *functions), ({"x": X}, [-2 * X]))
    check_refused(calling("F:thrice(x)", *functions), "no overload 'thrice'")


def test_function_has_its_own_opset():
    model = parse(
        "g (float[2, 3, 2] x) => (float[] old, float[] new) { old = local.F(x) new = Softmax(x) }"
        + function("F (X) => (Y) { Y = Softmax(X) }", opset=11)
    )
    powers = np.exp(sample(2, 3, 2))
    want = [powers / powers.sum(axes, keepdims=True) for axes in ((1, 2), 2)]
    check_runs(model, ({"x": sample(2, 3, 2)}, want))


def test_one_function_serves_several_types_and_any_of_its_outputs():
    model = parse(
        """g (float[2] x, int64[2] i) => (float[2] a, int64[2] b, int64[2] c) {
        a = local.F(x)
        b, c = local.F(i)
    }"""
        + function("F (X) => (Y, Z) { Y = Neg(X) Z = Add(Y, Y) }")
    )
    check_runs(model, ({"x": X[:2], "i": np.array([3, 4])}, run_reference))


def test_calls_with_too_much():
    body = function("F (X) => (Y) { Y = Neg(X) }")
    check_refused(calling("F(x, x)", body), "function 'F' takes at most 1")
    model = calling("F(x)", body)
    model.graph.node[0].output.append("more")
    check_refused(model, "2 outputs, but its body gives 1")
    check_refused(calling("F(x)", body, body), "defined twice")


def test_error_names_the_call():
    model = calling("F(x)", function("F (X) => (Y) { [inner] Y = Not(X) }"))
    model.graph.node[0].name = "first"
    check_refused(model, "'first/inner'")


def test_recursion_is_refused_by_name():
    ping = function("Ping (X) => (Y) { Y = local.Pong(X) }")
    pong = function("""Pong (X) => (Y) {
        c = IsNaN(X)
        Y = If(c) <then_branch = t () => (X) {}, else_branch = e () => (Z) { Z = local.Ping(X) }>
    }""")
    check_refused(calling("Ping(x)", ping, pong), "Ping -> Pong -> Ping")


def test_functions_that_are_not_called_are_not_judged():
    unused = function("G (X) => (Y) { Z = local.G(X) Y = other.Missing(Z) }")
    model = calling("F(x)", function("F (X) => (Y) { Y = Neg(X) }"), unused)
    check_runs(model, ({"x": X}, [-X]))


def tower(height, body):
    floors = [
        function(f"F{n + 1} (X) => (Y) {{ {body.format(f'local.F{n}')} }}") for n in range(height)
    ]
    return calling(f"F{height}(x)", function("F0 (X) => (Y) { Y = Neg(X) }"), *floors)


def test_limits():
    check_runs(tower(99, "Y = {}(X)"), ({"x": X}, [-X]))
    check_refused(tower(100, "Y = {}(X)"), "deeper than the limit of 100", sard.Unsupported)
    check_refused(tower(60, "T = {0}(X) Y = {0}(T)"), "limit of 1000000 nodes", sard.Unsupported)
    branching = """c = IsNaN(X)
        Y = If(c) <then_branch = t () => (X) {{}}, else_branch = e () => (Z) {{ Z = {}(X) }}>"""
    check_refused(tower(70, branching), "deeper than the limit of 64", sard.Unsupported)


@pytest.mark.parametrize("what", ["outputs", "attributes"])
def test_what_a_call_handles_counts_without_adding_nodes(what):
    model = tower(17, "T = {0}(X) Y = {0}(T)")
    if what == "outputs":
        model.functions[0].output.extend(["Y"] * 10_000)
    else:
        unread = [onnx.helper.make_attribute(f"{k:01000}", 0) for k in range(100)]
        model.functions[1].node[0].attribute.extend(unread)
    check_refused(model, "limit of 1073741824 bytes", sard.Unsupported)


def test_a_graph_from_the_main_graph_counts_for_each_copy():
    call = "{}<body: graph = @body>"
    using = "c = IsNaN(X) Y = If(c) <then_branch: graph = @body, else_branch: graph = @body>"
    floors = [function(f"F0 <body> (X) => (Y) {{ {using} }}")]
    for n in range(12):
        inner = call.format(f"local.F{n}")
        floors.append(function(f"F{n + 1} <body> (X) => (Y) {{ T = {inner}(X) Y = {inner}(T) }}"))
    name = "y" * 200_000
    passing = f"F12<body = b () => ({name}) {{ {name} = Neg(x) }}>(x)"
    with pytest.raises(sard.Unsupported, match="limit of 1073741824 bytes"):
        sard.InferenceSession(calling(passing, *floors).SerializeToString())


def test_standard_operator_wins_over_a_body_that_is_shipped_for_it():
    model = parse("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    body = onnx.helper.make_node("Missing", ["X"], ["Y"], domain="other")
    model.functions.append(onnx.helper.make_function("", "Neg", ["X"], ["Y"], [body], []))
    check_runs(model, ({"x": X}, [-X]))
