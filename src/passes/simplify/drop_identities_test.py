from modeltext import check_runs, floats, op_types, optimized, parse


def test_only_idle_casts_go():
    model = parse("""g (float[n] x) => (float[n] y) {
        a = Identity(x)
        b = Cast<to = 1>(a)
        whole = Cast<to = 6>(b)
        c = CastLike(whole, x)
        y = CastLike(c, x)
    }""")
    assert op_types(optimized(model).graph) == ["Cast", "Cast"]
    check_runs(model, ({"x": floats(1.5, -2.5)}, [floats(1, -2)]))
