"""Checks, tunes, times and profiles Sard on this machine's first GPU, and writes report.md.

It needs a Vulkan driver, PyTorch and NumPy, and ends within eight minutes.
"""

import argparse
import ctypes.util
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from architectures import NETWORKS, build, example

KIT = Path(__file__).resolve().parent
DEADLINE = time.monotonic() + 450
# The most that Sard's time should be, as a multiple of PyTorch's.
AIMS = {(1, "fp32"): 1.0, (1, "fp16"): 1.0, (32, "fp16"): 1.3, (32, "fp32"): None}
TOLERANCES = {"fp32": 1e-3, "fp16": 5e-2}


def run(*command: object, seconds: float = 60, **variables: str) -> Any:
    libraries = [KIT / "lib", *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
    if not ctypes.util.find_library("vulkan"):
        libraries.append(KIT / "loader")
    variables |= {"LD_LIBRARY_PATH": ":".join(map(str, filter(None, libraries)))}
    variables |= {"SARD_CACHE": "cache", "SARD_VULKAN_CACHE": "pipelines"}
    left = max(min(seconds, DEADLINE - time.monotonic()), 0.01)
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        timeout=left,
        env=os.environ | variables,
    )
    if done.returncode not in (0, 3):  # The second has a report, which says what is wrong.
        raise RuntimeError(done.stderr.strip()[-2000:] or f"status {done.returncode}")
    return done


def sard(*arguments: object, **options: Any) -> Any:
    return json.loads(run(KIT / "bin/sard", *arguments, "--json", **options).stdout)


def write_weights(name: str, values_of: Callable[[str, Any], Any]) -> None:
    """The kit has only the graphs, and a list of where their weights go."""
    with open(f"models/{name}.data", "wb") as file:
        for key, offset, dtype, shape in json.loads(Path(f"models/{name}.json").read_text()):
            file.seek(offset)
            np.asarray(values_of(key, np.empty(shape, dtype)), dtype).tofile(file)


def check_operators() -> str:
    cases = sard("test", "cases", "--device", "vulkan", seconds=120, SARD_VULKAN_FORCE="1")["cases"]
    failed = [case for case in cases if not case["passed"]]
    listed = "".join(f"\n- {json.dumps(case)[:300]}" for case in failed[:40])
    return f"{len(cases) - len(failed)} of {len(cases)} cases pass{listed}"


def tune(*flags: object, seconds: float) -> str:
    report = sard("tune", *flags, "--seconds", seconds)
    wrong = {c["name"] for k in report["kernels"] for c in k["candidates"] if not c["agrees"]}
    lines = [f"{kernel['work']}: {kernel['winner']}" for kernel in report["kernels"]]
    costs = f"A launch takes {report['launch_us']:.0f} us, and a byte {report['byte_ns']:.3f} ns."
    return (
        f"Tuning: from {report['default_ms']:.3f} to {report['tuned_ms']:.3f} ms, within "
        f"{report['error']:.0e} of the CPU. {costs} In wrong runs: {sorted(wrong) or 'none'}.\n\n"
        + indented(lines)
    )


def indented(lines: list[str]) -> str:
    return "".join(f"    {line}\n" for line in lines)


def profile(*flags: object) -> str:
    trace = run(KIT / "bin/sard", "bench", *flags, "--runs", 3, SARD_VULKAN_TRACE="1").stderr
    laps = re.findall(r"^ *([\d.]+) us  (.*)", trace, re.M)
    totals: dict[str, float] = defaultdict(float)
    for lap, label in laps[-(len(laps) // 4) :]:  # the last of the four runs
        totals[label] += float(lap)
    slowest = sorted(totals, key=totals.__getitem__, reverse=True)[:12]
    heading = (
        f"{len(laps) // 4} commands take {sum(totals.values()):.0f} us. The slowest kinds:\n\n"
    )
    return heading + indented([f"{totals[label]:9.1f} us  {label[:160]}" for label in slowest])


def race(options: argparse.Namespace, name: str, batch: int, precision: str) -> str:
    network, x = build(name), example(name, batch, options.rehearse)
    write_weights(name, lambda key, _: network.state_dict()[key].numpy())
    np.save("x.npy", x.numpy())
    flags = [f"models/{name}.onnx", "--device", "vulkan", "--precision", precision, "-i", "x.npy"]
    flags += ["--fix-dim", f"batch={batch}", "--fix-dim", f"size={x.shape[-1]}"]
    tuning = tune(*flags, seconds=0 if options.rehearse else 8)
    dtype = torch.float16 if precision == "fp16" else torch.float32
    network.to(options.torch_device, dtype)
    if x.ndim == 4:
        network.to(
            memory_format=torch.channels_last if precision == "fp16" else torch.contiguous_format
        )

    # Like Sard's, a call goes from an array on the host to an array on the host.
    def call() -> Any:
        given = x.to(options.torch_device)
        return network(given.to(dtype) if x.ndim == 4 else given).float().cpu().numpy()

    def time_torch() -> float:
        times = [time.perf_counter()]
        while times[-1] < times[0] + 0.4:
            call()
            times.append(time.perf_counter())
        return float(np.median(np.diff(times))) * 1e3

    expected = call()
    sard("run", *flags, "-o", ".")
    error = np.abs(np.load("y.npy") - expected).max() / np.abs(expected).max()
    if not error <= TOLERANCES[precision]:
        raise RuntimeError(f"Sard differs from PyTorch by {error:.1e} of the largest output")
    rounds = range(1 if options.rehearse else 3)
    times = [(sard("bench", *flags, "--seconds", 0.4)["median_ms"], time_torch()) for _ in rounds]
    ours, theirs = map(median, zip(*times, strict=True))
    return (
        f"Sard takes {ours:.3f} ms and PyTorch {theirs:.3f}: **{ours / theirs:.2f}** times as long "
        f"(aim: {AIMS[batch, precision]}). They differ by {error:.0e}.\n\n"
        f"{tuning}\n{profile(*flags)}"
    )


def decode(options: argparse.Namespace) -> str:
    generator = np.random.default_rng(0)

    def values_of(key: str, like: Any) -> Any:
        if like.dtype == np.uint8:
            return np.frombuffer(generator.bytes(like.size), np.uint8)
        return np.full_like(like, 0.002 if "scale" in key else 0.7)

    write_weights("decoder", values_of)
    flags = ["models/decoder.onnx", "--device", "vulkan", "--dim", "sequence_length=1"]
    tuning = tune(*flags, seconds=0 if options.rehearse else 8)
    count = 1 if options.rehearse else 256
    rate = run(sys.executable, "tokens.py", KIT / "lib/libsard.so.1", flags[0], count).stdout
    return (
        f"**{rate.strip()}** tokens a second (aim: 400 on an H100).\n\n{tuning}\n{profile(*flags)}"
    )


def describe(options: argparse.Namespace) -> str:
    module = getattr(torch, torch.device(options.torch_device).type)
    name = "CPU" if options.torch_device == "cpu" else module.get_device_name(options.torch_device)
    listed = run(KIT / "bin/sard", "devices").stdout.splitlines()
    warning = "**A rehearsal on small inputs: its times mean nothing.** " * options.rehearse
    return f"{warning}PyTorch {torch.__version__} runs on {name}. Sard's are:\n\n{indented(listed)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-device", default="cuda", help="the same GPU, such as xpu")
    parser.add_argument("--rehearse", action="store_true", help="accept a software device")
    options = parser.parse_args()
    report = Path("report.md").resolve()
    os.chdir(KIT)
    if options.rehearse:
        os.environ |= {"SARD_VULKAN_ALLOW_SOFTWARE": "1", "SARD_VULKAN_FORCE": "1"}
    # TF32 would be a lower precision than Sard's fp32.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    steps: dict[str, Callable[[], str]] = {"Devices": partial(describe, options)}
    steps["ONNX's cases"] = check_operators
    steps["SmolLM2-1.7B's graph, in 4 bits"] = partial(decode, options)
    for batch, precision in AIMS:
        for name in NETWORKS if batch == 1 or not options.rehearse else []:
            steps[f"{name}, batch {batch}, {precision}"] = partial(
                race, options, name, batch, precision
            )
    text, failures = "# Sard on a GPU\n", 0
    for title, step in steps.items():
        began = time.monotonic()
        try:
            result = step()
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            result, failures = f"**Failed:** {error}", failures + 1
        text += f"\n## {title} ({time.monotonic() - began:.0f} s)\n\n{result}\n"
        report.write_text(text)
        print(f"{title}: {result.splitlines()[0]}", flush=True)
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
