import pytest
from modeltext import check_refused, check_runs, floats, parse
from opcheck import check_op_fails, sample

ITEMS = [floats(1), sample(2, 2), floats()]


@pytest.mark.parametrize("opset", [15, 28])
def test_wraps_a_value_or_nothing(opset):
    model = parse(
        """g (float[1] x, seq(float) s)
            => (optional(float[1]) a, optional(seq(float)) b, optional(int64) c) {
        a = Optional(x)
        b = Optional(s)
        c = Optional<type: type_proto = int64>()
    }""",
        opset,
    )
    check_runs(model, ({"x": floats(1), "s": ITEMS}, [floats(1), ITEMS, None]))


def test_needs_an_input_or_a_type():
    check_op_fails("Optional", [], "'type'")


def test_is_no_tensor():
    check_refused(parse("g (float x) => (float y) { o = Optional(x) y = Neg(o) }"), "be a tensor")
