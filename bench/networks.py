"""Times real networks and a large matrix product beside ONNX Runtime, as a Markdown table."""

import argparse
import functools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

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
from timing import SETTLE_SECONDS, cpu_name, load_ort, load_sard, take_turns

TOLERANCES = {"fp32": 1e-4, "bf16": 2e-2}
ROUND_SECONDS = 0.05
MATRIX_SIDE = 1024


@dataclass(frozen=True)
class Workload:
    title: str
    model: Callable[[], Path | bytes]
    feeds: Callable[[], Feeds | list[Feeds]]  # A list is a series of calls.
    precision: str = "fp32"  # Sard's; its peers always compute in fp32.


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


def network(title: str, name: str, feeds: Callable[[], Feeds | list[Feeds]] = images) -> Workload:
    return Workload(title, functools.partial(model_path, name), feeds)


WORKLOADS = [
    Workload(f"matrix product, {MATRIX_SIDE} cubed", product_model, lambda: {"x": square(0)}),
    network("ResNet-50", "resnet-50"),
    network("MobileNetV2", "mobilenet-v2"),
    network("EfficientNet-B0", "efficientnet-b0"),
    network("MiniLM, 128 tokens", "minilm", lambda: tokens(128)),
    Workload(
        "MiniLM, 128 tokens, in bf16", lambda: model_path("minilm"), lambda: tokens(128), "bf16"
    ),
    network("MiniLM, 16 tokens", "minilm", lambda: tokens(16)),
    network(
        "MiniLM, 8 to 64 tokens in turn", "minilm", lambda: [tokens(n) for n in range(8, 65, 7)]
    ),
    network("ViT-base", "vit-base"),
    network("SSDLite, with its NonMaxSuppression", "ssdlite", lambda: images(side=320)),
    network("GPT-2, a prompt of 128 tokens", "gpt2", lambda: gpt2_step(128, 0)),
    network("GPT-2, one token after 128", "gpt2", lambda: gpt2_step(1, 128)),
    network("LSTM, two layers of 256, 100 steps", "lstm", steps),
    network("GRU of 256, 100 steps", "gru", steps),
    network("whisper-tiny, 30 s and 16 tokens", "whisper-tiny", speech),
    network("Piper, 60 phonemes", "piper", phonemes),
]


# These are measured only when a filter is given.
BATCHES = [
    network("batch 16: ResNet-50", "resnet-50", lambda: images(16)),
    network("batch 16: MobileNetV2", "mobilenet-v2", lambda: images(16)),
    network("batch 16: EfficientNet-B0", "efficientnet-b0", lambda: images(16)),
    network("batch 16: MiniLM, 128 tokens", "minilm", lambda: tokens(*[128] * 16)),
    network("batch 16: ViT-base", "vit-base", lambda: images(16)),
    network("batch 16: SSDLite", "ssdlite-16", lambda: images(16, 320)),
    network("batch 16: GPT-2, a prompt", "gpt2-16", lambda: gpt2_step(128, 0, 16)),
    network("batch 16: GPT-2, one token", "gpt2-16", lambda: gpt2_step(1, 128, 16)),
    network("batch 16: LSTM", "lstm-16", lambda: steps(batch=16)),
    network("batch 16: GRU", "gru-16", lambda: steps(batch=16)),
    network("batch 16: whisper-tiny", "whisper-tiny-16", lambda: speech(16)),
    network("batch 16: Piper", "piper", lambda: phonemes(batch=16)),
]

COLUMNS = ["work", "threads", "Sard, ms", "ORT, ms", "speed-up", "Sard, of peak", "ORT, of peak"]
COLUMNS += ["peak, GFLOP/s", "difference"]
OPENVINO_COLUMNS = ["OpenVINO, ms", "speed-up"]


def load_openvino(model: Path | bytes, threads: int, calls: list[Feeds]) -> Callable[[], object]:
    """OpenVINO held to fp32, and told the shapes where they never change."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It reports usage.
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    if len(calls) == 1:
        graph.reshape({name: list(array.shape) for name, array in calls[0].items()})
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    settings |= {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: [request.infer(feeds, share_inputs=True) for feeds in calls]


@dataclass(frozen=True)
class Result:
    workload: Workload
    threads: int
    agrees: bool
    speed_ups: dict[str, float]  # by peer


def measure(workload: Workload, threads: int, rounds: int, with_openvino: bool) -> Result:
    """Prints the workload's row."""
    model, given = workload.model(), workload.feeds()
    calls = given if isinstance(given, list) else [given]
    operations = sum(count_operations(model, feeds) for feeds in calls)
    ours, theirs = load_sard(model, threads, workload.precision), load_ort(model, threads)
    error = max(relative_error(ours.run(None, feeds), theirs.run(None, feeds)) for feeds in calls)
    loop, loop_operations = peak_loop()
    contenders: dict[str, Callable[[], object]] = {
        "sard": lambda: [ours.run(None, feeds) for feeds in calls],
        "ort": lambda: [theirs.run(None, feeds) for feeds in calls],
        "peak": loop,
    }
    if with_openvino:
        contenders["openvino"] = load_openvino(model, threads, calls)
    times = take_turns(contenders, rounds, ROUND_SECONDS, SETTLE_SECONDS if threads > 1 else 0)
    peak = threads * loop_operations / min(times["peak"])

    def milliseconds(engine: str) -> str:
        return f"{median(times[engine]) / len(calls) * 1e3:.2f}"

    peers = ["ort", "openvino"][: 1 + with_openvino]
    speed_ups = {peer: median(np.divide(times[peer], times["sard"])) for peer in peers}

    cells = [workload.title, str(threads), milliseconds("sard"), milliseconds("ort")]
    cells.append(f"{speed_ups['ort']:.2f}")
    cells += [f"{operations / min(times[engine]) / peak:.0%}" for engine in ("sard", "ort")]
    cells += [f"{peak / 1e9:.0f}", f"{error:.0e}"]
    cells += [milliseconds("openvino"), f"{speed_ups['openvino']:.2f}"] if with_openvino else []
    print(f"| {' | '.join(cells)} |", flush=True)
    return Result(workload, threads, error <= TOLERANCES[workload.precision], speed_ups)


def print_means(results: list[Result], threads: int) -> None:
    networks = [
        result.speed_ups
        for result in results
        if result.threads == threads
        and result.workload.precision == "fp32"
        and result.workload.model is not product_model
    ]
    for peer in networks[0] if networks else []:
        mean = geometric_mean(speed_ups[peer] for speed_ups in networks)
        print(f"Over {peer} on {threads}: {mean:.2f} in the geometric mean of the fp32 networks")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="^(?!batch)", help="a pattern for the titles")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--openvino", action="store_true", help="time OpenVINO too")
    options = parser.parse_args()
    chosen = [work for work in WORKLOADS + BATCHES if re.search(options.filter, work.title, re.I)]
    for workload in chosen:
        workload.model()  # Downloads and exports come before any timing.
    columns = COLUMNS + OPENVINO_COLUMNS * options.openvino
    print(f"{cpu_name()}, ONNX Runtime {onnxruntime.__version__}\n")
    print(f"| {' | '.join(columns)} |\n| --- |" + " ---: |" * (len(columns) - 1))
    results = [
        measure(workload, threads, options.rounds, options.openvino)
        for workload in chosen
        for threads in options.threads
    ]
    print()
    for threads in options.threads:
        print_means(results, threads)
    agreed = [result.agrees for result in results]
    if not all(agreed):
        print(f"Some outputs differ by more than {TOLERANCES} of the largest.", file=sys.stderr)
    return 0 if agreed and all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
