import numpy as np
from modeltext import check_runs, floats, parse
from opcheck import sample

ITEMS = [floats(1), sample(2, 2), floats()]


def test_length_can_shape_a_tensor():
    model = parse("""g (seq(float) s)
        => (int64 n, int64[k] positions) <int64 zero = {0}, int64 one = {1}> {
        n = SequenceLength(s)
        positions = Range(zero, n, one)
    }""")
    check_runs(model, *(({"s": ITEMS[:n]}, [np.array(n), np.arange(n)]) for n in (3, 0, 1)))
