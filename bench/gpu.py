"""Packs dist/sard-gpu-kit.tar.gz, which measures Sard on a machine that has a GPU."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from models import export_python, genai_path
from onnx.backend.test.loader import load_model_tests

import sard

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
NAME = "sard-gpu-kit"
ON_EVERY_MACHINE = re.compile(r"lib(c|m|dl|gcc_s|pthread|stdc\+\+)\.so")


def copy_with_needs(files: list[Path], folder: Path) -> None:
    folder.mkdir()
    listed = subprocess.run(["ldd", *files], check=True, capture_output=True, text=True).stdout
    for file in {*files, *map(Path, re.findall(r"=> (/\S+)", listed))}:
        if ".so" in file.name and not ON_EVERY_MACHINE.match(file.name):
            shutil.copy(file, folder)


def save_without_weights(model: onnx.ModelProto, folder: Path, name: str) -> None:
    """The kit makes them up. Sard folds whatever else is constant."""
    places, offset = [], 0
    for tensor in model.graph.initializer:
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type))
        if dtype.kind not in "fu":
            continue
        places.append([tensor.name, offset, dtype.name, list(tensor.dims)])
        tensor.CopyFrom(
            onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
        )
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value=f"{name}.data")
        tensor.external_data.add(key="offset", value=str(offset))
        offset += int(np.prod(tensor.dims)) * dtype.itemsize
    (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    (folder / f"{name}.json").write_text(json.dumps(places))


def save_models(folder: Path) -> None:
    folder.mkdir()
    export = [export_python(), "-I", "-W", "ignore", BENCH / "gpu_kit/architectures.py", folder]
    subprocess.run(list(map(str, export)), check=True)
    for path in sorted(folder.iterdir()):
        save_without_weights(onnx.load(path), folder, path.stem)
    source = genai_path("HuggingFaceTB/SmolLM2-1.7B-Instruct", "int4") / "model.onnx"
    decoder = onnx.load(source, load_external_data=False)
    for attribute in (a for node in decoder.graph.node for a in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0  # so that the CPU is exact enough to check against
    save_without_weights(decoder, folder, "decoder")
    shutil.copy(source.with_name("genai_config.json"), folder)


def save_cases(folder: Path) -> None:
    """Those of ONNX's suite that reach the GPU, and that the CPU passes."""
    os.environ |= {"SARD_VULKAN_ALLOW_SOFTWARE": "1", "SARD_VULKAN_FORCE": "1"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The cases' generators overflow on purpose.
        cases = load_model_tests(kind="node")
    for case in cases:
        assert case.model and case.data_sets
        model, (inputs, outputs) = case.model.SerializeToString(), case.data_sets[0]
        if "expanded" in case.name or not all(
            isinstance(x, np.ndarray | np.generic) for x in [*inputs, *outputs]
        ):
            continue
        session = sard.InferenceSession(model, providers=["VulkanExecutionProvider"])
        if all(node["device"] == "cpu" for node in session.placement()):
            continue
        data = folder / case.name / "test_data_set_0"
        data.mkdir(parents=True)
        (data.parent / "model.onnx").write_bytes(model)
        (data.parent / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
        for kind, values in (("input", inputs), ("output", outputs)):
            for index, value in enumerate(values):
                onnx.save_tensor(
                    onnx.numpy_helper.from_array(np.asarray(value)), data / f"{kind}_{index}.pb"
                )
    report = subprocess.run([BUILD / "cli/sard", "test", folder, "--json"], capture_output=True)
    for result in json.loads(report.stdout)["cases"]:
        if not result["passed"]:
            shutil.rmtree(result["folder"])


def pack() -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        kit = Path(scratch, NAME)
        shutil.copytree(BENCH / "gpu_kit", kit, ignore=shutil.ignore_patterns("__pycache__"))
        (kit / "bin").mkdir()
        shutil.copy(BUILD / "cli/sard", kit / "bin")
        copy_with_needs([BUILD / "cli/sard"], kit / "lib")
        # NVIDIA's driver needs the second.
        loaders = [next(Path("/usr/lib").glob(f"*/{n}")) for n in ("libvulkan.so.1", "libEGL.so.1")]
        copy_with_needs(loaders, kit / "loader")
        save_models(kit / "models")
        save_cases(kit / "cases")
        return Path(shutil.make_archive(str(BENCH.parent / "dist" / NAME), "gztar", scratch, NAME))


def rehearse(archive: Path) -> int:
    """In a folder of its own, with nothing of the checkout's."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(archive, scratch)
        command = [str(export_python()), "-E", f"{scratch}/{NAME}/measure.py", "--rehearse"]
        return subprocess.run([*command, "--torch-device", "cpu"], cwd=archive.parent).returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="then run it on a software device")
    rehearses = parser.parse_args().rehearse
    archive = pack()
    size = archive.stat().st_size / 1e6
    print(
        f"Unpack {archive} ({size:.0f} MB) there, and run `python {NAME}/measure.py`.", flush=True
    )
    sys.exit(rehearse(archive) if rehearses else 0)
