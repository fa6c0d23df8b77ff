"""Times real networks and a large matrix product beside the peers, as Markdown tables."""

import argparse
import functools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
import onnxruntime
from models import (
    Feeds,
    gpt2_step,
    images,
    model_path,
    phonemes,
    relative_error,
    spectrum,
    speech,
    steps,
    tokens,
)
from onnx import TensorProto, helper, numpy_helper
from peak import count_operations, peak_loop
from timing import SETTLE_SECONDS, cpu_name, load_ort, load_sard, take_turns

# Of the largest output. Seeded networks magnify rounding more than trained ones; see accuracy.py.
TOLERANCES = {"fp32": 1e-4, "fast": 1e-2}
ROUND_SECONDS = 0.05
MATRIX_SIDE = 1024

Outputs = list[Any]


@dataclass(frozen=True)
class Workload:
    title: str
    model: Callable[[], Path | bytes]
    feeds: Callable[[], Feeds | list[Feeds]]  # A list is a series of calls.
    # What is compared after rounding, which reorders tied detections and shifts a sound's phase.
    essence: Callable[[Outputs], Outputs] = list
    magnifies_rounding: bool = False  # so that ONNX Runtime's optimizations move it past the bound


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
    essences: dict[str, Callable[[Outputs], Outputs]] = {
        "ssdlite": lambda outputs: outputs[1::3],
        "piper": lambda outputs: [spectrum(outputs[0]).mean(0)],
    }
    essence = essences.get(name.removesuffix("-16"), list)
    return Workload(title, functools.partial(model_path, name), feeds, essence, name == "piper")


WORKLOADS = [
    Workload(f"matrix product, {MATRIX_SIDE} cubed", product_model, lambda: {"x": square(0)}),
    network("ResNet-50", "resnet-50"),
    network("U-Net", "u-net"),
    network("MobileNetV2", "mobilenet-v2"),
    network("EfficientNet-B0", "efficientnet-b0"),
    network("MiniLM, 128 tokens", "minilm", lambda: tokens(128)),
    network("MiniLM, 16 tokens", "minilm", lambda: tokens(16)),
    network(
        "MiniLM, 8 to 64 tokens in turn", "minilm", lambda: [tokens(n) for n in range(8, 65, 7)]
    ),
    network(
        "bert-base, 128 tokens",
        "bert-base-opset-17",
        lambda: {"input_ids": tokens(128)["input_ids"]},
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

# Each table has one of Sard's precisions, and the peers that it is measured against.
TABLES = {"fp32": ["ORT", "OpenVINO in fp32"], "fast": ["ORT", "OpenVINO"]}

Engine = Callable[[Feeds], Outputs]


def load_plain_ort(model: Path | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def load_openvino(model: Path | bytes, threads: int, calls: list[Feeds], fp32: bool) -> Engine:
    """It is told the shapes where they never change. As it comes, it uses bfloat16 if it can."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It reports usage.
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    if len(calls) == 1:
        graph.reshape({name: list(array.shape) for name, array in calls[0].items()})
    settings: dict[str, object] = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    settings["PERFORMANCE_HINT"] = "LATENCY"
    if fp32:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda feeds: list(request.infer(feeds, share_inputs=True).to_tuple())


@dataclass(frozen=True)
class Result:
    workload: Workload
    threads: int
    times: dict[str, list[float]]  # of a call, by engine and round
    errors: dict[str, float]  # from ONNX Runtime's outputs
    tolerances: dict[str, float]
    peak_seconds: float  # that the arithmetic would take at the float peak

    def speed_up(self, precision: str, peer: str) -> float:
        return float(median(np.divide(self.times[peer], self.times[precision])))

    def cells(self, precision: str, peers: list[str]) -> list[str]:
        times = self.times[precision]
        cells = [self.workload.title, str(self.threads), f"{median(times) * 1e3:.2f}"]
        cells += [f"{self.peak_seconds / min(times):.0%}", f"{self.errors[precision]:.0e}"]
        cells += [f"{self.speed_up(precision, peer):.2f}" for peer in peers]
        return cells + [f"{self.errors[peer]:.0e}" for peer in peers[1:]]


def measure(workload: Workload, threads: int, rounds: int, with_openvino: bool) -> Result:
    print(f"Timing {workload.title} on {threads}", file=sys.stderr)
    model, given = workload.model(), workload.feeds()
    calls = given if isinstance(given, list) else [given]
    operations = sum(count_operations(model, feeds) for feeds in calls) / len(calls)
    sessions = {name: load_sard(model, threads, name) for name in TABLES}
    sessions["ORT"] = load_ort(model, threads)
    engines: dict[str, Engine] = {
        name: functools.partial(session.run, None) for name, session in sessions.items()
    }
    if with_openvino:
        engines["OpenVINO"] = load_openvino(model, threads, calls, False)
        engines["OpenVINO in fp32"] = load_openvino(model, threads, calls, True)

    def run(engine: Engine) -> list[Outputs]:
        return [engine(feeds) for feeds in calls]

    def error(name: str) -> float:
        essence = list if name == "fp32" else workload.essence
        pairs = zip(run(engines[name]), expected, strict=True)
        return max(relative_error(essence(got), essence(want)) for got, want in pairs)

    expected = run(engines["ORT"])
    errors = {name: error(name) for name in engines}
    tolerances = dict(TOLERANCES)
    if workload.magnifies_rounding:
        plain = run(functools.partial(load_plain_ort(model).run, None))
        own = max(map(relative_error, plain, expected))
        tolerances["fp32"] = max(tolerances["fp32"], 3 * own)
    loop, loop_operations = peak_loop()
    contenders: dict[str, Callable[[], object]] = {"peak": loop}
    contenders |= {name: functools.partial(run, engine) for name, engine in engines.items()}
    times = take_turns(contenders, rounds, ROUND_SECONDS, SETTLE_SECONDS if threads > 1 else 0)
    peak = threads * loop_operations / min(times.pop("peak"))
    per_call = {name: [time / len(calls) for time in found] for name, found in times.items()}
    return Result(workload, threads, per_call, errors, tolerances, operations / peak)


def print_table(results: list[Result], precision: str, peers: list[str]) -> None:
    columns = ["work", "threads", f"{precision}, ms", "of the float peak", "error"]
    columns += [f"over {peer}" for peer in peers] + ["its error"] * (len(peers) - 1)
    print(f"\n| {' | '.join(columns)} |\n| --- |" + " ---: |" * (len(columns) - 1))
    for result in results:
        print(f"| {' | '.join(result.cells(precision, peers))} |")
    networks = [result for result in results if result.workload.model is not product_model]
    for threads in sorted({result.threads for result in networks}):
        means = [
            geometric_mean(r.speed_up(precision, peer) for r in networks if r.threads == threads)
            for peer in peers
        ]
        cells = " | ".join([*(f"{mean:.2f}" for mean in means), *[""] * (len(peers) - 1)])
        print(f"| geometric mean of the networks | {threads} | | | | {cells} |")


def save_plot(results: list[Result], path: Path) -> None:
    from plot import draw_speed_ups  # Tests import this file without matplotlib.

    series = {name: [result.speed_up(name, "ORT") for result in results] for name in TABLES}
    caption = f"ONNX Runtime's time over Sard's, threads: {results[0].threads}\n{cpu_name()}"
    draw_speed_ups([result.workload.title for result in results], series, caption, path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="^(?!batch)", help="a pattern for the titles")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--openvino", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--plot", type=Path, help="an image of the first thread count's speed-ups")
    options = parser.parse_args()
    chosen = [work for work in WORKLOADS + BATCHES if re.search(options.filter, work.title, re.I)]
    for workload in chosen:
        workload.model()  # Downloads and exports come before any timing.
    results = [
        measure(workload, threads, options.rounds, options.openvino)
        for workload in chosen
        for threads in options.threads
    ]
    print(f"{cpu_name()}, ONNX Runtime {onnxruntime.__version__}")
    for precision, peers in TABLES.items():
        print_table(results, precision, peers[: 1 + options.openvino])
    if options.plot:
        save_plot([r for r in results if r.threads == options.threads[0]], options.plot)
    faults = [
        f"{r.workload.title} in {name} is off by {r.errors[name]:.0e}; the bound is {most:.0e}"
        for r in results
        for name, most in r.tolerances.items()
        if not r.errors[name] <= most
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 0 if results and not faults else 1


if __name__ == "__main__":
    sys.exit(main())
