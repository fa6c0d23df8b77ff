"""Times classical models against ONNX Runtime, their own libraries and the tree compilers."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ml_models
import numpy as np
from ml_models import Array, Workload
from ml_rivals import tree_rivals
from timing import alternate, cpu_name, load_ort, load_sard

import sard

PROBE = Path(__file__).with_name("footprint.py")


@dataclass(frozen=True)
class Case:
    title: str
    train: Callable[[], Workload]
    batch_goal: int
    batch_goal_without_avx512: int
    row_goal: int
    is_trees: bool = False


CASES = {
    "lightgbm": Case("LightGBM, 500 trees", ml_models.lightgbm_trees, 15, 12, 4, True),
    "xgboost": Case("XGBoost, 500 trees of depth 6", ml_models.xgboost_trees, 15, 12, 4, True),
    "mixed": Case("LightGBM with NaNs and categories", ml_models.mixed_trees, 10, 8, 3, True),
    "forest": Case("random forest, 100 deep trees", ml_models.forest, 6, 6, 4, True),
    "extra": Case("extra trees, 80 of depth 13", ml_models.extra_trees, 8, 8, 5, True),
    "svc": Case("RBF SVC", ml_models.svc, 10, 10, 2),
    "text": Case("TF-IDF and a linear model", ml_models.text, 10, 10, 5),
    "one_hot": Case("one-hot table and a linear model", ml_models.one_hot_table, 3, 3, 2),
}
PARTS = [*CASES, "load", "score"]


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} us" if seconds < 9.9e-4 else f"{seconds * 1e3:.4g} ms"


def versus(ratio: float, goal: float) -> str:
    return f"{ratio:.1f} (goal {goal}{'' if ratio >= goal else ', missed'})"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    if len(lines) > 2:
        print("\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def probabilities(outputs: list[Any]) -> Array:
    scores = outputs[1]
    return np.array([[*row.values()] for row in scores] if isinstance(scores, list) else scores)


def one_by_one(call: Callable[[Any], object], rows: Sequence[Any]) -> Callable[[], None]:
    """Each call sees another row: repeating one would flatter caches and branch predictors."""

    def run() -> None:
        for row in rows:
            call(row)

    return run


def measure(case: Case, rounds: int, with_rivals: bool) -> tuple[dict[str, float], ...]:
    """Seconds per batch and per single row, for each contender."""
    workload = ml_models.cached(case.train)
    feeds = workload.feeds
    sessions = {"Sard": load_sard(workload.model), "ORT": load_ort(workload.model)}
    calls = {name: partial(session.run, None) for name, session in sessions.items()}
    ours = probabilities(calls["Sard"](feeds))
    # ORT is the judge only where the library has no probabilities: its two-class forests are wrong.
    rivals = tree_rivals(case.train, workload.estimator, with_rivals) if case.is_trees else {}
    for rival in rivals.values():
        np.testing.assert_allclose(
            ours[:, 1], rival(feeds["x"]).reshape(len(ours), -1)[:, -1], 0, 1e-5
        )
    if not rivals:
        np.testing.assert_allclose(ours, probabilities(calls["ORT"](feeds)), 0, 1e-4)
    singles = [{name: array[i : i + 1] for name, array in feeds.items()} for i in range(200)]
    batch_calls = {name: partial(call, feeds) for name, call in calls.items()}
    row_calls = {name: one_by_one(call, singles) for name, call in calls.items()}
    for name, rival in rivals.items() if with_rivals else ():
        batch_calls[name] = partial(rival, feeds["x"])
        row_calls[name] = one_by_one(rival, [single["x"] for single in singles])
    per_row = alternate(row_calls, rounds, 0.05)
    return alternate(batch_calls, rounds), {name: t / len(singles) for name, t in per_row.items()}


def compare_speeds(cases: list[Case], rounds: int, with_rivals: bool) -> None:
    against_ort, against_rivals = [], []
    for case in cases:
        batch, row = measure(case, rounds, with_rivals)
        goal = case.batch_goal_without_avx512 if "no AVX-512" in cpu_name() else case.batch_goal
        line = [case.title]
        for times, wanted in ((batch, goal), (row, case.row_goal)):
            speed_up = versus(times["ORT"] / times["Sard"], wanted)
            line += [duration(times["Sard"]), duration(times["ORT"]), speed_up]
        against_ort.append(line)
        for name in [name for name in batch if name not in ("Sard", "ORT")]:
            line = [case.title, name]
            for times in (batch, row):
                line += [duration(times[name]), f"{times[name] / times['Sard']:.1f}"]
            against_rivals.append(line)
    sizes = ["10,000 rows", "ORT", "speed-up", "one row", "ORT", "speed-up"]
    print_table(["model", *sizes], against_ort)
    sizes = ["its 10,000 rows", "Sard's speed-up", "its one row", "Sard's speed-up"]
    print_table(["model", "rival", *sizes], against_rivals)


def footprint(*arguments: object) -> dict[str, float]:
    """The quickest of three fresh processes."""
    command = [sys.executable, str(PROBE), *map(str, arguments)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(3)]
    quickest: dict[str, float] = min(runs, key=lambda run: run["seconds"])
    return quickest


def compare_loading() -> None:
    path = ml_models.model_path(ml_models.huge_forest)
    ours, theirs = footprint("load", "sard", path), footprint("load", "onnxruntime", path)
    rows = [["seconds", *(f"{run['seconds']:.2f}" for run in (ours, theirs))]]
    rows[0].append(versus(theirs["seconds"] / ours["seconds"], 3))
    for key, title in (("peak", "MB at the peak"), ("kept", "MB afterwards")):
        ratio = versus(theirs[key] / ours[key], 1)
        rows.append([title, f"{ours[key]:.0f}", f"{theirs[key]:.0f}", ratio])
    size = path.stat().st_size / 1e6
    print_table([f"loading a forest of {size:.0f} MB", "Sard", "ORT", "ORT / Sard"], rows)


def measure_scoring() -> None:
    model = ml_models.model_path(ml_models.lightgbm_trees)
    features = ml_models.cached(ml_models.lightgbm_trees).feeds["x"]
    header = ",".join(f"x{column}" for column in range(features.shape[1])) + "\n"
    body = "".join(",".join(f"{value:.6g}" for value in row) + "\n" for row in features)
    program = Path(sard.__file__).with_name("bin") / "sard"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "data.csv"), Path(folder, "scores.csv")
        for repeats in (10, 100):
            with data.open("w") as file:
                file.writelines([header, *[body] * repeats])
            options = ["-o", output, "--threads", 1, "--columns", header.strip()]
            run = footprint("run", program, "score", model, data, *options)
            sizes = [f"{repeats * len(features):,}", f"{data.stat().st_size / 1e6:.0f}"]
            rows.append([*sizes, f"{run['seconds']:.2f}", f"{run['peak']:.0f}"])
    print_table(["`sard score`, rows", "file, MB", "seconds", "MB at the peak"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-rivals", action="store_true", help="compare with ORT alone")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")
    import onnxruntime

    print(f"{cpu_name()}, one thread, from Python; ONNX Runtime {onnxruntime.__version__}.")
    cases = [case for name, case in CASES.items() if name in parts]
    compare_speeds(cases, arguments.rounds, not arguments.no_rivals)
    if "load" in parts:
        compare_loading()
    if "score" in parts:
        measure_scoring()


if __name__ == "__main__":
    main()
