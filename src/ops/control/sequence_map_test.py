import numpy as np
from modeltext import check_run_fails, check_runs, floats, parse
from opcheck import ints, sample

MODEL = parse("""g (seq(float) xs, seq(float) ys, float[1] k, float[1] outer)
    => (seq(float) sums, seq(int64) shapes) {
    sums, shapes = SequenceMap(xs, ys, k) <
        body = b (float[] x, float[] y, float[] whole) => (float[] sum, int64[] shape) {
            sum = Sum(x, y, whole, outer)
            shape = Shape(x)
        }>
}""")
REST = {"k": floats(10), "outer": floats(100)}


def test_items_of_different_shapes():
    xs = [sample(2, 3), sample(4), sample(0)]
    want = [[2 * x + np.float32(110) for x in xs], [ints(2, 3), ints(4), ints(0)]]
    check_runs(
        MODEL, ({"xs": xs, "ys": xs, **REST}, want), ({"xs": [], "ys": [], **REST}, [[], []])
    )


def test_sequences_must_have_one_length():
    check_run_fails(MODEL, {"xs": [floats(1)], "ys": [], **REST}, "one length, but have 1 and 0")
