"""Times single operators beside ONNX Runtime (ORT).

Fails if a result differs from ORT's, or takes more than twice ORT's time.
"""

from __future__ import annotations

import argparse
import re
import sys
from functools import partial
from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from op_cases import FAMILIES, Array, Case
from timing import SETTLE_SECONDS, alternate, cpu_name, load_ort, load_sard

import sard

MOST_TIMES_ORT = 2.0
TOLERANCE = 1e-4  # of the largest value


def serialize(case: Case) -> bytes:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in case.feeds.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in case.nodes[-1].output]
    weights = [numpy_helper.from_array(array, name) for name, array in case.weights.items()]
    graph = helper.make_graph(case.nodes, case.name, inputs, outputs, weights)
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", case.opset)], ir_version=11
    )
    return bytes(model.SerializeToString())


def agrees(ours: Array, theirs: Array) -> bool:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return False
    if ours.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    return bool(np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max())


def measure(case: Case, threads: int) -> bool:
    """Prints the case's line, and returns whether it passes."""
    model = serialize(case)
    ort = load_ort(model, threads)
    try:
        session = load_sard(model, threads)
        results: list[Any] = session.run(None, case.feeds)
    except sard.SardError as error:
        print(f"{case.name:32} {' '.join(str(error).split())[:100]}")
        return False
    same = all(agrees(*pair) for pair in zip(results, ort.run(None, case.feeds), strict=True))
    sessions = {"sard": session, "ort": ort, "fast": load_sard(model, threads, "fast")}
    seconds = alternate(
        {name: partial(one.run, None, case.feeds) for name, one in sessions.items()},
        round_seconds=0.02,
        settle_seconds=SETTLE_SECONDS if threads > 1 else 0,
    )
    ratio = seconds["sard"] / seconds["ort"]
    verdict = "DIFFERS" if not same else "SLOW" if ratio > MOST_TIMES_ORT else ""
    times = f"{seconds['sard'] * 1e6:10.1f} {seconds['ort'] * 1e6:10.1f}"
    ratios = f"{ratio:9.2f} {seconds['fast'] / seconds['sard']:9.2f}"
    print(f"{case.name:32} {times} {ratios}  {verdict}".rstrip(), flush=True)
    return not verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the names")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    print(f"{cpu_name()}; threads: {arguments.threads}")
    print(f"{'operator':32} {'Sard, us':>10} {'ORT, us':>10} {'Sard/ORT':>9} {'fast/fp32':>9}")
    passes = [
        measure(case, arguments.threads)
        for family in FAMILIES
        for case in family()
        if re.search(arguments.filter, f"{family.__name__} {case.name}")
    ]
    print(f"{sum(passes)} passed, {len(passes) - sum(passes)} failed")
    return 0 if passes and all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
