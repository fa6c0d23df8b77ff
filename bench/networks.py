"""Times real networks and a large matrix product beside ONNX Runtime, as a Markdown table."""

import argparse
import functools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from models import (
    Feeds,
    gpt2_step,
    images,
    model_path,
    phonemes,
    relative_error,
    speech,
    steps,
    tokens,
)
from onnx import TensorProto, helper, numpy_helper
from peak import count_operations, peak_loop
from timing import SETTLE_SECONDS, alternate, cpu_name, load_ort, load_sard

TOLERANCE = 1e-4
MATRIX_SIDE = 1024


@dataclass(frozen=True)
class Workload:
    title: str
    model: Callable[[], Path | bytes]
    feeds: Callable[[], Feeds]


def square(seed: int) -> np.typing.NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal((MATRIX_SIDE, MATRIX_SIDE), np.float32)


def product_model() -> bytes:
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [MATRIX_SIDE] * 2) for n in "xy")
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph(
        [node], "product", [x], [y], [numpy_helper.from_array(square(1), "w")]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def network(title: str, name: str, feeds: Callable[[], Feeds] = images) -> Workload:
    return Workload(title, functools.partial(model_path, name), feeds)


WORKLOADS = [
    Workload(f"matrix product, {MATRIX_SIDE} cubed", product_model, lambda: {"x": square(0)}),
    network("ResNet-50", "resnet-50"),
    network("MobileNetV2", "mobilenet-v2"),
    network("EfficientNet-B0", "efficientnet-b0"),
    network("MiniLM, 128 tokens", "minilm", lambda: tokens(128)),
    network("MiniLM, 16 tokens", "minilm", lambda: tokens(16)),
    network("ViT-base", "vit-base"),
    network("SSDLite, with its NonMaxSuppression", "ssdlite", lambda: images(side=320)),
    network("GPT-2, a prompt of 128 tokens", "gpt2", lambda: gpt2_step(128, 0)),
    network("GPT-2, one token after 128", "gpt2", lambda: gpt2_step(1, 128)),
    network("LSTM, two layers of 256, 100 steps", "lstm", steps),
    network("GRU of 256, 100 steps", "gru", steps),
    network("whisper-tiny, 30 s and 16 tokens", "whisper-tiny", speech),
    network("Piper, 60 phonemes", "piper", phonemes),
]


def measure(workload: Workload, threads: int, rounds: int) -> bool:
    """Prints the workload's row, and says whether the engines agree."""
    model, feeds = workload.model(), workload.feeds()
    operations = count_operations(model, feeds)
    ours, theirs = load_sard(model, threads), load_ort(model, threads)
    loop, loop_operations = peak_loop()
    error = relative_error(ours.run(None, feeds), theirs.run(None, feeds))
    seconds = alternate(
        {
            "sard": lambda: ours.run(None, feeds),
            "ort": lambda: theirs.run(None, feeds),
            "peak": loop,
        },
        rounds,
        settle_seconds=SETTLE_SECONDS if threads > 1 else 0,
    )
    peak = threads * loop_operations / seconds["peak"]
    cells = [
        workload.title,
        str(threads),
        *(f"{seconds[engine] * 1e3:.2f}" for engine in ("sard", "ort")),
        f"{seconds['ort'] / seconds['sard']:.2f}",
        *(f"{operations / seconds[engine] / peak:.0%}" for engine in ("sard", "ort")),
        f"{peak / 1e9:.0f}",
        f"{error:.0e}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return error <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the titles")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    chosen = [work for work in WORKLOADS if re.search(arguments.filter, work.title, re.IGNORECASE)]
    for workload in chosen:
        workload.model()  # Downloads and exports come before any timing.
    print(f"{cpu_name()}, ONNX Runtime {onnxruntime.__version__}\n")
    print(
        "| work | threads | Sard, ms | ORT, ms | speed-up | Sard, of peak | ORT, of peak ", end=""
    )
    print("| peak, GFLOP/s | difference |\n| --- |" + " ---: |" * 8)
    agreed = [measure(work, n, arguments.rounds) for work in chosen for n in arguments.threads]
    if not all(agreed):
        print(f"Some outputs differ by more than {TOLERANCE} of the largest.", file=sys.stderr)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
