import numpy as np
import pytest
from modeltext import check_run_fails, check_runs, floats, parse
from opcheck import sample

ITEMS = [floats(1), sample(2, 2), floats()]

MODEL = parse("g (seq(float) s, int32 p) => (float[] y) { y = SequenceAt(s, p) }", 11)


def test_every_position():
    check_runs(
        MODEL, *(({"s": ITEMS, "p": np.array(p, np.int32)}, [ITEMS[p]]) for p in range(-3, 3))
    )


@pytest.mark.parametrize("position", [3, -4, -(2**31)])
def test_out_of_range(position):
    check_run_fails(MODEL, {"s": ITEMS, "p": np.array(position, np.int32)}, "sequence of 3 items")
