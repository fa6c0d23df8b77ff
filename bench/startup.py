"""Times loads in fresh processes, with the cache and without, and measures what workers share."""

import argparse
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx.parser
from models import CACHE, Feeds, genai_path, images, model_path, tokens
from timing import alternate, cpu_name, load_ort, load_sard

FRESH = multiprocessing.get_context("spawn")
TINY = '<ir_version: 10, opset_import: ["": 21]> g (float[1] x) => (float[1] y) { y = Neg(x) }'


def language_model() -> tuple[Path, Feeds]:
    path = genai_path("HuggingFaceTB/SmolLM2-1.7B-Instruct", "int4") / "model.onnx"
    names = [f"past_key_values.{n}.{part}" for n in range(24) for part in ("key", "value")]
    feeds: Feeds = dict.fromkeys(names, np.zeros((1, 32, 0, 64), np.float32))
    return path, feeds | {name: tokens(8)[name] for name in ("input_ids", "attention_mask")}


def forest() -> tuple[Path, Feeds]:
    import ml_models

    path = ml_models.model_path(ml_models.huge_forest)
    [port] = load_sard(path).get_inputs()
    return path, {port.name: np.zeros((1, ml_models.FEATURES), np.float32)}


MODELS: dict[str, Callable[[], tuple[Path, Feeds]]] = {
    "ResNet-50": lambda: (model_path("resnet-50"), images()),
    "MiniLM": lambda: (model_path("minilm"), tokens(16)),
    "bert-base": lambda: (model_path("bert-base-opset-17"), tokens(16)),
    "SmolLM2-1.7B, int4": language_model,
    "the forest": forest,
}


def load(engine: str, path: Path | bytes, cache: str = "") -> Any:
    os.environ["SARD_CACHE"] = cache
    return load_ort(path, 0) if engine == "ORT" else load_sard(path, 0)


def start(engine: str) -> None:
    """Imports the engine."""
    load(engine, onnx.parser.parse_model(TINY).SerializeToString())


def time_start(engine: str, path: Path, feeds: Feeds, cache: str = "") -> tuple[float, float]:
    """The seconds of the load, and of the first run."""
    start(engine)
    began = time.perf_counter()
    session = load(engine, path, cache)
    loaded = time.perf_counter()
    session.run(None, {port.name: feeds[port.name] for port in session.get_inputs()})
    return loaded - began, time.perf_counter() - loaded


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with FRESH.Pool(1) as pool:
        return pool.apply(function, arguments)


def evict(path: Path) -> None:
    for file in path.parent.glob(f"{path.name}*"):
        with file.open("rb") as opened:
            os.fsync(opened)
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def print_row(name: str, cache: str, rounds: int) -> None:
    path, feeds = MODELS[name]()
    sessions = {"mapped": load("Sard", path, cache), "own": load("Sard", path)}
    feeds = {port.name: feeds[port.name] for port in sessions["own"].get_inputs()}
    np.testing.assert_equal(*(session.run(None, feeds) for session in sessions.values()))
    steady = alternate(
        {key: partial(one.run, None, feeds) for key, one in sessions.items()}, 21, 0.05
    )
    times: dict[str, list[tuple[float, float]]] = {}
    for _ in range(rounds):
        for case in ("ORT evicted", "ORT", "Sard evicted", "Sard", "Sard rehashing", "Sard cached"):
            if "evicted" in case:
                evict(path)
            if "rehashing" in case:  # This changes the files' ctime.
                for file in path.parent.glob(f"{path.name}*"):
                    file.chmod(file.stat().st_mode)
                time.sleep(2.1)
            folder = cache if case in ("Sard rehashing", "Sard cached") else ""
            times.setdefault(case, []).append(
                in_fresh_process(time_start, case.split()[0], path, feeds, folder)
            )
    loads = {case: median(load for load, _ in found) * 1e3 for case, found in times.items()}
    cells = [f"{loads['ORT']:.0f}"]
    for case in ("Sard cached", "Sard rehashing", "Sard", "Sard evicted"):
        theirs = loads["ORT evicted" if "evicted" in case else "ORT"]
        cells.append(f"{loads[case]:.1f} ({theirs / loads[case]:.1f})")
    first = median(map(sum, times["Sard cached"])) * 1e3
    cells.append(f"{first:.1f} ({steady['own'] * 1e3 + loads['ORT'] / 10:.1f})")
    print(f"| {name} | {' | '.join(cells)} | {steady['mapped'] / steady['own']:.2f} |", flush=True)


def memory(field: str) -> int:
    found = re.search(rf"^{field}: +(\d+)", Path("/proc/self/smaps_rollup").read_text(), re.M)
    assert found
    return int(found[1]) * 1024


def serve(path: Path, feeds: Feeds, cache: str, together: Any, shares: Any) -> None:
    start("Sard")
    together.wait()
    before = memory("Pss")
    together.wait()
    session = load("Sard", path, cache)
    session.run(None, feeds)
    together.wait()
    shares.put(memory("Pss") - before)
    together.wait()


def summed_shares(count: int, cache: str) -> float:
    together, shares = FRESH.Barrier(count), FRESH.Queue()
    for _ in range(count):
        FRESH.Process(target=serve, args=(*language_model(), cache, together, shares)).start()
    return float(sum(shares.get() for _ in range(count)) / 1e6)


def table_path(rows: int = 2**20, width: int = 512) -> Path:
    path = CACHE / "table.onnx"
    if not path.exists():
        ports = f"(int64[n] ids) => (float[n, {width}] y)"
        model = onnx.parser.parse_model(
            f"{TINY.partition(' g ')[0]} g {ports} {{ y = Gather(table, ids) }}"
        )
        table = model.graph.initializer.add(
            name="table", data_type=1, dims=[rows, width], data_location=1
        )
        table.external_data.add(key="location", value="table.data")
        np.arange(rows * width, dtype=np.float32).tofile(CACHE / "table.data")
        onnx.save(model, path)
    return path


def look_up(cache: str) -> float:
    start("Sard")
    before = memory("Rss")
    session = load("Sard", table_path(), cache)
    session.run(None, {"ids": np.random.default_rng(0).integers(0, 2**20, 1000)})
    return (memory("Rss") - before) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the rows' names")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{cpu_name()}; milliseconds and, in brackets, ORT's time over Sard's, or the goal\n")
    columns = "ORT | cached | rehashing | uncached | evicted | to the first result | steady runs"
    print(f"| load | {columns} |\n| --- |" + " ---: |" * 7)
    with tempfile.TemporaryDirectory(dir=CACHE) as cache:
        for name in filter(re.compile(options.filter).search, MODELS):
            print_row(name, cache, options.rounds)
        if re.search(options.filter, "workers"):
            load("Sard", language_model()[0], cache)
            one, four = (summed_shares(count, cache) for count in (1, 4))
            print(f"\nFour workers with SmolLM2 take {four:.0f} MB, {four / one:.2f} times one's")
        if re.search(options.filter, "table"):
            load("Sard", table_path(), cache)
            resident = in_fresh_process(look_up, cache)
            print(f"1,000 look-ups in a 2 GB table make {resident:.0f} MB resident")


if __name__ == "__main__":
    main()
