"""Halves are floats between nodes. The square of 300 is past float16's largest number."""

import ml_dtypes
import numpy as np
import pytest
from fusioncheck import Builder
from modeltext import FALSE, TRUE, check_runs, parse
from onnx import TensorProto
from opcheck import LEVELS, assert_same, ints, load, make_model, sample

import sard

X = np.float16([[300, -400], [2, 0.5]])
HALVES = [np.float16, ml_dtypes.bfloat16]


def check_text(body, expected, opset=21, **feeds):
    flags = "".join(f", bool {name}" for name in feeds)
    model = parse(f"g (float16[2, 2] x{flags}) => (y) {{ {body} }}", opset)
    check_runs(model, ({"x": X, **feeds}, [expected]))


@pytest.mark.parametrize(
    "move",
    [
        "moved = Identity(square)",
        "moved = Dropout(square)",
        "t = Transpose(square) moved = Transpose(t)",
        "f = Flatten<axis=0>(square) s = Shape(square) moved = Reshape(f, s)",
        "i = Constant<value_ints=[0, 1]>() moved = Gather(square, i)",
        "c = Concat<axis=0>(square, x) moved, rest = Split<num_outputs=2>(c)",
        "keep = Equal(x, x) moved = Where(keep, square, x)",
        "moved = Cast<to=10>(square)",
        "moved = CastLike(square, x)",
    ],
)
def test_a_value_keeps_its_range_while_it_is_moved(move):
    check_text(f"square = Mul(x, x) {move} y = Sqrt(moved)", np.abs(X))


@pytest.mark.parametrize("dtype", HALVES)
def test_digits_are_kept_between_nodes(dtype):
    g = Builder()
    small, large = g.input(np.array([0.25], dtype)), g.input(np.array([4096], dtype))
    model = make_model(g.nodes, g.feeds, [g.Sub(g.Add(small, large), large)])
    check_runs(model, (g.feeds, [g.feeds[small]]))


def test_an_output_is_rounded_and_its_other_readers_are_not():
    model = parse("g (float16[2, 2] x) => (square, y) { square = Mul(x, x) y = Sqrt(square) }")
    check_runs(model, ({"x": X}, [np.float16([[np.inf, np.inf], [4, 0.25]]), np.abs(X)]))


def test_the_models_own_cast_rounds():
    body = "w = Cast<to=1>(x) s = Mul(w, w) h = Cast<to=10>(s) y = Sqrt(h)"
    check_text(body, np.float16([[np.inf, np.inf], [2, 0.5]]))


@pytest.mark.parametrize(("to", "dtype"), [(1, np.float32), (11, np.float64)])
def test_a_cast_to_a_wider_float_loses_nothing(to, dtype):
    check_text(f"square = Mul(x, x) y = Cast<to={to}>(square)", X.astype(dtype) ** 2)


def test_a_cast_to_an_integer_sees_the_half():
    """Ten times float16's tenth is 0.9998 in float, and 1 in float16."""
    g = Builder()
    product = g.Mul(g.input(np.float16([10])), np.float16(0.1))
    outputs = [g.Cast(product, to=TensorProto.INT32), g.BitCast(product, to=TensorProto.UINT16)]
    model = make_model(g.nodes, g.feeds, outputs, g.weights)
    for level in LEVELS:
        assert_same(load(model, level).run(None, g.feeds), [np.int32([1]), np.uint16([0x3C00])])


def test_scattered_sums_keep_their_range():
    g = Builder()
    x = g.input(np.float16([40000, 40000]))
    total = g.ScatterElements(x, ints(1, 0), x, reduction="add")
    model = make_model(g.nodes, g.feeds, [g.Mul(total, np.float16(0.5))], g.weights, 18)
    check_runs(model, (g.feeds, [g.feeds[x]]))


@pytest.mark.parametrize("flag", [TRUE, FALSE])
def test_through_the_branches_of_an_if(flag):
    body = """square = Mul(x, x)
        moved, same = If(flag) <
            then_branch = t () => (a, b) { a = Identity(square) b = Identity(x) },
            else_branch = e () => (c, d) { c = Abs(x) d = Identity(x) }>
        root = Sqrt(moved) y = Div(root, same)"""
    wide = X.astype(np.float32)
    check_text(body, np.float16(np.sqrt(wide**2 if flag else abs(wide)) / wide), flag=flag)


def test_through_the_iterations_of_a_loop():
    body = """count = Constant<value_int=3>()
        power, powers = Loop(count, , x) <body = b (int64 i, bool go, float16[2, 2] state)
            => (bool more, float16[2, 2] next, float16[2, 2] seen) {
                more = Identity(go) next = Mul(state, x) seen = Identity(state) }>
        y = Div(power, powers)"""
    with np.errstate(over="ignore"):
        check_text(body, np.float16([X.astype(float) ** power for power in (3, 2, 1)]))


def test_through_a_scan():
    body = """square = Mul(x, x) first = ReduceMin<keepdims=0>(x)
        last, sums = Scan(first, square) <num_scan_inputs=1,
            body = b (float16 state, float16[2] row) => (float16 next, float16[2] out) {
                next = ReduceMax<keepdims=0>(row) out = Add(row, state) }>
        y = Sqrt(sums)"""
    check_text(body, np.float16(np.sqrt([[89600, 159600], [160004, 160000.25]])))


def test_a_sequence_holds_halves():
    body = (
        "third = Reciprocal(x) all = SequenceConstruct(third) y = ConcatFromSequence<axis=0>(all)"
    )
    check_text(body, np.float16(1) / X)


def block(g, dtype):
    """A transformer's block, spelled out as at opset 14."""

    def weights(*shape):
        return (sample(*shape, seed=len(g.weights)) / 8).astype(dtype)

    def number(value):
        return np.array(value, dtype)

    x = g.input(sample(1, 6, 32).astype(dtype))
    centered = g.Sub(x, g.ReduceMean(x, axes=[-1]))
    variance = g.ReduceMean(g.Pow(centered, number(2)), axes=[-1])
    h = g.Mul(g.Div(centered, g.Sqrt(g.Add(variance, number(1e-5)))), weights(32))

    def heads(perm):
        return g.Transpose(g.Reshape(g.MatMul(h, weights(32, 32)), ints(1, 6, 2, 16)), perm=perm)

    scores = g.Mul(g.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), number(0.25))
    mixed = g.MatMul(g.Softmax(scores, axis=-1), heads([0, 2, 1, 3]))
    h = g.Add(x, g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), ints(1, 6, 32)))
    h = g.Add(g.MatMul(h, weights(32, 48)), weights(48))
    h = g.Mul(g.Mul(h, g.Add(g.Erf(g.Div(h, number(2**0.5))), number(1))), number(0.5))
    h = g.MatMul(h, weights(48, 8))
    inner = g.Add(h, g.Mul(g.Pow(h, number(3)), number(0.044715)))
    gate = g.Add(g.Tanh(g.Mul(inner, number((2 / np.pi) ** 0.5))), number(1))
    return g.Mul(g.Mul(h, number(0.5)), gate)


def convolutions(g, dtype):
    x = g.input(sample(1, 4, 9, 9).astype(dtype))
    for shape in [(8, 4, 3, 3), (8, 8, 1, 1)]:
        x = g.Conv(x, (sample(*shape) / 4).astype(dtype))
        x = g.Relu(g.BatchNormalization(x, *[np.abs(sample(8)).astype(dtype)] * 4))
    return g.MaxPool(x, kernel_shape=[2, 2])


@pytest.mark.parametrize("network", [block, convolutions])
@pytest.mark.parametrize("dtype", HALVES)
def test_the_passes_do_what_they_do_to_floats(network, dtype):
    floats, halves = Builder(opset=22), Builder(opset=22)
    if network is block:
        floats.opset = halves.opset = 14
    expected = floats.check(network(floats, np.float32))
    ran = halves.check(network(halves, dtype), tolerance=float(ml_dtypes.finfo(dtype).eps))
    assert ran.pop("Cast") == 2
    assert ran == expected


GROWS = "new = Neg(x) grown = Concat<axis=0>(past, new)"
CACHES = {
    "plain": GROWS.replace("grown", "present"),
    "copied": f"{GROWS} present = Identity(grown)",
    "merged": f"""present = If(flag) <then_branch = t () => (grown) {{ {GROWS} }},
        else_branch = e () => (first) {{ first = Neg(x) }}>""",
}


@pytest.mark.parametrize("form", CACHES)
def test_a_kv_cache_is_never_held_in_floats(form):
    inputs = "float16[2, 2] x, float16[N, 2] past, bool flag"
    model = parse(f"g ({inputs}) => (present) {{ {CACHES[form]} }}")
    past = np.ones((2**20, 2), np.float16)
    session = sard.InferenceSession(model.SerializeToString(), memory_limit=past.nbytes * 5 // 2)
    (present,) = session.run(None, {"x": X, "past": past, "flag": TRUE})
    assert np.array_equal(present, np.concatenate([past, -X]))


def test_what_a_branch_appends_is_not_rounded_for_other_nodes():
    body = """both = If(flag) <
            then_branch = t () => (a) { square = Mul(x, x) a = Concat<axis=0>(x, square) },
            else_branch = e () => (b) { b = Concat<axis=0>(x, x) }>
        size = Abs(both) y = Sqrt(size)"""
    check_text(body, np.concatenate([np.sqrt(abs(X)), abs(X)]), flag=TRUE)


def test_a_product_of_half_constants_is_folded():
    g = Builder()
    low, high = (sample(*shape).astype(np.float16) for shape in [(8, 2), (2, 8)])
    y = g.MatMul(g.input(sample(3, 8).astype(np.float16)), g.MatMul(low, high))
    assert g.check(y, tolerance=1e-3) == {"Cast": 2, "sard.Linear": 1}
