import numpy as np
import pytest
from modeltext import check_refused, check_runs, floats, function, parse
from opcheck import LEVELS, assert_same, ints, load, make_model, node, sample

import sard

TRAINING = "ai.onnx.preview.training"


def differences(session, feeds, name):
    """The gradient of output 0 by central differences."""
    slopes = np.zeros_like(feeds[name])
    for index in np.ndindex(slopes.shape):
        step = np.zeros_like(slopes)
        step[index] = 1e-5
        ahead, behind = (
            session.run(None, feeds | {name: feeds[name] + s})[0] for s in (step, -step)
        )
        slopes[index] = (ahead - behind) / 2e-5
    return slopes


def check_rule(op, inputs, attributes, opset):
    """An input is a shape, for a variable between 0.25 and 2.25, or else a constant."""
    names = [f"in{index}" for index in range(len(inputs))]
    weights = {n: x for n, x in zip(names, inputs, strict=True) if isinstance(x, np.ndarray)}
    feeds = {
        name: np.asarray(abs(sample(*shape, dtype=np.float64, seed=seed)) + 0.25)
        for seed, (name, shape) in enumerate(zip(names, inputs, strict=True))
        if name not in weights
    }
    if op in ("Abs", "Relu", "LeakyRelu"):
        feeds["in0"] -= 1
    forward = [
        node(op, names, ["result"], **attributes),
        node("Sin", ["result"], ["bent"]),
        node("ReduceSum", ["bent"], ["y"], keepdims=0),
    ]
    session = load(make_model(forward, feeds, ["y"], weights, opset))
    want = [differences(session, feeds, name) for name in feeds]
    slopes = [f"d_{name}" for name in feeds]
    gradient = node("Gradient", list(feeds), slopes, domain=TRAINING, xs=list(feeds), y="y")
    for static, level in ((False, LEVELS[0]), (False, LEVELS[1]), (True, LEVELS[1])):
        model = make_model(
            [*forward, gradient], feeds, slopes, weights, {"": opset, TRAINING: 1}, static
        )
        assert_same(load(model, level).run(None, feeds), want, rtol=1e-4, atol=1e-5)


UNARY = """Abs Ceil Cos Erf Exp Floor Identity LeakyRelu Log LogSoftmax Neg Reciprocal Relu Round
    Sigmoid Sign Sin Softmax Softplus Sqrt Tanh Transpose Flatten GlobalAveragePool ReduceMean"""


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "opset"),
    [
        *((op, [(2, 3, 2)], {}, 18) for op in UNARY.split()),
        *((op, [(2, 1, 3), (4, 1)], {}, 18) for op in ("Add", "Sub", "Mul", "Div", "Pow", "Sum")),
        ("Mul", [(), (2,)], {}, 12),
        ("Pow", [(3,), ints(3)], {}, 18),
        ("Where", [np.array([True, False]), (3, 1), (2,)], {}, 18),
        ("Cast", [(2,)], {"to": 11}, 18),
        ("CastLike", [(2,), (3,)], {}, 18),
        ("Softmax", [(2, 3, 2)], {}, 11),
        ("LogSoftmax", [(2, 3, 2)], {"axis": 1}, 18),
        ("ReduceSum", [(2, 3, 2), ints(-2)], {"keepdims": 0}, 18),
        ("ReduceMean", [(2, 3, 2)], {"keepdims": 0, "axes": [0, 2]}, 11),
        ("Reshape", [(2, 3), ints(3, -1)], {}, 18),
        ("Squeeze", [(2, 1), ints(1)], {}, 18),
        ("Unsqueeze", [(2,), ints(0)], {}, 18),
        ("Expand", [(3, 1), ints(2, 1, 4)], {}, 18),
        ("Transpose", [(2, 3, 4)], {"perm": [1, 2, 0]}, 18),
        ("Concat", [(2, 1), (2, 3), (2, 2)], {"axis": -1}, 18),
        *(("MatMul", shapes, {}, 18) for shapes in ([(2, 1, 2, 3), (2, 3, 2)], [(3,), (3,)])),
        *(("MatMul", shapes, {}, 18) for shapes in ([(2, 2, 3), (3,)], [(3,), (2, 3, 2)])),
        ("Gemm", [(2, 3), (3, 4), (4,)], {"alpha": 0.5, "beta": 2.0}, 18),
        ("Gemm", [(3, 2), (4, 3)], {"transA": 1, "transB": 1}, 18),
        ("Conv", [(2, 2, 5), (3, 2, 2), (3,)], {}, 18),
        (
            "Conv",
            [(1, 2, 6, 5), (2, 2, 2, 3)],
            {"strides": [3, 2], "dilations": [2, 1], "pads": [1, 0, 0, 1]},
            18,
        ),
        ("Conv", [(1, 2, 4), sample(4, 1, 2, dtype=np.float64)], {"group": 2}, 18),
    ],
)
def test_rules_against_differences(op, inputs, attributes, opset):
    check_rule(op, inputs, attributes, opset)


def training(nodes, inputs="float[n] a, float[n] b", functions=""):
    text = nodes.replace("Gradient", f"{TRAINING}.Gradient")
    return parse(f"g ({inputs}) => (float[n] out) {{ {text} }}\n{functions}", **{TRAINING: 1})


A, B = floats(1, 2, -3), floats(4, 0.5, 2)


@pytest.mark.parametrize(
    ("gradient", "want"),
    [
        ('out = Gradient<xs = ["a"], zs = ["b"], y = "y">(a, b)', 2 * A * B + B * B),
        ('"", out = Gradient<xs = ["a", "b"], y = "y">(a, b)', A * A + 2 * A * B),
        ('out = Gradient<xs = ["a"], zs = ["b"], y = "y">(b, a)', 2 * A * B + A * A),
        ('out = Gradient<xs = ["a", "b"], y = "y">(a, a)', 3 * A * A),
        ('out = Gradient<xs = ["s"], zs = ["p"], y = "y">(s, p)', A * B),
        ('out = Gradient<xs = ["s"], y = "p">(s)', 0 * A),
        ('out = Gradient<xs = ["a"], y = "a">(a)', np.ones_like(A)),
        (
            """out = Gradient<xs = ["a"], zs = ["b"], y = "first">(a, b)
            first = Gradient<xs = ["a"], zs = ["b"], y = "y">(a, b)""",
            2 * B,
        ),
    ],
)
def test_what_is_differentiated_and_where(gradient, want):
    model = training(f"s = Add(a, b) p = Mul(a, b) y = Mul(s, p) {gradient}")
    check_runs(model, ({"a": A, "b": B}, [want]))


def test_through_a_function():
    square = function("Square (X) => (Y) { Y = Mul(X, X) }")
    model = training('y = local.Square(a) out = Gradient<xs = ["a"], y = "y">(a)', functions=square)
    check_runs(model, ({"a": A, "b": B}, [2 * A]))


@pytest.mark.parametrize(
    ("nodes", "message", "error"),
    [
        (
            'y = Tan(a) out = Gradient<xs = ["a"], y = "y">(a)',
            "differentiate Tan",
            sard.Unsupported,
        ),
        ('out = Gradient<xs = ["a"], y = "z">(a)', "'z' is no value", sard.InvalidModel),
        ('out = Gradient<xs = ["a"], y = "a">(a, b)', "2 inputs", sard.InvalidModel),
        ('out = Gradient<xs = ["a", "a"], y = "a">(a, b)', "named twice", sard.InvalidModel),
        ('out = Gradient<xs = ["a"], y = "out">(a)', "depends on itself", sard.InvalidModel),
        ('i = Size(a) out = Gradient<xs = ["i"], y = "a">(i)', "of floats", sard.InvalidModel),
    ],
)
def test_refusals(nodes, message, error):
    check_refused(training(nodes), message, error)
