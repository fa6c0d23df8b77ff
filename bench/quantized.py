"""Times quantized networks beside ONNX Runtime, on the same files, as a Markdown table.

"Exact ORT" has session.x64quantprecision=1, which keeps its products from saturating on a CPU
without VNNI. "Difference" is the distance from its results to Sard's, and "noise" that to the float
model's.
"""

import argparse
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from low_bit_models import language_model_path, language_model_step, low_bit_model_path
from models import Feeds, images, model_path, tokens
from quantized_models import distance, load_exact_ort, quantized_path
from timing import SETTLE_SECONDS, cpu_name, load_ort, load_sard, take_turns

ROUND_SECONDS = 0.05
# However loud the noise, since results of nothing but zeros are at a distance of 1.
MOST_DIFFERENCE = 0.5
COLUMNS = ["work", "threads", "Sard, ms", "ORT, ms", "speed-up", "exact ORT, ms", "speed-up"]
COLUMNS += ["goal", "difference", "noise"]


@dataclass(frozen=True)
class Workload:
    title: str
    model: Callable[[], Path]
    float_model: Callable[[], Path]
    feeds: Callable[[], Feeds]
    goals: tuple[float, float] | None = None  # with VNNI, and without it against exact ORT


def network(
    title: str,
    name: str,
    recipe: str,
    feeds: Callable[[], Feeds] = images,
    goals: tuple[float, float] | None = None,
) -> Workload:
    files = partial(quantized_path, name, recipe), partial(model_path, name)
    return Workload(title, *files, feeds, goals)


def language_model(title: str, accuracy_level: int) -> Workload:
    model = partial(low_bit_model_path, accuracy_level)
    return Workload(title, model, language_model_path, language_model_step, (1.2, 1.1))


LONG, SHORT = partial(tokens, 128), partial(tokens, 16)
WORKLOADS = [
    network("int8 MiniLM, 128 tokens", "minilm", "dynamic", LONG, (1.4, 1.1)),
    network("int8 MiniLM, 16 tokens", "minilm", "dynamic", SHORT, (1.2, 1.1)),
    network("QDQ ResNet-50", "resnet-50", "qdq-unsigned", goals=(1.1, 1.0)),
    language_model("4-bit language model, each token", 0),
    language_model("4-bit language model, each token, accuracy level 4", 4),
    network("int8 MiniLM after ORT's optimizer, 128 tokens", "minilm", "optimized-dynamic", LONG),
    network("QDQ ResNet-50, signed activations", "resnet-50", "qdq-per-channel"),
    network("QDQ MobileNetV2", "mobilenet-v2", "qdq-unsigned"),
]


def has_vnni() -> bool:
    is_lowered = os.environ.get("SARD_ISA", "") not in ("", "avx512")
    return not is_lowered and "avx512_vnni" in Path("/proc/cpuinfo").read_text()


def measure(workload: Workload, threads: int, rounds: int) -> bool:
    """Prints the workload's row, and says whether Sard agrees with ORT within the noise."""
    model, feeds = workload.model(), workload.feeds()
    floats = load_ort(workload.float_model()).run(None, feeds)
    loaders = {"sard": load_sard, "ort": load_ort, "exact": load_exact_ort}
    calls = {name: partial(load(model, threads).run, None, feeds) for name, load in loaders.items()}
    expected = calls["exact"]()
    difference, noise = distance(calls["sard"](), expected), distance(floats, expected)
    times = take_turns(calls, rounds, ROUND_SECONDS, SETTLE_SECONDS if threads > 1 else 0)
    cells = [workload.title, str(threads), f"{median(times['sard']) * 1e3:.2f}"]
    for peer in ("ort", "exact"):
        speed_up = median(np.divide(times[peer], times["sard"]))
        cells += [f"{median(times[peer]) * 1e3:.2f}", f"{speed_up:.2f}"]
    cells.append(str(workload.goals[0 if has_vnni() else 1]) if workload.goals else "")
    print(f"| {' | '.join(cells)} | {difference:.1e} | {noise:.1e} |", flush=True)
    return difference <= min(noise, MOST_DIFFERENCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the titles")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    chosen = [work for work in WORKLOADS if re.search(options.filter, work.title, re.I)]
    for workload in chosen:
        workload.model()  # Downloads and quantization come before any timing.
    vnni = "VNNI" if has_vnni() else "no VNNI"
    print(f"{cpu_name()}, {vnni}, ONNX Runtime {onnxruntime.__version__}\n")
    print(f"| {' | '.join(COLUMNS)} |\n| --- |" + " ---: |" * (len(COLUMNS) - 1))
    agreed = [
        measure(workload, threads, options.rounds)
        for workload in chosen
        for threads in options.threads
    ]
    if not all(agreed):
        print("Some outputs differ by more than the quantization's noise.", file=sys.stderr)
    return 0 if agreed and all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
