"""ONNX Runtime's bindings and the libraries on them, unmodified, on Sard and on ONNX Runtime.

Each comes from its own registry. Its program prints a run's seconds, and then some results.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import onnx.parser
import onnxruntime
from huggingface_hub import hf_hub_download
from models import CACHE, DOWNLOADS, genai_path, model_path
from timing import cpu_name

import sard.compat

SOURCES = Path(__file__).with_name("client_programs")
FOLDER = CACHE / "clients"
OURS = Path(sard.compat.library_path())
THEIRS = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.1*"))

Command = list[str | Path]


class Outcome(NamedTuple):
    seconds: float
    results: list[float]
    libraries: set[Path]  # of those that are, or stand for, ONNX Runtime


def installed(name: str, *commands: str, files: dict[str, str] | None = None) -> Path:
    """A folder in which the commands have run once."""
    folder = FOLDER / name
    recipe = repr((commands, files))
    if not (folder / "ready").exists() or (folder / "ready").read_text() != recipe:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for file, text in (files or {}).items():
            (folder / file).write_text(text)
        for command in commands:
            subprocess.run(command, shell=True, check=True, cwd=folder, stdout=sys.stderr)
        (folder / "ready").write_text(recipe)
    return folder


def source(name: str) -> dict[str, str]:
    return {name: (SOURCES / name).read_text()}


def headers() -> Path:
    create = "micromamba create -qy -p ./ort --override-channels -c conda-forge"
    folder = installed("headers", f"{create} 'onnxruntime-cpp=*=*cpu'")
    return next(folder.rglob("onnxruntime_cxx_api.h")).parent


def cpp(on_sard: bool, model: Path | None = None, runs: int = 200) -> Command:
    link = f"ln -s {THEIRS} libonnxruntime.so.1"
    build = f"c++ -O2 -std=c++17 -I{headers()} embed.cc libonnxruntime.so.1 -Wl,-rpath,$PWD"
    program = installed("cpp", link, build, files=source("embed.cc")) / "a.out"
    return [*searching(on_sard), program, model or model_path("minilm"), str(runs)]


def tiny_call(on_sard: bool) -> Command:
    onnx.save(
        onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 18]>
            g (int64[1, 16] input_ids) => (float[1, 16] last_hidden_state) {
                last_hidden_state = Cast <to = 1> (input_ids) }"""),
        installed("tiny") / "model.onnx",
    )
    return cpp(on_sard, FOLDER / "tiny" / "model.onnx", 200_000)


def searching(on_sard: bool) -> Command:
    return ["env", f"LD_LIBRARY_PATH={OURS.parent}"] if on_sard else []


def naming(on_sard: bool) -> Command:
    return ["env", f"ORT_DYLIB_PATH={OURS if on_sard else THEIRS}"]


def rust(on_sard: bool) -> Command:
    add = "cargo add -q ort --no-default-features --features std,load-dynamic"
    steps = [
        "cargo init -q --vcs none --name embed",
        add,
        "cargo build -q --release",
    ]
    folder = installed("rust", *steps, files={"main.rs": source("embed.rs")["embed.rs"]})
    return [*naming(on_sard), folder / "target/release/embed", model_path("minilm")]


def go_folder() -> Path:
    return installed(
        "go", "go mod init client", "go mod tidy", "go build", files=source("embed.go")
    )


def go(on_sard: bool) -> Command:
    return [*naming(on_sard), go_folder() / "client", model_path("minilm")]


def java(on_sard: bool) -> Command:
    artifact = "com.microsoft.onnxruntime:onnxruntime:RELEASE"
    fetch = f"mvn -q -B dependency:copy -Dartifact={artifact} -DoutputDirectory=."
    folder = installed("java", fetch, "javac -cp '*' Embed.java", files=source("Embed.java"))
    choice = [f"-Donnxruntime.native.onnxruntime.path={OURS}"] if on_sard else []
    return ["java", "-cp", f"{folder}:{folder}/*", *choice, "Embed", model_path("minilm")]


def node(on_sard: bool) -> Command:
    # Its script would download the libraries for CUDA.
    fetch = "npm install --prefix . --silent --ignore-scripts onnxruntime-node"
    folder = installed("node", fetch, files=source("embed.mjs"))
    return [*searching(on_sard), "node", folder / "embed.mjs", model_path("minilm")]


def python(on_sard: bool, *arguments: str | Path) -> Command:
    launcher = ["-m", "sard.compat"] if on_sard else []
    return [sys.executable, *launcher, SOURCES / "libraries.py", *arguments]


def genai(on_sard: bool, length: int, weights: str = "int4") -> Command:
    return python(
        on_sard, "genai", genai_path("HuggingFaceTB/SmolLM2-135M-Instruct", weights), str(length)
    )


@cache
def speech_folder() -> Path:
    """Piper's voice with what sherpa-onnx wants to be told, and Silero's detector."""
    folder = installed("speech", f"{sys.executable} -m pip install -q --no-deps -t . silero-vad")
    repository, voice = DOWNLOADS["piper"]
    settings = json.loads(Path(hf_hub_download(repository, f"{voice}.json")).read_bytes())
    lines = [f"{phoneme} {ids[0]}\n" for phoneme, ids in settings["phoneme_id_map"].items()]
    (folder / "tokens.txt").write_text("".join(lines), "utf-8")
    words = {"the": "ðə", "way": "wˈeɪ", "to": "tə", "cross": "kɹˈɔs", "a": "ɐ", "river": "ɹˈɪvɚ"}
    lexicon = "".join(f"{word} {' '.join(sounds)}\n" for word, sounds in words.items())
    (folder / "lexicon.txt").write_text(lexicon, "utf-8")
    model = onnx.load(model_path("piper"))
    facts = {"model_type": "vits", "comment": "piper", "language": "English", "voice": "en-us"}
    facts |= {
        "n_speakers": "1",
        "sample_rate": str(settings["audio"]["sample_rate"]),
    }
    onnx.helper.set_model_props(model, facts)
    onnx.save(model, folder / "voice.onnx")
    return folder


def extensions(on_sard: bool) -> Command:
    return python(
        on_sard, "extensions", hf_hub_download("google-bert/bert-base-uncased", "vocab.txt")
    )


CLIENTS: dict[str, Callable[[bool], Command]] = {
    "C++": cpp,
    "a tiny call from C++": tiny_call,
    "Rust": rust,
    "Go": go,
    "Java": java,
    "Node": node,
    "genai, a token after 50": partial(genai, length=50),
    "genai, a token after 2,000": partial(genai, length=2000),
    "sherpa-onnx": lambda on_sard: python(on_sard, "sherpa", speech_folder()),
    "onnxruntime-extensions": extensions,
}


def run(command: Command) -> Outcome:
    """The system's loader says which libraries it has started."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {**os.environ, "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{folder}/log"}
        seconds, *results = map(float, subprocess.check_output(command, env=variables).split())
        log = "".join(path.read_text() for path in Path(folder).iterdir())
    names = re.findall(r"calling init: (.*/(?:libonnxruntime\.so|onnxruntime_pybind11).*)", log)
    return Outcome(seconds, results, {Path(name).resolve() for name in names})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the names")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{cpu_name()}\n\n| client, ms | Sard | ORT | ORT / Sard |\n| --- |" + " ---: |" * 3)
    for name in filter(re.compile(options.filter).search, CLIENTS):
        commands = [CLIENTS[name](on_sard) for on_sard in (True, False)]
        rounds = [
            [run(command).seconds * 1e3 for command in commands] for _ in range(options.rounds)
        ]
        ours, theirs = map(median, zip(*rounds, strict=True))
        ratio = median(other / own for own, other in rounds)
        print(f"| {name} | {ours:.3g} | {theirs:.3g} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
