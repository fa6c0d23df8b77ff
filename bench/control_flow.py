"""Loops of many tiny iterations, beside ONNX Runtime."""

from functools import partial
from itertools import product

import numpy as np
import onnx.parser
from timing import SETTLE_SECONDS, alternate, cpu_name, load_ort, load_sard

TRIPS = 10_000
STATE = "(int64 i, bool go, float[4] s) => (bool more, float[4] t"

# Each makes `y` from the trip count `n`, a row `x`, and `rows`, which has one for each iteration.
GRAPHS = {
    "Loop of one Add": f"""
        y = Loop(n, "", x) <body = b {STATE}) {{ more = Identity(go) t = Add(s, x) }}>""",
    "Loop with a condition and a scan output": f"""
        last, y = Loop(n, "", x) <body = b {STATE}, float[4] u) {{
            more = Less(i, n) t = Add(s, x) u = Mul(t, x)
        }}>""",
    "Loop around an If": f"""
        y = Loop(n, "", x) <body = b {STATE}) {{
            more = Less(i, n)
            t = If(more) <then_branch = p () => (float[4] sum) {{ sum = Add(s, x) }},
                          else_branch = q () => (float[4] rest) {{ rest = Sub(s, x) }}>
        }}>""",
    "Loop that gathers a row": f"""
        y = Loop(n, "", x) <body = b {STATE}) {{
            more = Identity(go) row = Gather(rows, i) t = Add(s, row)
        }}>""",
    "Loop that appends to a sequence": """
        empty = SequenceEmpty()
        items = Loop(n, "", empty) <
            body = b (int64 i, bool go, seq(float) s) => (bool more, seq(float) t) {
                more = Identity(go) row = Gather(rows, i) t = SequenceInsert(s, row)
            }>
        y = ConcatFromSequence<axis = 0>(items)""",
    "Scan of a running sum": """
        last, y = Scan(x, rows) <num_scan_inputs = 1,
            body = b (float[4] s, float[4] row) => (float[4] t, float[4] u) {
                t = Add(s, row) u = Identity(t)
            }>""",
}


def main() -> None:
    rows = np.random.default_rng(0).random((TRIPS, 4), np.float32)
    feeds = {"n": np.array(TRIPS), "x": rows[0], "rows": rows}
    print(f"{cpu_name()}; nanoseconds an iteration, in {TRIPS} iterations\n")
    print("| graph | threads | Sard | ORT | ORT / Sard |\n| --- | ---: | ---: | ---: | ---: |")
    for (name, nodes), threads in product(GRAPHS.items(), (1, 2)):
        model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
            g (int64 n, float[4] x, float[k, 4] rows) => (float[] y) {{ {nodes} }}""")
        content = model.SerializeToString()
        sessions = {"sard": load_sard(content, threads), "ort": load_ort(content, threads)}
        calls = {engine: partial(session.run, None, feeds) for engine, session in sessions.items()}
        np.testing.assert_allclose(calls["sard"]()[0], calls["ort"]()[0], rtol=1e-5)
        times = alternate(calls, settle_seconds=SETTLE_SECONDS if threads > 1 else 0)
        ours, theirs = (seconds / TRIPS * 1e9 for seconds in times.values())
        print(f"| {name} | {threads} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
