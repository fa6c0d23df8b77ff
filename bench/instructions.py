"""The instructions of a warm run under callgrind, here and in another build.

usage: ./dev bench instructions OTHER_BUILD/cli/sard
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_models
import models
from overheads import chain

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "cli" / "sard"


def count(program: Path, arguments: list[str], runs: int, folder: Path) -> int:
    command = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={folder}/counts"]
    command += ["--toggle-collect=sard_session_run*", str(program), "bench", *arguments]
    command += ["--threads=1", f"--runs={runs}"]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return int(re.findall(r"Collected : (\d+)", report)[0])


def warm_run(program: Path, arguments: list[str], runs: int, folder: Path) -> float:
    """The difference between two processes leaves out the first runs."""
    fewer, more = (count(program, arguments, 1 + extra, folder) for extra in (0, runs))
    return (more - fewer) / runs


def main(other: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "chain.onnx").write_bytes(chain(1000))
        trees = str(ml_models.model_path(ml_models.lightgbm_trees))
        cases = {
            "MobileNetV2": ([str(models.model_path("mobilenet-v2"))], 2),
            "500 LightGBM trees, one row": ([trees, "--shape=x=1x30"], 100),
            "500 LightGBM trees, 1,000 rows": ([trees, "--shape=x=1000x30"], 10),
            "a chain of 1,000 tiny nodes": ([str(folder / "chain.onnx")], 100),
        }
        print("| warm run | other build | this build | change |")
        print("| --- | ---: | ---: | ---: |")
        for title, case in cases.items():
            theirs, ours = (warm_run(program, *case, folder) for program in (Path(other), PROGRAM))
            print(f"| {title} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs - 1:+.1%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
