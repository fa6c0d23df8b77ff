import numpy as np
import pytest
from modeltext import FALSE, TRUE, check_refused, check_run_fails, check_runs, floats, parse
from opcheck import ints, load, run_ort, sample


def count(value):
    return np.array(value, np.int64)


def doubling(iterations, condition, opset=21):
    return parse(
        f"""g (int64 n, bool c, float[k] x, float limit)
            => (float[k] last, float[t, k] rows, int64[t] numbers) {{
        last, rows, numbers = Loop({iterations}, {condition}, x) <
            body = b (int64 i, bool go, float[k] s)
                => (bool more, float[k] next, float[k] s, int64 i) {{
                next = Add(s, s)
                total = ReduceSum<keepdims = 0>(next)
                more = Less(total, limit)
            }}>
    }}""",
        opset,
    )


def doubled(iterations, n, c, x, limit):
    feeds = {"n": count(n), "c": c, "x": x, "limit": np.array(limit, np.float32)}
    rows = x * 2 ** np.arange(iterations, dtype=np.float32)[:, None]
    return feeds, [x * 2**iterations, rows, np.arange(iterations)]


@pytest.mark.parametrize("opset", [1, 11, 25])
def test_trip_count_and_condition(opset):
    x = floats(1, 2)
    check_runs(
        doubling("n", "c", opset),
        doubled(3, 3, TRUE, x, 1e9),
        doubled(2, 9, TRUE, x, 10),
        doubled(0, 0, TRUE, x, 10),
        doubled(0, -(2**63), TRUE, floats(1, 2, 3), 10),
        doubled(0, 5, FALSE, x, 10),
        doubled(4, 2**63 - 1, TRUE, floats(1), 10),
        doubled(2, 2, TRUE, floats(), 10),
    )


def test_while_loop():
    check_runs(doubling('""', "c"), doubled(5, 0, TRUE, floats(1), 20))


def test_counted_loop_can_break():
    check_runs(
        doubling("n", '""'), doubled(3, 3, FALSE, floats(1), 99), doubled(2, 9, FALSE, floats(1), 3)
    )


@pytest.mark.parametrize("iterations", [1, 511, 512, 513, 3000])
def test_scan_output_outgrows_its_first_room(iterations):
    model = parse("""g (int64 n) => (int64[t] numbers, string[t] texts) {
        numbers, texts = Loop(n, "") <
            body = b (int64 i, bool go) => (bool go, int64 i, string text) {
            text = Cast<to = 8>(i)
        }>
    }""")
    texts = np.array([str(iteration) for iteration in range(iterations)], object)
    check_runs(model, ({"n": count(iterations)}, [np.arange(iterations), texts]))


def test_state_changes_shape_and_rank_against_its_declaration():
    model = parse("""g (int64 n, float[1] x) => (float[] grown, float[] deeper, int64[t] sizes) {
        grown, deeper, sizes = Loop(n, "", x, x) <
            body = b (int64 i, bool go, float[1] s, float[1] d)
                => (bool go, float[1] longer, float[1] wrapped, int64 size) <int64[1] zero = {0}> {
                longer = Concat<axis = 0>(s, x)
                wrapped = Unsqueeze(d, zero)
                size = Size(s)
            }>
    }""")
    for_iterations = [
        (
            {"n": count(n), "x": floats(7)},
            [floats(7).repeat(n + 1), floats(7).reshape([1] * (n + 1)), np.arange(1, n + 1)],
        )
        for n in (3, 0, 1)
    ]
    check_runs(model, *for_iterations)


def test_shape_change_takes_several_iterations_to_spread():
    model = parse("""g (int64 n, float[1] x) => (int64 size) {
        p, q, r, s, t = Loop(n, "", x, x, x, x, x) <
            body = b (int64 i, bool go, float[] a, float[] b, float[] c, float[] d, float[] e)
                => (bool go, float[] longer, float[] a, float[] b, float[] c, float[] d) {
                longer = Concat<axis = 0>(a, x)
            }>
        size = Size(t)
    }""")
    check_runs(model, *(({"n": count(n), "x": floats(1)}, [count(max(n - 3, 1))]) for n in (2, 7)))


def test_states_swap_and_keep_the_iteration_number():
    model = parse("""g (int64 n, int64 p, int64 q) => (int64 u, int64 v, int64 w, int64 z) {
        u, v, w, z = Loop(n, "", p, q, p, p) <
            body = b (int64 i, bool go, int64 a, int64 b, int64 last, int64 before)
                => (bool go, int64 b, int64 a, int64 i, int64 last) {}>
    }""")
    feeds = {"n": count(5), "p": count(10), "q": count(20)}
    check_runs(model, (feeds, [count(20), count(10), count(4), count(3)]))


def test_nested_loops_read_outer_values():
    model = parse("""g (int64 n, float[2, 2] x, float[2, 2] w) => (float[2, 2] y) {
        y = Loop(n, "", x) <
            body = outer (int64 i, bool go, float[2, 2] s) => (bool more, float[2, 2] t) {
            more = Identity(go)
            t = Loop(i, "", s) <
                body = inner (int64 j, bool on, float[2, 2] u) => (bool still, float[2, 2] v) {
                still = Identity(on)
                product = Mul(u, w)
                v = Add(product, s)
            }>
        }>
    }""")
    check_runs(model, ({"n": count(4), "x": sample(2, 2), "w": sample(2, 2, seed=1) / 2}, run_ort))


def test_sequence_grows_from_an_optional():
    model = parse("""g (int64 n, optional(seq(int64)) start) => (seq(int64) y) {
        y = Loop(n, "", start) <
            body = b (int64 i, bool go, optional(seq(int64)) s) => (bool go, seq(int64) longer) {
                has = OptionalHasElement(s)
                items = If(has) <
                    then_branch = t () => (seq(int64) a) { a = OptionalGetElement(s) },
                    else_branch = e () => (seq(int64) b) { b = SequenceEmpty<dtype = 7>() }>
                longer = SequenceInsert(items, i)
            }>
    }""")
    check_runs(
        model,
        ({"n": count(3), "start": None}, [[count(0), count(1), count(2)]]),
        ({"n": count(1), "start": [ints(4, 5)]}, [[ints(4, 5), count(0)]]),
        ({"n": count(0), "start": []}, [[]]),
    )
    check_run_fails(model, {"n": count(0), "start": None}, "made no iteration")


def test_random_body_draws_on_each_iteration():
    model = parse("""g (int64 n) => (float[t, 4] rows) {
        rows = Loop(n, "") <body = b (int64 i, bool go) => (bool go, float[4] row) {
            row = RandomUniform<shape = [4]>()
        }>
    }""")
    assert len(np.unique(load(model).run(None, {"n": count(5)})[0], axis=0)) == 5


def with_body(body):
    return parse(f"""g (int64 n, float[1] x) => (float[] y, float[] rows) {{
        y, rows = Loop(n, "", x) <body = b {body}>
    }}""")


def test_scan_output_keeps_its_shape():
    model = with_body("""(int64 i, bool go, float[] s) => (bool go, float[] t, float[] s) {
        t = Concat<axis = 0>(s, s)
    }""")
    check_run_fails(model, {"n": count(2), "x": floats(1)}, r"has \[2\] after \[1\]")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(int64 i, bool go) => (bool go, float x, float x) {}", "must have 3 inputs"),
        ("(int64 i, bool go, float s) => (bool go) {}", "at least 2 outputs"),
        ("(int64 i, bool go, float s) => (bool go, float s) {}", "gives only 1"),
        ("(int64 i, bool go, float s) => (int64 i, float s, float s) {}", "output 0 of the body"),
        ("(int64 i, bool go, float s) => (bool go, int64 i, float s) {}", "output 1 of the body"),
        (
            "(int64 i, bool go, float s) => (bool go, float s, q) { q = SequenceEmpty() }",
            "scan output must be a tensor",
        ),
    ],
)
def test_wrong_body(body, message):
    check_refused(with_body(body), message)
