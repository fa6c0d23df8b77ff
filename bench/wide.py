"""Times ordinary exports of many kinds beside the peers: in float, in float16 and quantized."""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
import onnxruntime
from models import Feeds, float16_path, model_path, saved_feeds
from networks import Engine, load_openvino
from quantized_models import distance, load_exact_ort, quantized_path
from timing import SETTLE_SECONDS, cpu_name, load_ort, load_sard, take_turns

CONVOLUTIONAL = """
resnext-50 regnet-y-800mf shufflenet-v2 densenet-121 inception-v3 vgg-16 squeezenet mobilenet-v3
efficientnet-v2-s csp-darknet fcos deeplab-resnet-50 deeplab-mobilenet edsr fsrcnn diffusion-decoder
r3d-18 r2plus1d-18 medical-u-net hifi-gan
googlenet res2net-50 ghostnet hrnet-small lr-aspp style-transfer s3d
mnasnet dla-34 vovnet-39 xception resnest-26 mc3-18
""".split()
OTHERS = """
convnext-tiny swin-tiny mobilevit-s beit-small segformer-b0 wav2vec2 dlrm t5-encoder modernbert
deberta cross-encoder
poolformer-s12 levit-128 mpnet-reranker
pvt-v2-b1 mixer-s hubert electra-reranker
""".split()
ROUND_SECONDS = 0.05

Loader = Callable[[Path, int, Feeds], Engine]


def session(load: Callable[[Path, int], Any]) -> Loader:
    return lambda path, threads, _: partial(load(path, threads).run, None)


ENGINES: dict[str, Loader] = {
    "Sard": session(load_sard),
    "fast": session(partial(load_sard, precision="fast")),
    "ORT": session(load_ort),
    "exact ORT": session(load_exact_ort),
    "OpenVINO in fp32": lambda path, threads, feeds: load_openvino(path, threads, [feeds], True),
    "OpenVINO": lambda path, threads, feeds: load_openvino(path, threads, [feeds], False),
}


@dataclass(frozen=True)
class Form:
    path: Callable[[str], Path]
    ratios: list[tuple[str, str]]  # one of Sard's precisions, and a peer


PEERS = [("Sard", "ORT"), ("Sard", "OpenVINO in fp32")]
FORMS = {
    "float": Form(model_path, [*PEERS, ("fast", "ORT"), ("fast", "OpenVINO")]),
    "float16": Form(lambda name: float16_path(model_path(name)), PEERS),
    "qdq": Form(partial(quantized_path, recipe="qdq-unsigned"), [*PEERS, ("Sard", "exact ORT")]),
    "dynamic": Form(partial(quantized_path, recipe="dynamic"), [*PEERS, ("Sard", "exact ORT")]),
}


@dataclass(frozen=True)
class Row:
    milliseconds: float
    ratios: list[float]  # NaN where the peer cannot run the model
    errors: dict[str, float]  # from the float model on ONNX Runtime


def feeds_for(name: str, form: str) -> Feeds:
    feeds = saved_feeds(f"wide-{name}")
    if form != "float16":
        return feeds
    return {key: x.astype(np.float16) if x.dtype.kind == "f" else x for key, x in feeds.items()}


def load(engine: str, name: str, form: str, threads: int) -> Callable[[], list[Any]]:
    feeds = feeds_for(name, form)
    return partial(ENGINES[engine](FORMS[form].path(f"wide-{name}"), threads, feeds), feeds)


@cache
def can_run(peer: str, name: str, form: str) -> bool:
    """It is tried in a process of its own, since OpenVINO crashes on some quantized models."""
    code = f"import wide; wide.load({peer!r}, {name!r}, {form!r}, 2)()"
    status = subprocess.run([sys.executable, "-c", code], capture_output=True).returncode
    if status != 0:
        print(f"{peer} cannot run {name} as {form}: status {status}", file=sys.stderr)
    return status == 0


def measure(name: str, form: str, threads: int, rounds: int) -> Row:
    expected = load("ORT", name, "float", 0)()
    pairs = [pair for pair in FORMS[form].ratios if can_run(pair[1], name, form)]
    engines = dict.fromkeys(["Sard", *(engine for pair in pairs for engine in pair)])
    calls = {engine: load(engine, name, form, threads) for engine in engines}
    errors = {engine: distance(call(), expected) for engine, call in calls.items()}
    times = take_turns(calls, rounds, ROUND_SECONDS, SETTLE_SECONDS if threads > 1 else 0)
    ratios = [
        float(median(np.divide(times[peer], times[ours]))) if peer in times else np.nan
        for ours, peer in FORMS[form].ratios
    ]
    return Row(median(times["Sard"]) * 1e3, ratios, errors)


def print_table(names: list[str], form: str, threads: list[int], rounds: int) -> bool:
    """Returns whether Sard is about as close to the float model as the peers are."""
    ratios = [f"{ours} over {peer}" for ours, peer in FORMS[form].ratios]
    other = "fast" if form == "float" else "ORT"
    print(f"\n| {form} | ms | {' | '.join(ratios)} | Sard's error | {other}'s |")
    print("| --- |" + " ---: |" * (len(ratios) + 3))

    def cells(table: np.typing.ArrayLike) -> str:
        return " | ".join(" / ".join(f"{x:.2f}" for x in cell) for cell in np.transpose(table))

    found, agrees = [], True
    for name in names:
        if not can_run("ORT", name, form):
            continue  # Its tools could not convert the model, or broke it.
        rows = [measure(name, form, count, rounds) for count in threads]
        errors = rows[0].errors
        # Some seeded networks magnify rounding, which the peers' errors show too.
        agrees &= errors["Sard"] <= max(1e-4, 3 * errors["ORT"], 3 * errors.get(PEERS[1][1], 0))
        found.append([row.ratios for row in rows])
        figures = cells([[row.milliseconds, *row.ratios] for row in rows])
        error_cells = f"{errors['Sard']:.0e} | {errors[other]:.0e}"
        print(f"| {name} | {figures} | {error_cells} |", flush=True)
    means = np.apply_along_axis(lambda x: geometric_mean(x[x > 0]), 0, np.array(found))
    print(f"| geometric mean | | {cells(means)} | | |")
    print(f"| the worst | | {cells(np.nanmin(found, 0))} | | |")
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the names")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    names = [name for name in CONVOLUTIONAL + OTHERS if re.search(options.filter, name)]
    print(f"{cpu_name()}, ONNX Runtime {onnxruntime.__version__}")
    agreed = [print_table(names, form, options.threads, options.rounds) for form in options.forms]
    if not all(agreed):
        print("Some of Sard's errors are more than three times the peers'.", file=sys.stderr)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
