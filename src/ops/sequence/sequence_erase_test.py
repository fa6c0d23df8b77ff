import numpy as np
import pytest
from modeltext import check_run_fails, check_runs, floats, parse
from opcheck import sample

ITEMS = [floats(1), sample(2, 2), floats()]

MODEL = parse("""g (seq(float) s, int64 p) => (seq(float) t, seq(float) u, seq(float) s) {
    t = SequenceErase(s, p)
    u = SequenceErase(s)
}""")


@pytest.mark.parametrize("position", range(-3, 3))
def test_every_position(position):
    shorter = list(ITEMS)
    del shorter[position]
    check_runs(MODEL, ({"s": ITEMS, "p": np.array(position)}, [shorter, ITEMS[:2], ITEMS]))


def test_out_of_range():
    check_run_fails(MODEL, {"s": ITEMS, "p": np.array(3)}, "position 3 is out of range")
    check_run_fails(MODEL, {"s": [], "p": np.array(0)}, "nothing to erase")
