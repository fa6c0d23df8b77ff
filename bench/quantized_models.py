"""The benchmark's networks as ONNX Runtime's own tools quantize them, cached on first use."""

import logging
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from models import CACHE, Feeds, model_path, noise, saved_feeds, steps, tokens
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

Step = Callable[[str, Path, Path], None]  # The network's name, the source, and the result.


class Calibration:
    """Inputs like those that the network is measured on, but not the same ones."""

    def __init__(self, name: str) -> None:
        if name == "minilm":
            self.feeds = [tokens(length) for length in (7, 40, 100)]
        elif name in ("lstm", "gru"):
            self.feeds = [steps(30)]
        elif name.startswith("wide-"):
            self.feeds = [
                {key: np.flip(x, 0 if len(x) > 1 else -1) for key, x in saved_feeds(name).items()}
            ]
        else:
            side = 320 if name == "ssdlite" else 224
            self.feeds = [{"image": noise(1, 3, side, side, seed=seed)} for seed in (1, 2, 3)]

    def get_next(self) -> Feeds | None:
        return self.feeds.pop() if self.feeds else None


def dynamic(**options: Any) -> Step:
    # Shape inference stops at the operators that the transformer optimizer writes.
    extra = {"DefaultTensorType": 1}
    return lambda _, source, result: quantization.quantize_dynamic(
        source, result, extra_options=extra, **options
    )


def static(**options: Any) -> Step:
    return lambda name, source, result: quantization.quantize_static(
        source, result, Calibration(name), **options
    )


def optimize_transformer(_: str, source: Path, result: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(result))


RECIPES: dict[str, list[Step]] = {
    "dynamic": [dynamic()],
    "dynamic-per-channel": [dynamic(per_channel=True)],
    "dynamic-unsigned": [dynamic(weight_type=QuantType.QUInt8)],
    "optimized-dynamic": [optimize_transformer, dynamic()],
    "qdq": [static()],
    "qdq-per-channel": [static(per_channel=True)],
    "qdq-unsigned": [static(per_channel=True, activation_type=QuantType.QUInt8)],
    "qdq-products": [static(op_types_to_quantize=["MatMul"])],
    "qoperator": [static(quant_format=QuantFormat.QOperator, activation_type=QuantType.QUInt8)],
}


def quantized_path(name: str, recipe: str) -> Path:
    path = CACHE / f"{name}.{recipe}.onnx"
    if not path.exists():
        source = model_path(name).resolve()
        print(f"Quantizing {name}: {recipe}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        logging.disable(logging.WARNING)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            for index, step in enumerate(RECIPES[recipe]):
                result = Path(folder, f"{index}.onnx")
                step(name, source, result)
                source = result
            source.rename(path)
        logging.disable(logging.NOTSET)
    return path


def load_exact_ort(model: Path, threads: int = 1) -> Any:
    """ONNX Runtime in the mode whose products do not saturate on a CPU without VNNI."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def distance(actual: list[Any], expected: list[Any]) -> float:
    """The root mean square of the first outputs' difference, as a share of the expected one's."""
    assert actual[0].shape == expected[0].shape
    return float(np.linalg.norm(actual[0] - expected[0]) / np.linalg.norm(expected[0]))
