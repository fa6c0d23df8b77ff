"""Prints the time and memory of `load ENGINE MODEL` or `run PROGRAM ARGUMENT...`, as JSON.

It runs as a small process of its own, because a child inherits its parent's peak memory.
"""

import importlib
import json
import resource
import subprocess
import sys
import time
from pathlib import Path


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def load(engine_name: str, model: str) -> dict[str, float]:
    engine = importlib.import_module(engine_name)
    options = engine.SessionOptions()
    options.intra_op_num_threads = 1
    before, start = megabytes("VmRSS"), time.perf_counter()
    session = engine.InferenceSession(model, options)
    seconds = time.perf_counter() - start
    memory = {"peak": megabytes("VmHWM") - before, "kept": megabytes("VmRSS") - before}
    del session
    return {"seconds": seconds, **memory}


def run(*command: str) -> dict[str, float]:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    return {"seconds": seconds, "peak": peak}


print(json.dumps(load(*sys.argv[2:]) if sys.argv[1] == "load" else run(*sys.argv[2:])))
