import numpy as np
import pytest
from modeltext import check_runs, floats, parse
from opcheck import LEVELS, check_op, load, sample


@pytest.mark.parametrize("x", [sample(2, 3), sample(), sample(0, 2), np.array(["a", "é"], object)])
@pytest.mark.parametrize("opset", [1, 25])
def test_tensors(x, opset):
    check_op("Identity", [x], x, opset=opset)


def test_containers():
    model = parse("""g (seq(float) s, optional(seq(float)) o)
        => (seq(float) t, optional(seq(float)) p) {
        t = Identity(s)
        p = Identity(o)
    }""")
    items = [floats(1, 2), sample(2, 2)]
    check_runs(
        model, ({"s": items, "o": None}, [items, None]), ({"s": [], "o": items}, [[], items])
    )


@pytest.mark.parametrize("level", LEVELS)
def test_results_share_no_memory(level):
    model = parse("g (float[2] x) => (float[2] y, float[2] z) { y = Identity(x) z = Identity(y) }")
    x = floats(1, 2)
    y, z = load(model, level).run(None, {"x": x})
    y += 1
    assert (x.tolist(), y.tolist(), z.tolist()) == ([1, 2], [2, 3], [1, 2])
