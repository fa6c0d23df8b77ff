import pytest
from modeltext import floats, function, parse
from opcheck import LEVELS, assert_same

import sard

MODEL = parse(
    """g (float[n] x) => (float[n] y) <float[1] w = {3}> {
    folded = Neg(w)
    sum = Add(x, folded)
    copy = Identity(sum)
    unused = Abs(sum)
    called = local.F(copy)
    y = Relu(called)
}"""
    + function("F (X) => (Y) { inner = Neg(X) Y = Add(inner, inner) }")
).SerializeToString()


@pytest.mark.parametrize("level", LEVELS)
def test_every_value_of_the_main_graph(level):
    x = floats(1, 5)
    want = {"y": floats(4, 0), "x": x, "w": floats(3), "folded": floats(-3), "sum": x - 3}
    want |= {"copy": x - 3, "unused": abs(x - 3), "called": floats(4, -4)}
    options = sard.SessionOptions(extra_outputs=[*want, "sum"], graph_optimization_level=level)
    session = sard.InferenceSession(MODEL, options)
    assert [(arg.name, arg.type) for arg in session.get_outputs()] == [
        (name, "tensor(float)") for name in want
    ]
    assert_same(session.run(None, {"x": x}), list(want.values()))
    assert_same(session.run(["sum"], {"x": x}), [x - 3])


@pytest.mark.parametrize("name", ["missing", "inner"])
def test_unknown_name(name):
    with pytest.raises(sard.InvalidArgument, match=f"'{name}' is no value"):
        sard.InferenceSession(MODEL, sard.SessionOptions(extra_outputs=[name]))
