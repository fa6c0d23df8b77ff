"""Real applications, unmodified, on Sard and on ONNX Runtime, in alternating rounds.

They get an environment of their own in SARD_MODELS, which takes a few GB.
"""

import argparse
import os
import pickle
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download
from models import CACHE, DOWNLOADS, model_path
from timing import SETTLE_SECONDS, cpu_name

import sard

APPS = ["magika", "silero-vad", "rapidocr", "piper-tts", "sentence-transformers"]
PACKAGES = ["magika", "silero-vad", "rapidocr>=3.10", "piper-tts", "sentence-transformers[onnx]"]
# Sard's native module fits only the Python that it was built for.
PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
ENVIRONMENT = CACHE / f"apps-environment-{PYTHON_VERSION}"
# ONNX Runtime lies apart, so that the applications can also run without it.
ORT_FOLDER = ENVIRONMENT / "ort"


class Answer(NamedTuple):
    results: dict[str, Any]
    seconds: float
    run_seconds: float  # inside InferenceSession.run; 0 unless metered
    engines: list[str]  # the native libraries that the process has loaded


def apps_python() -> Path:
    """An interpreter with the applications, and conda-forge's small PyTorch if possible."""
    python, ready = ENVIRONMENT / "bin" / "python", ENVIRONMENT / "ready"
    if ready.exists() and ready.read_text() == str(PACKAGES):
        return python
    print(f"Installing the applications into {ENVIRONMENT}", file=sys.stderr)
    shutil.rmtree(ENVIRONMENT, ignore_errors=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    create = [sys.executable, "-m", "venv"]
    if shutil.which("micromamba"):
        create = "micromamba create -q -y --override-channels -c conda-forge".split()
        create += [f"python={PYTHON_VERSION}", "pip", "pytorch-cpu", "-p"]
    subprocess.run([*create, ENVIRONMENT], check=True)
    for command in (
        ["install", "--no-compile", "ml_dtypes", *PACKAGES],
        ["uninstall", "-y", "onnxruntime"],
        ["install", "--no-compile", "--no-deps", "--target", str(ORT_FOLDER), "onnxruntime"],
    ):
        subprocess.run([python, "-I", "-m", "pip", "-q", *command], check=True)
    ready.write_text(str(PACKAGES))
    return python


@contextmanager
def started(
    app: str, on_sard: bool, ort_installed: bool = True, metered_threads: int | None = None
) -> Iterator[Callable[[], Answer]]:
    """Starts the application in a process of its own. Each call has it do its work once."""
    launcher = ["-m", "sard.compat"] if on_sard else []
    meter = [] if metered_threads is None else [f"--meter={metered_threads}"]
    program = Path(__file__).with_name("app_programs.py")
    folders = [Path(sard.__file__).parent.parent] if on_sard else []
    folders += [ORT_FOLDER] if ort_installed else []
    variables = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
        "PYTHONDONTWRITEBYTECODE": "",  # The packages are compiled as they are first imported.
        "HF_HUB_OFFLINE": "1",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    if not on_sard:  # Its wheel would load the system's libstdc++, too old for conda's PyTorch.
        variables["LD_LIBRARY_PATH"] = str(ENVIRONMENT / "lib")
    command = [str(apps_python()), *launcher, str(program), app, asset(app), *meter]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables) as process:

        def work() -> Answer:
            assert process.stdin and process.stdout
            process.stdin.write(b"\n")
            process.stdin.flush()
            return Answer(*pickle.load(process.stdout))

        yield work


def asset(app: str) -> str:
    """The file or folder that the application needs beyond its package."""
    if app == "piper-tts":
        repository, voice = DOWNLOADS["piper"]
        hf_hub_download(repository, f"{voice}.json")
        return str(model_path("piper"))
    if app == "sentence-transformers":
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
            hf_hub_download(DOWNLOADS["minilm"][0], name)
        return str(model_path("minilm").parent.parent)
    return str(speech_file()) if app == "silero-vad" else ""


def speech_file() -> Path:
    """Two sentences with a pause after each, at 16 kHz, as piper-tts speaks them."""
    path = ENVIRONMENT / "speech.npy"
    if not path.exists():
        with started("piper-tts", on_sard=False) as work:
            spoken = work().results
        audio = spoken["audio"]
        positions = np.arange(0, len(audio), spoken["rate"] / 16000)
        np.save(path, np.interp(positions, np.arange(len(audio)), audio).astype(np.float32))
    return path


def print_row(app: str, threads: int, rounds: int) -> None:
    answers: tuple[list[Answer], list[Answer]] = ([], [])
    with (
        started(app, on_sard=True, metered_threads=threads) as ours,
        started(app, on_sard=False, metered_threads=threads) as theirs,
    ):
        for _ in range(1 + rounds):
            for work, kept in zip((ours, theirs), answers, strict=True):
                time.sleep(SETTLE_SECONDS)
                kept.append(work())
    cells = [app]
    for field in ("seconds", "run_seconds"):
        sard_time, ort_time = (
            statistics.median(getattr(answer, field) for answer in kept[1:]) for kept in answers
        )
        cells += [f"{sard_time * 1e3:.1f}", f"{ort_time * 1e3:.1f}", f"{ort_time / sard_time:.2f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", nargs="*", metavar="APP", help=f"of {', '.join(APPS)}")
    parser.add_argument("--threads", type=int, default=0, help="default: the application's choice")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    if unknown := set(arguments.apps) - set(APPS):
        parser.error(f"there is no application named {', '.join(unknown)}")
    print(f"{cpu_name()}; threads: {arguments.threads or 'as each application chooses'}\n")
    print("| application, ms | Sard | ORT | ORT / Sard | in `run`: Sard | ORT | ORT / Sard |")
    print("| --- |" + " ---: |" * 6)
    for app in arguments.apps or APPS:
        print_row(app, arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
