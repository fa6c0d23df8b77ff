"""What a custom operator's call costs beside a built-in one: a chain that negates one float."""

from __future__ import annotations

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper
from timing import alternate, cpu_name

import sard

NODES = 1000
BASELINE = "built-in"
OPERATORS = {
    BASELINE: ("", "Neg"),
    "C": ("bench", "Neg"),
    "C with a shape rule": ("bench", "ShapedNeg"),
    "Python": ("bench", "PythonNeg"),
}


def chain(domain: str, name: str) -> bytes:
    nodes = [helper.make_node(name, [f"v{i}"], [f"v{i + 1}"], domain=domain) for i in range(NODES)]
    first, last = (
        helper.make_tensor_value_info(f"v{i}", TensorProto.FLOAT, [1]) for i in (0, NODES)
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("bench", 1)]
    model = helper.make_model(
        helper.make_graph(nodes, "chain", [first], [last]), opset_imports=opsets
    )
    return bytes(model.SerializeToString())


def build_plugin(folder: str) -> Path:
    source, plugin = Path(__file__).with_suffix(".c"), Path(folder) / "custom_ops.so"
    flags = ["-O2", "-shared", "-fPIC", f"-I{sard.get_include()}"]
    subprocess.run(["cc", *flags, source, "-o", plugin], check=True)
    return plugin


def main() -> None:
    options = sard.SessionOptions(intra_op_num_threads=1)
    # No rewrite may shorten the built-in chain.
    options.graph_optimization_level = sard.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.register_op("bench", "PythonNeg", np.negative)
    with tempfile.TemporaryDirectory() as folder:
        options.register_custom_ops_library(build_plugin(folder))
        sessions = {
            label: sard.InferenceSession(chain(*op), options) for label, op in OPERATORS.items()
        }
    feeds = {"v0": np.ones(1, np.float32)}
    calls = {
        label: functools.partial(session.run, None, feeds) for label, session in sessions.items()
    }
    for label, call in calls.items():
        if call()[0].tolist() != [(-1) ** NODES]:
            raise SystemExit(f"{label} gives a wrong result")

    nanoseconds = {label: seconds / NODES * 1e9 for label, seconds in alternate(calls).items()}
    print(f"{cpu_name()}\n\n| operator | ns a call | more than built-in |\n| --- | --- | --- |")
    for label, time in nanoseconds.items():
        print(f"| {label} | {time:.1f} | {time - nanoseconds[BASELINE]:.1f} |")


if __name__ == "__main__":
    main()
