"""ONNX Runtime's ways to tune its threads, arenas and logs. Sard accepts them, to no effect."""

import enum


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class _Ignored:
    def __init__(self, *arguments: object) -> None:
        pass


class OrtArenaCfg(_Ignored):
    """Sard plans its arenas from the model's shapes."""


class OrtMemoryInfo(_Ignored):
    """Only for `create_and_register_allocator`."""


def create_and_register_allocator(memory: OrtMemoryInfo, arena: OrtArenaCfg | None, /) -> None:
    """Each session has its own arenas."""


def set_global_thread_pool_sizes(intra_op_num_threads: int, inter_op_num_threads: int) -> None:
    """The process has one pool, which grows to what its sessions ask for."""


def set_default_logger_severity(severity: int, /) -> None:
    """Sard writes no log."""


def set_default_logger_verbosity(verbosity: int, /) -> None:
    """Sard writes no log."""


def disable_telemetry_events() -> None:
    """Sard has no telemetry."""


def enable_telemetry_events() -> None:
    """Sard has no telemetry."""


def preload_dlls(*arguments: object, **keywords: object) -> None:
    """Sard needs none of CUDA's libraries."""
