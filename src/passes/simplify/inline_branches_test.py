import pytest
from modeltext import FALSE, TRUE, check_runs, floats, op_types, optimized, parse
from opcheck import sample

BRANCHES = """<then_branch = t () => (float[] a) { a = Neg(x) },
               else_branch = e () => (float[] b) { b = Abs(x) }>"""


@pytest.mark.parametrize(("shape", "left"), [("1, n", "Neg"), ("2, n", "Abs"), ("n, 3", "If")])
def test_condition_that_follows_from_a_shape(shape, left):
    model = parse(f"""g (float[{shape}] x) => (float[] y) <int64[1] one = {{1}}> {{
        rows = Shape<end = 1>(x)
        single = Equal(rows, one)
        y = If(single) {BRANCHES}
    }}""")
    assert op_types(optimized(model).graph)[-1] == left
    x = sample(2 if left == "Abs" else 1, 3)
    check_runs(model, ({"x": x}, [abs(x) if left == "Abs" else -x]))


def test_condition_that_a_feed_may_override_is_kept():
    model = parse(f"g (float[1] x, bool c = {{1}}) => (float[1] y) {{ y = If(c) {BRANCHES} }}")
    x = floats(2)
    check_runs(model, ({"x": x}, [-x]), ({"x": x, "c": FALSE}, [x]))


def test_outer_constant_settles_an_inner_branch():
    model = parse(f"""g (bool c, float[1] x) => (float[1] y) <bool fixed = {{1}}> {{
        y = If(c) <then_branch = t () => (float[] z) {{ z = If(fixed) {BRANCHES} }},
                   else_branch = e () => (float[] x) {{}}>
    }}""")
    branches = {entry.name: entry.g for entry in optimized(model).graph.node[0].attribute}
    assert op_types(branches["then_branch"]) == ["Neg"]
    check_runs(model, ({"c": TRUE, "x": floats(2)}, [floats(-2)]))


def test_result_stays_optional_if_the_other_branch_made_it_so():
    model = parse("""g (float[1] x) => (optional(float[1]) y) <bool c = {1}> {
        y = If(c) <then_branch = t () => (float[] x) {},
                   else_branch = e () => (optional(float[]) b) { b = Optional(x) }>
    }""")
    assert op_types(optimized(model).graph) == ["Optional"]
    check_runs(model, ({"x": floats(2)}, [floats(2)]))
