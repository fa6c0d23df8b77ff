import itertools

import numpy as np
import pytest
from modeltext import check_refused, check_run_fails, check_runs, floats, parse
from opcheck import ints, sample

RUNNING_SUM = "body = b (float[] s, float[] row) => (float[] t, float[] t) { t = Add(s, row) }"


def running_sum(attributes="", opset=21, shape="a, b, c"):
    return parse(
        f"""g (float[] first, float[{shape}] x) => (float[] last, float[] sums) {{
        last, sums = Scan(first, x) <num_scan_inputs = 1, {attributes} {RUNNING_SUM}>
    }}""",
        opset,
    )


@pytest.mark.parametrize(("read_axis", "write_axis"), [(0, 0), (1, -1), (-1, 1), (2, -3)])
def test_axes_and_directions(read_axis, write_axis):
    x = sample(2, 3, 4)
    first = x.take(0, read_axis) * 3
    for backward_in, backward_out in itertools.product((0, 1), repeat=2):
        model = running_sum(f"""scan_input_axes = [{read_axis}], scan_output_axes = [{write_axis}],
            scan_input_directions = [{backward_in}], scan_output_directions = [{backward_out}],""")
        sums = first + np.moveaxis(x, read_axis, 0)[:: -1 if backward_in else 1].cumsum(0)
        written = np.moveaxis(sums[:: -1 if backward_out else 1], 0, write_axis)
        check_runs(model, ({"first": first, "x": x}, [sums[-1], written]))


def test_no_iterations_and_empty_slices():
    model = parse("""g (float[k] first, float[n, k] x) => (float[k] last, float[n, k] copy) {
        last, copy = Scan(first, x) <num_scan_inputs = 1,
            body = b (float[] s, float[] row) => (float[] t, float[] row) { t = Add(s, row) }>
    }""")
    check_runs(
        model,
        ({"first": floats(1, 2), "x": sample(0, 2)}, [floats(1, 2), sample(0, 2)]),
        ({"first": floats(), "x": sample(3, 0)}, [floats(), sample(3, 0)]),
    )


def test_state_may_be_a_slice_of_strings():
    model = parse("""g (string[2] first, string[2, n] x) => (string[2] last, string[n, 2] late) {
        last, late = Scan(first, x) <num_scan_inputs = 1, scan_input_axes = [1],
            body = b (string[2] s, string[2] column) => (string[2] column, string[2] s) {}>
    }""")
    first, x = np.array(["p", "q"], object), np.array([list("abc"), list("def")], object)
    check_runs(model, ({"first": first, "x": x}, [x[:, 2], np.stack([first, x[:, 0], x[:, 1]])]))


def test_inputs_must_have_one_length():
    model = parse("""g (float[n] x, float[m] y, float k) => (float[n] z) {
        z = Scan(x, y) <
            num_scan_inputs = 2, body = b (float p, float q) => (float r) { r = Sum(p, q, k) }>
    }""")
    feeds = {"x": floats(1, 2), "y": floats(10, 20), "k": np.array(100, np.float32)}
    check_runs(model, (feeds, [floats(111, 122)]))
    check_run_fails(model, feeds | {"y": floats(1)}, "one length, but have 2 and 1")


def test_wrong_attributes():
    check_refused(running_sum("scan_input_directions = [2],"), "direction is 0 or 1")
    feeds = {"first": sample(3, 4), "x": sample(2, 3, 4)}
    check_run_fails(running_sum("scan_input_axes = [3],"), feeds, "axis 3")
    check_run_fails(running_sum("scan_output_axes = [-4],"), feeds, "axis -4")
    model = running_sum()
    model.graph.node[0].attribute[0].i = 3
    check_refused(model, "num_scan_inputs is 3")


@pytest.mark.parametrize("backward", [0, 1])
def test_opset_8_has_a_length_for_each_batch_entry(backward):
    model = parse(
        f"""g (int64[b] lengths, float[b, k] first, float[b, n, k] x)
            => (float[] last, float[] sums) {{
        last, sums = Scan(lengths, first, x) <
            num_scan_inputs = 1, directions = [{backward}], {RUNNING_SUM}>
    }}""",
        8,
    )
    feeds = {"lengths": ints(0, 4, 2), "first": sample(3, 2), "x": sample(3, 4, 2)}
    sums = np.zeros((3, 4, 2), np.float32)
    last = feeds["first"].copy()
    for entry, length in enumerate(feeds["lengths"]):
        rows = feeds["x"][entry, :length][:: -1 if backward else 1]
        sums[entry, :length] = last[entry] + rows.cumsum(0)
        last[entry] += rows.sum(0)
    check_runs(model, (feeds, [last, sums]))
    check_run_fails(model, feeds | {"lengths": ints(0, 5, 2)}, "between 0 and 4")
    check_run_fails(model, feeds | {"lengths": ints(1)}, "each of the 3 batch entries")
    check_run_fails(model, feeds | {"first": sample(2, 2)}, r"must begin with \[3\]")
