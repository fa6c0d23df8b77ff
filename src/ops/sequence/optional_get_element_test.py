from modeltext import check_run_fails, check_runs, floats, parse
from opcheck import check_op

MODEL = parse("g (optional(float[n]) o) => (float[n] y) { x = OptionalGetElement(o) y = Neg(x) }")


def test_gives_the_element():
    check_runs(MODEL, ({"o": floats(1)}, [floats(-1)]), ({"o": floats(1, 2)}, [floats(-1, -2)]))


def test_passes_a_tensor_on():
    check_op("OptionalGetElement", [floats(1)], floats(1))


def test_empty_optional():
    check_run_fails(MODEL, {"o": None}, "the optional is empty")
