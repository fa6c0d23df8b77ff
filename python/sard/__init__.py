"""Sard runs ONNX models. The interface is spelled like ONNX Runtime's."""

from sard import _native
from sard.custom_ops import get_include
from sard.errors import (
    FileError,
    InternalError,
    InvalidArgument,
    InvalidModel,
    OutOfMemory,
    RunFailed,
    SardError,
    Unsupported,
)
from sard.options import GraphOptimizationLevel, SessionOptions
from sard.registry import Operator, operators
from sard.session import InferenceSession, ModelMetadata, NodeArg, get_available_providers

__version__ = _native.version()

__all__ = [
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InternalError",
    "InvalidArgument",
    "InvalidModel",
    "ModelMetadata",
    "NodeArg",
    "Operator",
    "OutOfMemory",
    "RunFailed",
    "SardError",
    "SessionOptions",
    "Unsupported",
    "get_available_providers",
    "get_include",
    "operators",
]
