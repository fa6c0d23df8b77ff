import numpy as np
from modeltext import check_runs, floats, op_types, optimized, parse


def test_outer_constants_fold_inside_and_unread_values_go():
    model = parse("""g (int64 n, float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
        unread = Exp(x)
        y = Loop(n, "", x) <body = b (int64 i, bool go, float[2] s) => (bool go, float[2] t) {
            dead = Abs(unread)
            negated = Neg(w)
            t = Add(s, negated)
        }>
    }""")
    graph = optimized(model).graph
    assert op_types(graph) == ["Loop"]
    assert op_types(graph.node[0].attribute[0].g) == ["Add"]
    check_runs(model, ({"n": np.array(3), "x": floats(0, 0)}, [floats(-3, -6)]))
