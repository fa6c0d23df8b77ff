from modeltext import FALSE, TRUE, check_runs, floats, op_types, optimized, parse


def test_only_what_is_known_at_load():
    model = parse("""g (float[1] x, optional(float[1]) o) => (bool a, bool b, bool c, float[1] y) {
        full = Optional(x)
        empty = Optional<type: type_proto = float[1]>()
        a = OptionalHasElement(full)
        b = OptionalHasElement(empty)
        c = OptionalHasElement(o)
        element = OptionalGetElement(full)
        y = Neg(element)
    }""")
    assert op_types(optimized(model).graph) == ["OptionalHasElement", "Neg"]
    x = floats(1)
    check_runs(
        model, ({"x": x}, [TRUE, FALSE, FALSE, -x]), ({"x": x, "o": x}, [TRUE, FALSE, TRUE, -x])
    )
