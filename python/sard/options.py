"""How a model is loaded."""

import enum
import os
from dataclasses import dataclass, field

from sard import _native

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


def native_options(options: SessionOptions) -> _native.Options:
    native = _native.Options()
    native.set_threads(options.intra_op_num_threads)
    level = GraphOptimizationLevel(options.graph_optimization_level)
    native.set_optimization(int(min(level, GraphOptimizationLevel.ORT_ENABLE_EXTENDED)))
    for name in options.disabled_passes:
        native.disable_pass(name)
    native.set_data_folder(os.fsencode(options.external_data_folder))
    return native
