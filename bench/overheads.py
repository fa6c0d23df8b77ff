"""What is not arithmetic, beside ONNX Runtime: calls, tiny nodes, loading and memory."""

import functools
import multiprocessing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx.numpy_helper
import onnx.parser
from models import Feeds, images, model_path, tokens
from timing import SETTLE_SECONDS, alternate, cpu_name, load_ort, load_sard

LOADERS: dict[str, Callable[..., Any]] = {"sard": load_sard, "ort": load_ort}
MEGABYTE = 1e6


def chain(length: int) -> bytes:
    """Nodes on four floats each, of which every other one cannot join a fused sweep."""
    steps = ["Add({}, x)", "Softmax({})"]
    names = ["x", *(f"v{index}" for index in range(1, length)), "y"]
    nodes = " ".join(f"{names[i + 1]} = {steps[i % 2].format(names[i])}" for i in range(length))
    text = f'<ir_version: 10, opset_import: ["": 21]> g (float[4] x) => (float[4] y) {{ {nodes} }}'
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def print_times(title: str, threads: int, calls: dict[str, Callable[[], object]]) -> None:
    ours, theirs = alternate(calls, settle_seconds=SETTLE_SECONDS if threads > 1 else 0).values()
    unit, scale = ("ms", 1e3) if ours > 1e-3 else ("us", 1e6)
    times = f"{ours * scale:.1f} | {theirs * scale:.1f}"
    print(f"| {title}, {unit} | {threads} | {times} | {theirs / ours:.1f} |")


def time_chain(title: str, length: int, threads: int) -> None:
    feeds = {"x": np.arange(4, dtype=np.float32)}
    calls: dict[str, Any] = {
        engine: functools.partial(load(chain(length), threads).run, None, feeds)
        for engine, load in LOADERS.items()
    }
    np.testing.assert_allclose(calls["sard"]()[0], calls["ort"]()[0], rtol=1e-4)
    print_times(title, threads, calls)


def two_heads(width: int = 512, layers: int = 4) -> bytes:
    """Two equal perceptrons, `a` and `b`, that share only their input."""
    generator = np.random.default_rng(0)
    nodes, weights = [], []
    for head in "ab":
        names = ["x", *(f"{head}{layer}" for layer in range(1, layers)), head]
        for layer in range(layers):
            matrix = generator.standard_normal((width, width), np.float32) / np.float32(width**0.5)
            weights.append(onnx.numpy_helper.from_array(matrix, f"w{head}{layer}"))
            product = f"p{head}{layer}"
            nodes.append(f"{product} = MatMul({names[layer]}, w{head}{layer})")
            nodes.append(f"{names[layer + 1]} = Tanh({product})")
    ports = f"(float[n, {width}] x) => (float[n, {width}] a, float[n, {width}] b)"
    header = '<ir_version: 10, opset_import: ["": 21]>'
    model = onnx.parser.parse_model(f"{header} g {ports} {{ {' '.join(nodes)} }}")
    model.graph.initializer.extend(weights)
    return bytes(model.SerializeToString())


def print_share_of_one_head() -> None:
    session, feeds = load_sard(two_heads()), {"x": np.ones((64, 512), np.float32)}
    asked = {"one": ["a"], "both": ["a", "b"]}
    calls = {title: functools.partial(session.run, names, feeds) for title, names in asked.items()}
    np.testing.assert_array_equal(calls["one"]()[0], calls["both"]()[0])
    one, both = alternate(calls).values()
    print(f"\nOne of two equal heads takes {one / both:.0%} of the time for both (goal: under 60%)")


def time_bound_chain(title: str, length: int) -> None:
    x, calls = np.arange(4, dtype=np.float32), {}
    for engine, load in LOADERS.items():
        session, y = load(chain(length)), np.zeros(4, np.float32)
        binding = session.io_binding()
        binding.bind_cpu_input("x", x)
        binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        calls[engine] = functools.partial(run_bound, session, binding, y)
    np.testing.assert_allclose(calls["sard"](), calls["ort"](), rtol=1e-4)
    print_times(title, 1, dict(calls))


def run_bound(session: Any, binding: Any, output: Any) -> Any:
    session.run_with_iobinding(binding)
    return output


def load_and_run(engine: str, path: Path, feeds: Feeds | None, threads: int = 1) -> None:
    session = LOADERS[engine](path, threads)
    if feeds is not None:
        session.run(None, feeds)


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def memory_growth(engine: str, path: Path, feeds: Feeds) -> int:
    """How far a load and a run raise the process's peak, once the engine has been imported."""
    LOADERS[engine](chain(1))
    before = resident_bytes("VmRSS")
    load_and_run(engine, path, feeds)
    return resident_bytes("VmHWM") - before


def print_memory(title: str, path: Path, feeds: Feeds) -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        ours, theirs = (pool.apply(memory_growth, (e, path, feeds)) / MEGABYTE for e in LOADERS)
    title = f"peak memory of {title}, a file of {path.stat().st_size / MEGABYTE:.0f} MB"
    print(f"| {title} | 1 | {ours:.0f} | {theirs:.0f} | {theirs / ours:.1f} |")


def print_memory_while_lengths_vary(path: Path) -> None:
    session = load_sard(path)
    longest, runs = 16, 10_000
    session.run(None, tokens(longest))
    before = resident_bytes("VmRSS")
    for length in np.random.default_rng(0).integers(1, longest, runs, endpoint=True):
        session.run(None, tokens(length))
    growth = (resident_bytes("VmRSS") - before) / MEGABYTE
    print(f"\n{runs} runs of MiniLM at 1 to {longest} tokens, after the longest: {growth:+.1f} MB")


def main() -> None:
    resnet, minilm = model_path("resnet-50"), model_path("minilm")
    print(f"{cpu_name()}\n")
    print("| work | threads | Sard | ORT | ORT / Sard |\n| --- | ---: | ---: | ---: | ---: |")
    loads = {"loading ResNet-50": None, "the same, to its first result": images()}
    for threads in (1, 2):
        time_chain("one tiny node from Python", 1, threads)
        time_chain("a chain of 1,000 tiny nodes", 1000, threads)
        for title, feeds in loads.items():
            print_times(
                title,
                threads,
                {e: functools.partial(load_and_run, e, resnet, feeds, threads) for e in LOADERS},
            )
    time_bound_chain("one tiny node through an IOBinding", 1)
    print_memory("ResNet-50", resnet, images())
    print_memory("MiniLM", minilm, tokens(128))
    print_memory_while_lengths_vary(minilm)
    print_share_of_one_head()


if __name__ == "__main__":
    main()
