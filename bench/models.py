"""The real networks that are measured and tested, and inputs for them.

They are downloaded or exported on first use, into SARD_MODELS (default: ~/.cache/sard).
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download, snapshot_download
from numpy.typing import NDArray

CACHE = Path(os.environ.get("SARD_MODELS", Path.home() / ".cache" / "sard"))
DOWNLOADS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
EXPORT_PACKAGES = ["torchvision", "timm", "transformers", "onnx", "onnxscript"]
BUILDER_PACKAGES = ["onnxruntime-genai", "onnx_ir"]  # These are on PyPI.

Feeds = dict[str, NDArray[Any]]


def model_path(name: str) -> Path:
    if name in DOWNLOADS:
        return Path(hf_hub_download(*DOWNLOADS[name]))
    path = CACHE / f"{name}.onnx"
    if not path.exists():
        python = export_python()
        print(f"Exporting {name}", file=sys.stderr)
        unfinished = path.with_suffix(".unfinished")
        group = "wide" if name.startswith("wide-") else "models"
        script = Path(__file__).with_name(f"export_{group}.py")
        command = [python, "-I", script, name.removeprefix("wide-"), unfinished]
        subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
        unfinished.rename(path)
    return path


def saved_feeds(name: str) -> Feeds:
    """The inputs that a network of the wide benchmark was exported with."""
    return dict(np.load(model_path(name).with_suffix(".npz")))


def genai_path(repository: str, weights: str) -> Path:
    """The folder that onnxruntime-genai's builder writes: int4, fp16 or fp32."""
    folder = CACHE / f"{repository.partition('/')[2]}.{weights}"
    if not folder.exists():
        source = snapshot_download(repository, allow_patterns=["*.json", "*.txt", "*.safetensors"])
        _export_decoders([source], weights, [folder])
    return folder


def tiny_decoder_paths(architectures: list[str], weights: str) -> list[Path]:
    """The same for small models of transformers, with seeded weights."""
    folders = [CACHE / f"tiny-{name}.{weights}" for name in architectures]
    missing = {a: f for a, f in zip(architectures, folders, strict=True) if not f.exists()}
    if missing:
        _export_decoders(list(missing), weights, list(missing.values()))
    return folders


def builder_python() -> str:
    python = str(export_python())
    subprocess.run([python, "-m", "pip", "install", "-q", *BUILDER_PACKAGES], check=True)
    return python


def _export_decoders(sources: list[str], weights: str, folders: list[Path]) -> None:
    python = builder_python()
    script = Path(__file__).with_name("export_decoders.py")
    pairs = [str(part) for pair in zip(sources, folders, strict=True) for part in pair]
    subprocess.run([python, "-I", script, weights, *pairs], check=True, stdout=sys.stderr)


def optimum_path(repository: str, task: str) -> Path:
    """The folder that optimum writes, with the older transformers that it needs."""
    folder = CACHE / f"{repository.partition('/')[2]}.optimum"
    if not folder.exists():
        python = CACHE / "optimum-environment" / "bin" / "python"
        layer = [export_python(), "-I", "-m", "venv", "--system-site-packages", python.parents[1]]
        subprocess.run(list(map(str, layer)), check=True)
        subprocess.run([python, "-I", "-m", "pip", "install", "-q", "optimum-onnx"], check=True)
        unfinished = folder.with_suffix(".unfinished")
        # ONNX comes first, since it needs the environment's C++ library and not the system's.
        code = "import onnx, sys; from optimum.exporters.onnx import main_export\n"
        code += "main_export(*sys.argv[1:], do_validation=False)"
        command = [str(python), "-I", "-c", code, repository, str(unfinished), task]
        subprocess.run(command, check=True, stdout=sys.stderr)
        unfinished.rename(folder)
    return folder


def float16_path(source: Path) -> Path:
    """The model as ONNX Runtime's tool converts it, with float16 inputs and outputs."""
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    path = CACHE / f"{source.stem}.float16.onnx"
    if not path.exists():
        unfinished = path.with_suffix(".unfinished")
        unfinished.write_bytes(convert_float_to_float16(onnx.load(source)).SerializeToString())
        unfinished.rename(path)
    return path


def export_python() -> Path:
    """An interpreter that has PyTorch: conda-forge's if possible, which is far smaller."""
    folder = CACHE / "export-environment"
    ready = folder / "ready"
    if not ready.exists() or ready.read_text().split() != EXPORT_PACKAGES:
        print(f"Installing PyTorch into {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        if shutil.which("micromamba"):
            create = ["micromamba", "create", "-q", "-y", "-p", str(folder), "-c", "conda-forge"]
            subprocess.run([*create, "python=3.12", "pytorch-cpu", *EXPORT_PACKAGES], check=True)
        else:
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            pip = folder / "bin" / "pip"
            subprocess.run([pip, "install", "-q", "torch", *EXPORT_PACKAGES], check=True)
        ready.write_text(" ".join(EXPORT_PACKAGES))
    return folder / "bin" / "python"


def noise(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def images(batch: int = 1, side: int = 224) -> Feeds:
    return {"image": noise(batch, 3, side, side)}


def steps(length: int = 100, batch: int = 1) -> Feeds:
    return {"steps": noise(length, batch, 256)}


def gpt2_step(new: int, cached: int, batch: int = 1) -> Feeds:
    past = {f"past_{index}": noise(batch, 12, cached, 64, seed=index) for index in range(24)}
    return {"input_ids": tokens(*[new] * batch)["input_ids"], **past}


def speech(batch: int = 1) -> Feeds:
    return {"features": noise(batch, 80, 3000), "tokens": tokens(*[16] * batch)["input_ids"]}


def phonemes(count: int = 60, batch: int = 1) -> Feeds:
    """The scales of the noise are zero, so that every engine gives the same sound."""
    return {
        "input": np.random.default_rng(0).integers(3, 60, (batch, count)),
        "input_lengths": np.full(batch, count),
        "scales": np.array([0, 1, 0], np.float32),
    }


def tokens(*lengths: int) -> Feeds:
    """One sentence of each length, padded to the longest."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def spectrum(sound: NDArray[np.float32]) -> NDArray[np.float32]:
    """The magnitudes of the frequencies in each of many overlapping frames."""
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 1024)[::256]
    return np.abs(np.fft.rfft(frames * np.hanning(1024))).astype(np.float32)


def relative_error(actual: list[Any], expected: list[Any]) -> float:
    """The largest difference in any output, as a share of that output's largest value."""
    assert [got.shape for got in actual] == [want.shape for want in expected]
    pairs = zip(actual, expected, strict=True)
    return float(np.max([np.abs(got - want).max() / np.abs(want).max() for got, want in pairs]))
