"""Python functions as custom operators."""

import copy
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from opcheck import assert_same, make_model, node, sample

import sard

X = sample(2, 3)
OPSETS = {"": 21, "test": 1}


def load(model, function, domain="test", name="Op", **settings):
    options = sard.SessionOptions()
    options.register_op(domain, name, function, **settings)
    return sard.InferenceSession(model.SerializeToString(), options)


def one_node(inputs=("x",), outputs=("y",), x=X, **attributes):
    nodes = [node("Op", inputs, outputs, "mine", domain="test", **attributes)]
    return make_model(nodes, {"x": x}, outputs, opset=OPSETS)


def parse(text):
    return onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21, "test": 1, "local": 1]>' + text
    )


def test_attributes_are_keyword_arguments():
    attributes = {"i": 3, "f": 0.5, "s": "é", "ints": [1, 2], "floats": [1.5], "strings": ["a", ""]}
    seen = {}
    model = one_node(table=numpy_helper.from_array(X), **attributes)
    load(model, lambda x, **given: seen.update(given) or x).run(None, {"x": X})
    assert_same(seen.pop("table"), X)
    assert repr(sorted(seen.items())) == repr(sorted(attributes.items()))


def test_absent_inputs_are_none_and_several_outputs_a_tuple():
    def function(x, absent, again, missing="default"):
        assert (absent, missing) == (None, "default")
        return x + again, x.argmax(axis=1)

    session = load(
        one_node(["x", "", "x"], ["y", "z"]), function, output_types=[np.float32, "int64"]
    )
    assert_same(session.run(None, {"x": X}), [X + X, X.argmax(axis=1)])


def test_many_inputs():
    assert_same(
        load(one_node(["x"] * 50), lambda *xs: len(xs)).run(None, {"x": X}), [np.float32(50)]
    )


def test_an_output_has_its_declared_type_or_else_the_first_inputs():
    model = one_node()
    with pytest.raises(
        sard.RunFailed, match="type float, but the function returned bool.*output_types"
    ):
        load(model, lambda x: x > 0).run(None, {"x": X})
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.BOOL
    assert_same(load(model, lambda x: x > 0).run(None, {"x": X}), [X > 0])


def test_strings_and_results_that_are_not_contiguous():
    words = np.array([["naïve", ""], ["b", "c"]], object)
    assert_same(
        load(one_node(x=words), lambda x: (x + "!").T).run(None, {"x": words}), [(words + "!").T]
    )
    assert_same(load(one_node(), np.transpose).run(None, {"x": X}), [X.T])


def test_the_function_may_keep_and_change_its_arrays():
    kept = []

    def function(x):
        x += 1
        kept.append(x)
        return x

    nodes = [
        node("Neg", ["x"], ["a"]),
        node("Op", ["a"], ["b"], domain="test"),
        node("Sub", ["b", "a"], ["y"]),
    ]
    session = load(make_model(nodes, {"x": X}, ["y"], opset=OPSETS), function)
    assert_same(session.run(None, {"x": X}), [np.ones_like(X)])
    session.run(None, {"x": 0 * X})
    del session
    assert_same(kept, [1 - X, np.ones_like(X)])


def test_an_exception_names_the_node_and_keeps_its_traceback():
    session = load(one_node(), lambda x: x.reshape(6))
    with pytest.raises(
        sard.RunFailed, match=r"node 'mine' \(Op\).*ValueError: cannot reshape"
    ) as failure:
        session.run(None, {"x": X[:1]})
    assert isinstance(failure.value.__cause__, ValueError)
    assert failure.value.__cause__.__traceback__ is not None
    assert_same(session.run(None, {"x": X}), [X.ravel()])


def test_an_interrupt_stays_one():
    def function(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(one_node(), function).run(None, {"x": X})


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: None, "returned None"),
        (lambda x: (x, x), r"1 output\(s\), but the function returned 2"),
        (lambda x: {"y": x}, "Python objects"),
        (lambda: X, "TypeError.*0 positional arguments"),
    ],
)
def test_wrong_functions(function, message):
    with pytest.raises(sard.RunFailed, match=f"'mine'.*{message}"):
        load(one_node(), function).run(None, {"x": X})


def test_mistakes_are_raised_at_registration():
    options = sard.SessionOptions()
    options.register_op("test", "Op", abs)
    with pytest.raises(sard.InvalidArgument, match="registered twice"):
        options.register_op("test", "Op", abs)
    with pytest.raises(sard.InvalidArgument, match="replaces_builtin=True"):
        options.register_op("", "Abs", abs)
    with pytest.raises(TypeError, match="callable"):
        options.register_op("test", "Other", "abs")
    with pytest.raises(TypeError, match="must be a list"):
        options.register_op("test", "Other", abs, output_types=np.float32)
    with pytest.raises(sard.FileError, match="absent.so"):
        options.register_custom_ops_library("absent.so")
    copy.copy(options).register_op("test", "Other", abs)
    options.register_op("test", "Other", abs)
    session = sard.InferenceSession(one_node().SerializeToString(), options)
    assert_same(session.run(None, {"x": X}), [abs(X)])


@pytest.mark.parametrize(
    "value",
    [helper.make_graph([], "body", [], []), [numpy_helper.from_array(X)]],
    ids=["graph", "tensors"],
)
def test_attributes_that_cannot_be_passed(value):
    with pytest.raises(sard.Unsupported, match="'extra'.*a custom operator cannot take"):
        load(one_node(extra=value), abs)


def test_in_subgraphs_and_functions():
    model = parse("""
        main (float[2] x, int64 iterations) => (float[?, 2] steps) {
            last, steps = Loop(iterations, "", x) <body = step (int64 i, bool go, float[2] value)
                    => (bool go, float[2] next, float[2] next) {
                next = local.Scale <by = 3.0> (value)
            }>
        }
        <domain: "local", opset_import: ["test": 1]>
        Scale <by> (a) => (b) { b = test.Op <factor: float = @by> (a) }
    """)
    session = load(model, lambda x, factor: x * factor)
    assert session.run(None, {"x": [1, 2], "iterations": 3})[0].tolist() == [
        [3, 6],
        [9, 18],
        [27, 54],
    ]


def test_takes_precedence_over_the_models_function_of_its_name():
    model = parse("""
        main (float[1] x) => (float[1] y) { y = test.Op(x) }
        <domain: "test", opset_import: ["": 21]>
        Op (a) => (b) { b = Neg(a) }
    """)
    assert load(model, lambda x: x + 1).run(None, {"x": [1]})[0].tolist() == [2]


def test_a_replaced_operator_is_not_fused_away():
    nodes = [node("MatMul", ["x", "w"], ["a"]), node("Relu", ["a"], ["y"])]
    model = make_model(nodes, {"x": X}, ["y"], {"w": X.T.copy()})
    session = load(model, lambda x: x - 100, "", "Relu", replaces_builtin=True)
    assert_same(session.run(None, {"x": X}), [X @ X.T - 100])


@pytest.mark.parametrize(("pure", "calls"), [(True, 1), (False, 3)])
def test_only_a_pure_function_is_folded(pure, calls):
    seen = []
    model = make_model([node("Op", ["w"], ["y"], domain="test")], {}, ["y"], {"w": X}, OPSETS)
    session = load(model, lambda x: seen.append(x) or -x, pure=pure)
    for _ in range(3):
        assert_same(session.run(None, {}), [-X])
    assert len(seen) == calls


def test_from_many_threads():
    session = load(one_node(), np.negative)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: session.run(None, {"x": X + i})[0], range(200)))
    assert_same(results, [-(X + i) for i in range(200)])


def test_a_function_that_refers_to_its_session_is_collected():
    class Owner:
        def __init__(self):
            self.session = load(one_node(), self.negate)

        def negate(self, x):
            return -x

    owner = Owner()
    gc.collect()
    assert_same(owner.session.run(None, {"x": X}), [-X])
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference() is None
