"""Times a token in a loop of the user's own, and measures the generator's memory."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from models import Feeds, genai_path
from timing import SETTLE_SECONDS, alternate, cpu_name, load_ort, load_sard

import sard

CAPACITY, LONG = 4096, 2000
MEMORY = """
import sys, sard
def peak(): return int(next(s for s in open("/proc/self/status") if "VmHWM" in s).split()[1])
before = peak()
list(sard.Generator(sys.argv[1]).generate(range(int(sys.argv[2])), 8, stop_tokens=[]))
print((peak() - before) * 1024)
"""


def feeds_for(session: Any, cached: int, capacity: int) -> Feeds:
    feeds = {"input_ids": np.array([[9]]), "attention_mask": np.ones((1, cached + 1), np.int64)}
    for port in session.get_inputs()[2:]:
        feeds[port.name] = np.full((1, port.shape[1], capacity, 64), 0.01, np.float32)
    return feeds


def bound(module: Any, session: Any, cached: int) -> Callable[[], object]:
    binding = session.io_binding()
    binding.bind_output("logits")
    feeds = feeds_for(session, cached, CAPACITY)
    values = {name: module.OrtValue.ortvalue_from_numpy(array) for name, array in feeds.items()}
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
        if name.startswith("past"):
            binding.bind_ortvalue_output(name.replace("past_key_values", "present"), value)
    return lambda: (session.run_with_iobinding(binding), values)


def print_times(folder: Path, threads: int) -> None:
    ours, theirs = (load(folder / "model.onnx", threads) for load in (load_sard, load_ort))
    for cached in (16, LONG):
        calls = {
            "bound": bound(sard, ours, cached),
            "growing": partial(ours.run, None, feeds_for(ours, cached, cached)),
            "ORT, bound": bound(onnxruntime, theirs, cached),
            "ORT, growing": partial(theirs.run, None, feeds_for(theirs, cached, cached)),
        }
        cells = " | ".join(
            f"{x * 1e3:.1f}" for x in alternate(calls, 5, 0.1, SETTLE_SECONDS).values()
        )
        print(f"| {folder.name} | {threads} | {cached} | {cells} |", flush=True)


def print_memory(folder: Path) -> None:
    command = [sys.executable, "-c", MEMORY, str(folder), str(LONG)]
    peak = int(subprocess.run(command, check=True, capture_output=True).stdout)
    weights = sum(path.stat().st_size for path in folder.glob("model.onnx*"))
    cache = sum(x.nbytes for x in feeds_for(load_sard(folder / "model.onnx"), 0, LONG).values())
    print(f"| {folder.name} | {peak / 1e6:.0f} | {weights / 1e6:.0f} | {cache / 1e6:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["135M", "1.7B"])
    sizes = parser.parse_args().sizes
    folders = [genai_path(f"HuggingFaceTB/SmolLM2-{size}-Instruct", "int4") for size in sizes]
    print(f"{cpu_name()}, ONNX Runtime {onnxruntime.__version__}\n")
    print("| ms | threads | cached | bound | growing | ORT, bound | ORT, growing |")
    print("| --- |" + " ---: |" * 6)
    for folder in folders:
        for threads in (1, 2):
            print_times(folder, threads)
    print(f"\n| MB, with a prompt of {LONG:,} | peak | files | cache |\n| --- |" + " ---: |" * 3)
    for folder in folders:
        print_memory(folder)


if __name__ == "__main__":
    main()
