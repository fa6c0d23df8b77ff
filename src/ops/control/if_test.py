import numpy as np
import pytest
from modeltext import FALSE, TRUE, check_refused, check_run_fails, check_runs, floats, parse
from opcheck import load

import sard


@pytest.mark.parametrize("opset", [1, 11, 25])
def test_branches_read_outer_values_and_differ_in_shape(opset):
    model = parse(
        """g (bool c, float[n] x) => (float[m] y) <float[1] w = {5}> {
        negated = Neg(x)
        joined = If(c) <
            then_branch = t () => (float[] a) { a = Concat<axis = 0>(x, w) },
            else_branch = e () => (float[] b) { b = Identity(negated) }>
        y = Abs(joined)
    }""",
        opset,
    )
    check_runs(
        model,
        ({"c": TRUE, "x": floats(1, -2)}, [floats(1, 2, 5)]),
        ({"c": FALSE, "x": floats(1, -2)}, [floats(1, 2)]),
        ({"c": TRUE, "x": floats()}, [floats(5)]),
    )


def test_inner_branch_reads_through_the_outer_one():
    model = parse("""g (bool c, bool d, float[2] x) => (float[2] y) {
        twice = Add(x, x)
        y = If(c) <
            then_branch = t () => (float[2] a) {
                a = If(d) <then_branch = tt () => (float[2] p) { p = Mul(twice, x) },
                           else_branch = te () => (float[2] twice) {}>
            },
            else_branch = e () => (float[2] x) {}>
    }""")
    x = floats(3, -1)
    cases = [(TRUE, TRUE, 2 * x * x), (TRUE, FALSE, 2 * x), (FALSE, TRUE, x)]
    check_runs(model, *(({"c": c, "d": d, "x": x}, [y]) for c, d, y in cases))


def test_branch_that_cannot_run_fails_only_when_taken():
    model = parse("""g (bool c, float[2, 3] x) => (float[] y) <int64[1] axes = {0}> {
        y = If(c) <then_branch = t () => (float[] a) { a = Squeeze(x, axes) },
                   else_branch = e () => (float[] b) { b = Neg(x) }>
    }""")
    x = np.ones((2, 3), np.float32)
    session = load(model)
    with pytest.raises(sard.RunFailed, match=r"If.*Squeeze"):
        session.run(None, {"c": TRUE, "x": x})
    np.testing.assert_array_equal(session.run(None, {"c": FALSE, "x": x})[0], -x)


def test_optional_and_sequence_results():
    model = parse("""g (bool c, float[2] x) => (optional(seq(float)) y) {
        y = If(c) <
            then_branch = t ()
                => (optional(seq(float)) a) { a = Optional<type: type_proto = seq(float)>() },
            else_branch = e () => (optional(seq(float)) b) {
                s = SequenceConstruct(x, x)
                b = Optional(s)
            }>
    }""")
    x = floats(1, 2)
    check_runs(model, ({"c": TRUE, "x": x}, [None]), ({"c": FALSE, "x": x}, [[x, x]]))


def choice(otherwise):
    return parse(f"""g (bool[n] c, float x) => (float y) {{
        y = If(c) <then_branch = t () => (float a) {{ a = Neg(x) }}, else_branch = e {otherwise}>
    }}""")


def test_condition_has_one_element():
    model = choice("() => (float b) { b = Abs(x) }")
    x = np.array(2, np.float32)
    check_runs(model, ({"c": np.array([True]), "x": x}, [-x]))
    for count in (0, 2):
        check_run_fails(model, {"c": np.ones(count, bool), "x": x}, "condition must have one")


def test_branches_must_agree():
    check_refused(choice("() => (int64 b) { b = Size(x) }"), "in one branch and tensor.int64")
    check_refused(choice("() => (float x, float x) {}"), "its branches have 1 and 2")
    check_refused(choice("(float b) => (float b) {}"), "must have 0 inputs, but has 1")


def test_a_branch_is_given_once():
    model = choice("() => (float b) { b = Abs(x) }")
    attributes = model.graph.node[0].attribute
    attributes.append(attributes[0])
    check_refused(model, "'then_branch' must hold one graph")


def test_an_ignored_attribute_cannot_hide_a_graph():
    hidden = "y = Neg<consumed_inputs = h () => (float a) { a = Abs(x) }>(x)"
    check_refused(parse(f"g (float x) => (float y) {{ {hidden} }}"), "'consumed_inputs' is unknown")
