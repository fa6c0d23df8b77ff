"""Times the npm package beside onnxruntime-web on WebAssembly, in Chromium.

Each contender has a page of its own. The error is the largest difference from that peer in one
output, over its largest value.
"""

import argparse
import gzip
import json
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import ml_models
import numpy as np
from browser import chromium, from_json, to_json
from file_server import serving
from low_bit_models import language_model_step, low_bit_model_path
from models import Feeds, images, model_path, relative_error, speech, tokens
from quantized_models import quantized_path
from timing import SETTLE_SECONDS, cpu_name, load_sard

BENCH = Path(__file__).resolve().parent
SARD = BENCH.parent / "web/dist"
ORT = BENCH.parent / "web/node_modules/onnxruntime-web/dist"
# The peer's smallest build, which has WebAssembly alone.
CONTENDERS = {
    "ORT": {"module": "./ort/ort.wasm.min.mjs", "options": {}},
    "fp32": {"module": "./sard/index.js", "options": {}},
    "fast": {"module": "./sard/index.js", "options": {"precision": "fast"}},
}
ROUND_SECONDS = 0.2
TREES = "XGBoost, 10,000 rows"


def trees() -> tuple[Path, Feeds]:
    path = ml_models.model_path(ml_models.xgboost_trees)
    return path, {load_sard(path).get_inputs()[0].name: ml_models.numbers(10_000)[0]}


WORKLOADS: dict[str, Callable[[], tuple[Path, Feeds]]] = {
    "MiniLM, 128 tokens": lambda: (model_path("minilm"), tokens(128)),
    "int8 MiniLM, 128 tokens": lambda: (quantized_path("minilm", "dynamic"), tokens(128)),
    "MobileNetV2": lambda: (model_path("mobilenet-v2"), images()),
    "ResNet-50": lambda: (model_path("resnet-50"), images()),
    "whisper-tiny": lambda: (model_path("whisper-tiny"), speech()),
    "a 4-bit token": lambda: (low_bit_model_path(0), language_model_step()),
    TREES: trees,
}


@contextmanager
def served(model: Path, feeds: Feeds) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "feeds.json").write_text(json.dumps({k: to_json(v) for k, v in feeds.items()}))
        files = {"model.onnx": model, "web_page.js": BENCH / "web_page.js"}
        with serving({"": folder, "sard": SARD, "ort": ORT} | files) as address:
            yield address


def call(page: Any, function: str, argument: object) -> Any:
    return page.evaluate(f"async (x) => (await import('/web_page.js')).{function}(x)", argument)


def start(
    browser: Any, address: str, name: str, threads: int, compared: int = 0
) -> tuple[Any, float, Any]:
    page = browser.new_page()
    page.goto(address)
    seconds, output = call(
        page, "start", CONTENDERS[name] | {"threads": threads, "compared": compared}
    )
    return page, seconds, from_json(output)


def print_row(browser: Any, title: str, address: str, threads: int, rounds: int) -> list[float]:
    started = {n: start(browser, address, n, threads, int(title == TREES)) for n in CONTENDERS}
    times: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    for _ in range(1 + rounds):  # The first round lets the browser finish compiling.
        for name, (page, _, _) in started.items():
            time.sleep(SETTLE_SECONDS)
            times[name].append(call(page, "time", ROUND_SECONDS))
    cells, ratios = [title, str(threads), f"{median(times['ORT'][1:]) * 1e3:.1f}"], []
    for name in ("fp32", "fast"):
        ratios.append(float(np.median(np.divide(times["ORT"], times[name])[1:])))
        error = relative_error([started[name][2]], [started["ORT"][2]])
        cells += [f"{ratios[-1]:.2f}", f"{error:.0e}"]
    print(f"| {' | '.join(cells)} |", flush=True)
    for page, _, _ in started.values():
        page.context.close()
    return ratios


def print_start(browser: Any, rounds: int) -> None:
    ours = [*SARD.glob("*.js"), SARD / "relaxed.wasm"]
    theirs = [ORT / "ort.wasm.min.mjs", *ORT.glob("ort-wasm-simd-threaded.[mw][ja]s*")]
    sizes = [sum(len(gzip.compress(f.read_bytes())) for f in fs) / 1e6 for fs in (ours, theirs)]
    print(f"\nThe download, with gzip: {sizes[0]:.2f} MB, against {sizes[1]:.2f}")
    times: dict[str, list[float]] = {"fp32": [], "ORT": []}
    with served(model_path("minilm"), tokens(16)) as address:
        for name in [*times] * rounds:
            page, seconds, _ = start(browser, address, name, 1)
            times[name].append(seconds * 1e3)
            page.context.close()
    first, peers = map(median, times.values())
    print(f"From the import to MiniLM's first result: {first:.0f} ms, against {peers:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for titles, or 'start'")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    version = json.loads((ORT.parent / "package.json").read_text())["version"]
    ratios: dict[int, list[list[float]]] = {}
    with chromium() as browser:
        print(f"{cpu_name()}, Chromium {browser.version}, onnxruntime-web {version}\n")
        print("| work | threads | ORT, ms | over ORT | error | fast over ORT | error |")
        print("| --- |" + " ---: |" * 6)
        for title in filter(re.compile(options.filter).search, WORKLOADS):
            with served(*WORKLOADS[title]()) as address:
                for threads in options.threads:
                    row = print_row(browser, title, address, threads, options.rounds)
                    if title != TREES:
                        ratios.setdefault(threads, []).append(row)
        for threads, rows in ratios.items():
            exact, fast = map(geometric_mean, zip(*rows, strict=True))
            print(
                f"| geometric mean of the networks | {threads} | | {exact:.2f} | | {fast:.2f} | |"
            )
        if re.search(options.filter, "start"):
            print_start(browser, options.rounds)


if __name__ == "__main__":
    main()
