"""ONNX Runtime's bindings and the libraries on them run unmodified on Sard, with its results."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from clients import CLIENTS, OURS, THEIRS, genai, go_folder, headers, run
from ortlibrary import check_slots, compile_program
from ortsurvey import build_survey, run_survey
from programs import BUILD, ROOT

# With 4 bits each engine rounds in its own way, and may then choose another word.
COMPARED = {name: client for name, client in CLIENTS.items() if "genai" not in name}
COMPARED["genai"] = partial(genai, length=50, weights="fp32")


@pytest.mark.parametrize("name", COMPARED)
def test_a_client(name):
    ours, theirs = (run(COMPARED[name](on_sard)) for on_sard in (True, False))
    assert ours.libraries == {OURS.resolve()}
    assert theirs.libraries and OURS.resolve() not in theirs.libraries
    assert len(ours.results) >= 12 and np.ptp(ours.results) > 0
    np.testing.assert_allclose(
        ours.results, theirs.results, rtol=0, atol=1e-3 if "sherpa" in name else 1e-4
    )


def go_module():
    command = ["go", "list", "-m", "-f", "{{.Dir}}", "github.com/yalue/onnxruntime_go"]
    return Path(subprocess.check_output(command, cwd=go_folder(), text=True).strip())


def test_slots_against_the_newest_headers(tmp_path):
    for folder in (headers(), go_module()):
        check_slots(folder / "onnxruntime_c_api.h", tmp_path)


def test_the_go_bindings_own_tests():
    def passed(library):
        variables = {**os.environ, "ONNXRUNTIME_SHARED_LIBRARY_PATH": str(library)}
        command = ["go", "test", "-json", "-count=1", "github.com/yalue/onnxruntime_go"]
        done = subprocess.run(command, cwd=go_folder(), env=variables, stdout=subprocess.PIPE)
        events = map(json.loads, done.stdout.splitlines())
        return {event["Test"] for event in events if event["Action"] == "pass" and "Test" in event}

    ours, theirs = passed(OURS), passed(THEIRS)
    assert len(ours) > 30
    print(f"{len(ours)} pass on Sard, and {len(theirs)} on ONNX Runtime")
    # Sard has no LoRA adapters, and its allocator keeps no statistics.
    lacking = {"TestLoraAdapter", "TestLoraAdapterWithNilAllocator", "TestAllocatorGetStats"}
    assert theirs - ours == lacking


def test_ten_thousand_cycles_under_address_sanitizer(tmp_path):
    flags = ["-fsanitize=address", "-g1"]
    whole = tmp_path / "layer.cc"
    sources = [
        *(ROOT / "src/ort").glob("*.cc"),
        ROOT / "src/base/output_file.cc",
        ROOT / "src/base/os/linux.cc",
        ROOT / "src/base/os/posix.cc",
    ]
    whole.write_text("".join(f'#include "{source}"\n' for source in sources))
    paths = [f"-I{ROOT}/src", f"-I{ROOT}/include", f"-L{BUILD}/src", f"-Wl,-rpath,{BUILD}/src"]
    layer = compile_program(
        tmp_path / "layer.so", whole, "-w", "-shared", "-fPIC", *paths, *flags, "-lsard", "-lfmt"
    )
    build_survey(headers(), tmp_path, *flags)
    assert run_survey(tmp_path, layer, 10_000) == run_survey(tmp_path, OURS)
