"""The machine's peak, and the arithmetic that a model needs: together, a share of peak."""

import ctypes
import functools
import json
import math
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from models import Feeds

STEPS = 2_000_000

Shape = list[int]


def _product(inputs: list[Shape], output: Shape) -> int:
    return math.prod(output) * inputs[0][-1]


def _recurrence(inputs: list[Shape], _: Shape) -> int:
    return math.prod(inputs[0][:2]) * (math.prod(inputs[1]) + math.prod(inputs[2]))


MULTIPLY_ADDS: dict[str, Callable[[list[Shape], Shape], int]] = {
    "Conv": lambda inputs, output: math.prod(output) * math.prod(inputs[1][1:]),
    "ConvTranspose": lambda inputs, _: math.prod(inputs[0]) * math.prod(inputs[1][1:]),
    "Gemm": _product,
    "MatMul": _product,
    "GRU": _recurrence,
    "LSTM": _recurrence,
}


@functools.cache
def compiled_loops() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "peak.so"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run(
            ["cc", *flags, Path(__file__).with_name("peak.c"), "-o", library], check=True
        )
        return ctypes.CDLL(str(library))


def bandwidth(threads: int) -> float:
    """The bytes a second that so many threads read from memory, with or without prefetches."""
    read = compiled_loops().read_memory
    read.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int]
    size = 1_000_055_808  # Places a power of two apart would compete for the caches' sets.
    memory, share = np.ones(size + 64, np.uint8), size // threads
    first = memory.ctypes.data + -memory.ctypes.data % 64
    starts = [first + share * thread for thread in range(threads)]
    with ThreadPoolExecutor(threads) as pool:

        def seconds(prefetches: bool) -> float:
            arguments = starts, [share] * threads, [prefetches] * threads
            times = timeit.repeat(lambda: list(pool.map(read, *arguments)), number=1)
            return statistics.median(times)

        return size / min(seconds(True), seconds(False))


@functools.cache
def peak_loop() -> tuple[Callable[[], int], int]:
    """A call that keeps one core's arithmetic units full, and the operations that it does."""
    function = compiled_loops().multiply_add
    function.argtypes = [ctypes.c_int64]
    function.restype = ctypes.c_int64
    return functools.partial(function, STEPS), function(STEPS)


def count_operations(model: Path | bytes, feeds: Feeds) -> int:
    """Twice the multiply-adds of the model's products and convolutions, done the direct way.

    The shapes come from ONNX Runtime's profile of the graph as it is written.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(model, options)
        session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    total = 0
    for node in (event["args"] for event in events if event["cat"] == "Node"):
        if node["op_name"] not in MULTIPLY_ADDS:
            continue
        inputs = [shape for entry in node["input_type_shape"] for shape in entry.values()]
        (output,) = node["output_type_shape"][0].values()
        total += 2 * MULTIPLY_ADDS[node["op_name"]](inputs, output)
    return total
