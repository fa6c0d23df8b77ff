"""Sard runs ONNX models. The interface is spelled like ONNX Runtime's."""

from sard import _native
from sard import compat as compat
from sard._native import set_seed
from sard.custom_ops import get_include
from sard.errors import (
    FileError,
    InternalError,
    InvalidArgument,
    InvalidModel,
    OutOfMemory,
    RunFailed,
    SardError,
    Stopped,
    Unsupported,
)
from sard.generator import Generator
from sard.io_binding import IOBinding
from sard.options import GraphOptimizationLevel, SessionOptions
from sard.ort_tuning import (
    ExecutionMode,
    ExecutionOrder,
    OrtAllocatorType,
    OrtArenaCfg,
    OrtMemoryInfo,
    OrtMemType,
    create_and_register_allocator,
    disable_telemetry_events,
    enable_telemetry_events,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
)
from sard.ort_value import OrtValue
from sard.providers import Device, devices, get_all_providers, get_available_providers, get_device
from sard.registry import Operator, operators
from sard.run_options import RunOptions
from sard.session import InferenceSession, ModelMetadata, NodeArg

__version__ = _native.version()

__all__ = [
    "Device",
    "ExecutionMode",
    "ExecutionOrder",
    "FileError",
    "Generator",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InternalError",
    "InvalidArgument",
    "InvalidModel",
    "ModelMetadata",
    "NodeArg",
    "Operator",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "OutOfMemory",
    "RunFailed",
    "RunOptions",
    "SardError",
    "SessionOptions",
    "Stopped",
    "Unsupported",
    "create_and_register_allocator",
    "devices",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_include",
    "operators",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
