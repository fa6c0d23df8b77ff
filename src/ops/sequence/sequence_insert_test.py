import numpy as np
import pytest
from modeltext import check_run_fails, check_runs, floats, parse
from opcheck import sample

ITEMS = [floats(1), sample(2, 2), floats()]

MODEL = parse("""g (seq(float) s, float[1] x, int64 p)
    => (seq(float) t, seq(float) u, seq(float) s) {
    t = SequenceInsert(s, x, p)
    u = SequenceInsert(s, x)
}""")


@pytest.mark.parametrize("position", range(-3, 4))
def test_every_position(position):
    x = floats(9)
    longer = [*ITEMS[:position], x, *ITEMS[position:]]
    check_runs(MODEL, ({"s": ITEMS, "x": x, "p": np.array(position)}, [longer, [*ITEMS, x], ITEMS]))


@pytest.mark.parametrize("position", [4, -4, 2**63 - 1, -(2**63)])
def test_out_of_range(position):
    check_run_fails(MODEL, {"s": ITEMS, "x": floats(9), "p": np.array(position)}, "out of range")


def test_sequences_that_begin_alike_grow_apart():
    model = parse("""g (int64 n) => (seq(int64) start, seq(int64) a, seq(int64) b) {
        empty = SequenceEmpty<dtype = 7>()
        start = Loop(n, "", empty) <body = b (i, go, s) => (go, t) { t = SequenceInsert(s, i) }>
        negated = Neg(n)
        a = SequenceInsert(start, n)
        b = SequenceInsert(start, negated)
    }""")
    for n in (0, 1, 2, 3, 6, 7, 100):
        start = [np.array(i) for i in range(n)]
        want = [start, [*start, np.array(n)], [*start, np.array(-n)]]
        check_runs(model, ({"n": np.array(n)}, want))
