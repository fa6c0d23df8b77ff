"""The inner modules from which ONNX Runtime's callers import. All three have the same names."""

import sys

from . import onnxruntime_pybind11_state

_pybind_state = onnxruntime_inference_collection = onnxruntime_pybind11_state
sys.modules[f"{__name__}._pybind_state"] = _pybind_state
sys.modules[f"{__name__}.onnxruntime_inference_collection"] = onnxruntime_inference_collection
