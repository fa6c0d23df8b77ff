"""Timing that a noisy machine cannot bias: the contenders take turns, round after round."""

from __future__ import annotations

import platform
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import sard

# ORT's idle threads spin for a while, and would take a core from the next contender.
SETTLE_SECONDS = 0.05


def alternate(
    calls: Mapping[str, Callable[[], object]],
    rounds: int = 9,
    round_seconds: float = 0.1,
    settle_seconds: float = 0.0,
) -> dict[str, float]:
    """Seconds per call for each contender: the median of its rounds."""
    samples = take_turns(calls, rounds, round_seconds, settle_seconds)
    return {name: statistics.median(times) for name, times in samples.items()}


def take_turns(
    calls: Mapping[str, Callable[[], object]],
    rounds: int,
    round_seconds: float,
    settle_seconds: float,
) -> dict[str, list[float]]:
    """Seconds per call for each contender, in each round.

    A round is one call that warms the caches, and then as many as fit in `round_seconds`. Pass
    SETTLE_SECONDS when the contenders use more than one thread.
    """
    repeats = {name: _calls_that_fit(call, round_seconds) for name, call in calls.items()}
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(settle_seconds)
            call()
            samples[name].append(_seconds_for(call, repeats[name]) / repeats[name])
    return samples


def _seconds_for(call: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return time.perf_counter() - start


def _calls_that_fit(call: Callable[[], object], seconds: float) -> int:
    call()
    repeats = 1
    while (taken := _seconds_for(call, repeats)) < seconds / 10:
        repeats *= 4
    return max(1, round(repeats * seconds / taken))


def cpu_name() -> str:
    """The processor's name, with the family and model numbers that virtual machines still show."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    fields = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    if "model name" not in fields:
        return platform.machine()
    vectors = "AVX-512" if "avx512f" in fields["flags"].split() else "no AVX-512"
    numbers = f"family {fields['cpu family']}, model {fields['model']}"
    return f"{fields['model name']} ({numbers}; {vectors})"


def load_sard(
    model: Path | bytes, threads: int = 1, precision: str = "fp32"
) -> sard.InferenceSession:
    options = sard.SessionOptions(precision=precision)
    options.intra_op_num_threads = threads
    return sard.InferenceSession(model, options)


def load_ort(model: Path | bytes, threads: int = 1) -> Any:
    """ONNX Runtime with all its optimizations on."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
