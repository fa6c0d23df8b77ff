"""ONNX's standard backend interface."""

from sard.backend import SardBackend, is_compatible, prepare, run_model, supports_device

__all__ = ["OnnxRuntimeBackend", "is_compatible", "prepare", "run", "supports_device"]

OnnxRuntimeBackend = SardBackend
run = run_model
