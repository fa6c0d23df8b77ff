import numpy as np
import pytest
from mathcheck import random_shape, shape_within
from opcheck import LEVELS, assert_same, check_model, load, make_model, node, run_reference, sample

import sard

BINARY = ["Add", "Sub", "Mul", "Div", "Max", "Min", "Sum"]
UNARY = [
    *("Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "Log", "Mish", "Neg", "Reciprocal", "Round"),
    *("Sin", "Softplus", "Sqrt", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "Gelu"),
    *("HardSwish", "Swish", "Elu", "Identity"),
]
WEIGHTS = {name: np.array(value, np.float32) for name, value in {"two": 2, "half": 0.5}.items()}


def random_nodes(generator, names, count):
    names, nodes = list(names), []
    for index in range(count):
        recent, other = generator.choice(names[-2:]), generator.choice(names)
        op, inputs = [
            (generator.choice(BINARY), [recent, other]),
            (generator.choice(BINARY), [other, recent]),
            (generator.choice(UNARY), [recent]),
            ("Pow", [recent, generator.choice(["two", "half", other])]),
            ("Clip", [recent, generator.choice(["", "half"]), "two"]),
        ][generator.choice(5, p=[0.3, 0.3, 0.3, 0.05, 0.05])]
        names.append(f"v{index}")
        nodes.append(node(op, inputs, names[-1:]))
    return nodes


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("large", [None, (3, 41, 37), (5, 3001, 3), (2, 35001), (70, 8, 70)])
def test_random_graphs_keep_their_bits(large, static):
    generator = np.random.default_rng(11)
    for _ in range(25):
        shape = large or random_shape(generator)
        shapes = [shape_within(generator, shape) for _ in range(3)] + [shape]
        feeds = {
            f"x{i}": sample(*shapes[n], seed=i) for i, n in enumerate(generator.permutation(4))
        }
        nodes = random_nodes(generator, feeds, generator.choice([2, 5, 9, 40]))
        outputs = {nodes[-1].output[0], nodes[generator.integers(len(nodes))].output[0]}
        model = make_model(nodes, feeds, sorted(outputs), WEIGHTS, static=static)
        expected = load(model, LEVELS[0], threads=1).run(None, feeds)
        assert_same(load(model, threads=2).run(None, feeds), expected, 0, 0)


def test_one_session_takes_any_broadcast_in_place():
    nodes = [
        node("Softsign", ["x"], ["a"]),
        node("Tanh", ["y"], ["b"]),
        node("Mul", ["a", "b"], ["c"]),
        node("Sub", ["c", "a"], ["d"]),
        node("Softsign", ["d"], ["z"]),
    ]
    model = make_model(nodes, {"x": sample(1, 1), "y": sample(1, 1)}, ["z"])
    session = load(model)
    shapes = [(90, 70), (1, 70), (90, 1), (1, 1)]
    for x, y in [(x, y) for x in shapes for y in shapes] + [((0, 70), (1, 70))]:
        feeds = {"x": sample(*x), "y": sample(*y, seed=1)}
        assert_same(session.run(None, feeds), run_reference(model, feeds))


@pytest.mark.parametrize(
    ("outputs", "culprit"), [(["z"], "ElementwiseChain"), (["z", "a"], r"\(Add\)")]
)
def test_only_unseen_values_are_fused_away(outputs, culprit):
    feeds = {"x": sample(2), "y": sample(3)}
    nodes = [node("Exp", ["x"], ["a"]), node("Add", ["a", "y"], ["z"], name="sum")]
    with pytest.raises(sard.SardError, match=f"'sum'.*{culprit}"):
        load(make_model(nodes, feeds, outputs)).run(None, feeds)


X, ROW = sample(3, 3), sample(3, seed=1)


@pytest.mark.parametrize(
    ("middle", "operand", "opset", "expected"),
    [
        (node("Add", ["a", "w"], ["b"], broadcast=1, axis=0), ROW, 6, np.abs(X) + ROW[:, None]),
        (node("Pow", ["a", "w"], ["b"]), np.float32([[[2]]]), 15, X[None] ** 2),
        (node("Pow", ["a", "w"], ["b"]), np.float32([2, 3, 2]), 15, np.abs(X) ** [2, 3, 2]),
        (node("Pow", ["a", "w"], ["b"]), np.array(3), 15, np.abs(X) ** 3),
        (node("Sum", ["a", "w", "a"], ["b"]), ROW, 13, 2 * np.abs(X) + ROW),
        (node("Max", ["a"], ["b"]), ROW, 13, np.abs(X)),
        (node("Clip", ["a"], ["b"], max=1.0), ROW, 6, np.minimum(np.abs(X), 1)),
    ],
    ids=["axis", "higher rank", "exponents", "integer", "three", "one", "attribute"],
)
def test_near_misses(middle, operand, opset, expected):
    nodes = [node("Abs", ["x"], ["a"]), middle, node("Neg", ["b"], ["y"])]
    model = make_model(nodes, {"x": X}, ["y"], {"w": operand}, opset)
    check_model(model, {"x": X}, [-expected.astype(np.float32)])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int32])
def test_fed_bounds_and_other_types(dtype):
    feeds = {"x": sample(50, dtype=dtype), "high": np.array(1, dtype)}
    nodes = [
        node("Mul", ["x", "x"], ["a"]),
        node("Clip", ["a", "", "high"], ["b"]),
        node("Sub", ["b", "x"], ["y"]),
    ]
    x = feeds["x"].astype(np.float32 if dtype is np.float16 else dtype)
    expected = (np.minimum(x * x, 1) - x).astype(dtype)
    check_model(make_model(nodes, feeds, ["y"]), feeds, [expected], 0, 0)
