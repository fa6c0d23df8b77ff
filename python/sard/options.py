"""How a model is loaded."""

import enum
import os
from dataclasses import dataclass, field

from sard import _native
from sard.errors import InvalidArgument

Path = str | os.PathLike[str]


class GraphOptimizationLevel(enum.IntEnum):
    """ONNX Runtime's levels. Everything above basic means all of Sard's optimizations."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """A session reads these once, when it is made."""

    intra_op_num_threads: int = 0
    """0 uses every available core."""
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    disabled_passes: list[str] = field(default_factory=list)
    external_data_folder: Path = ""
    """Where a model that is given as bytes has its external data."""
    optimized_model_filepath: Path = ""
    """Receives the graph as ONNX, optimized but not yet fitted to the hardware."""
    extra_outputs: list[str] = field(default_factory=list)
    """Values of the main graph that become outputs, after the model's own."""
    enable_profiling: bool = False
    """Runs time each node, and `end_profiling` writes the times to a file."""
    profile_file_prefix: Path = "sard_profile"


def native_options(options: SessionOptions) -> _native.Options:
    native = _native.Options()
    native.set_threads(options.intra_op_num_threads)
    level = GraphOptimizationLevel(options.graph_optimization_level)
    native.set_optimization(int(min(level, GraphOptimizationLevel.ORT_ENABLE_EXTENDED)))
    for name in _names(options.disabled_passes, "disabled_passes"):
        native.disable_pass(name)
    for name in _names(options.extra_outputs, "extra_outputs"):
        native.add_output(name)
    native.set_data_folder(encode_path(options.external_data_folder))
    native.set_optimized_model_path(encode_path(options.optimized_model_filepath))
    if options.enable_profiling:
        native.enable_profiling()
    return native


def encode_path(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidArgument("a path cannot hold a zero byte; give a model's content as bytes")
    return encoded


def _names(names: list[str], option: str) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f"{option} must be a list of names")
    return names
