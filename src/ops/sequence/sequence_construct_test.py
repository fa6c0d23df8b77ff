from modeltext import check_runs, floats, parse
from opcheck import check_op_fails, ints


def test_items_outlive_the_values_that_they_came_from():
    model = parse("""g (float[2] x) => (seq(float) s, float[2] z) {
        y = Neg(x)
        s = SequenceConstruct(x, y, y)
        e = Abs(y)
        z = Add(e, e)
    }""")
    x = floats(1, 2)
    check_runs(model, ({"x": x}, [[x, -x, -x], 2 * x]))


def test_items_have_one_type():
    check_op_fails("SequenceConstruct", [floats(1), ints(1)], "int64, but must have: float")
