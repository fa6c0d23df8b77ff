"""How a model is loaded."""

import enum
import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import DTypeLike, NDArray

from sard import _native, config_entries
from sard.custom_ops import PythonOp
from sard.errors import InvalidArgument, Unsupported
from sard.ort_tuning import ExecutionMode, ExecutionOrder
from sard.ort_value import OrtValue

Path = str | os.PathLike[str]
PRECISIONS = ("fp32", "bf16", "fp16", "fast")  # in the order of SardPrecision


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
    """0 uses one for each physical core."""
    memory_limit: int = 0
    """Bytes, for loading and running. 0 is the container's memory, or the machine's."""
    enable_cpu_mem_arena: bool = True
    """False makes each large run give its working memory back as it ends."""
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    precision: str = field(default_factory=lambda: os.environ.get("SARD_PRECISION") or "fp32")
    """Of float products: "fp32", "fast", "bf16" or "fp16". SARD_PRECISION sets the default."""
    cache_folder: Path | None = None
    """Where prepared models are stored, for later loads to map. None is SARD_CACHE."""
    cache_limit: int = 0
    """The bytes that this folder may hold. 0 is SARD_CACHE_LIMIT, or else 16 GiB."""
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

    # ONNX Runtime's, which have no effect.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    # These are never changed in place: copies and sessions share them.
    _custom_ops: tuple[bytes | PythonOp, ...] = field(default=(), repr=False)
    _fixed_dims: Mapping[str, int] = field(default_factory=dict, repr=False)
    _denoted_dims: Mapping[str, int] = field(default_factory=dict, repr=False)
    _initializers: Mapping[str, tuple[NDArray[Any], bool]] = field(default_factory=dict, repr=False)
    _config_entries: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        SessionOptions.__init__(self)  # for the fields that an older pickle lacks
        for name, value in state[1].items():
            setattr(self, name, value)
        # Pickles of release 0.1.0 may name passes that are gone.
        if "round_products" in self.disabled_passes and self.precision == "bf16":
            self.precision = "fp32"
        gone = ("pair_products", "round_products", "choose_integer_layouts")
        self.disabled_passes = [name for name in self.disabled_passes if name not in gone]

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """Fixes the inputs' dimensions of this name. A name that the model lacks is ignored."""
        _native.Options().fix_dim(name, size)  # so that a mistake is raised where it is made
        self._fixed_dims = {**self._fixed_dims, name: size}

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        """The same by ONNX's denotation, such as "DATA_BATCH"."""
        _native.Options().fix_denoted_dim(denotation, size)
        self._denoted_dims = {**self._denoted_dims, denotation: size}

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        """Raises `Unsupported` for an entry that would change results and cannot be honoured."""
        config_entries.require_text(key, value)
        _native.Options().set_config_entry(key, value)
        self._config_entries = {**self._config_entries, key: value}

    def get_session_config_entry(self, key: str, /) -> str:
        return config_entries.look_up(self._config_entries, key)

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        """Takes the place of a model's initializer of this name, if it has one."""
        self._replace_initializer(name, value, False)

    def add_external_initializers(
        self, names: Sequence[str], values: Sequence[OrtValue], /
    ) -> None:
        """The same for initializers that the model must have. Their external data is not read."""
        for name, value in zip(names, values, strict=True):
            self._replace_initializer(name, value, True)

    def _replace_initializer(self, name: str, value: OrtValue, must_exist: bool) -> None:
        if not isinstance(value, OrtValue) or name in self._initializers:
            raise InvalidArgument(f"the initializer '{name}' must be given once, as an OrtValue")
        self._initializers = {**self._initializers, name: (value.numpy(), must_exist)}

    def register_custom_ops_library(self, path: Path) -> None:
        """Adds the operators of a plug-in, which is trusted code."""
        self._register(os.path.abspath(encode_path(path)))

    def register_op(
        self,
        domain: str,
        name: str,
        function: Callable[..., object],
        *,
        output_types: Sequence[DTypeLike] = (),
        pure: bool = False,
        replaces_builtin: bool = False,
    ) -> None:
        """Adds an operator: `function(*input_arrays, **attributes)` returns an array or a tuple.

        Without `output_types`, an output has the type that the model declares for it, or else that
        of the first input. Only a `pure` operator is ever folded or merged.
        """
        if not callable(function):
            raise TypeError(f"the operator's function must be callable, but is {function!r}")
        if not isinstance(output_types, list | tuple):
            raise TypeError("output_types must be a list, with one dtype for each output")
        self._register(
            PythonOp(domain, name, function, tuple(output_types), pure, replaces_builtin)
        )

    def _register(self, entry: bytes | PythonOp) -> None:
        entries = (*self._custom_ops, entry)
        _add_custom_ops(_native.Options(), entries)  # so that a mistake is raised where it is made
        self._custom_ops = entries


def snapshot(options: SessionOptions) -> SessionOptions:
    """A copy that later changes to `options` do not reach."""
    return replace(
        options,
        disabled_passes=list(options.disabled_passes),
        extra_outputs=list(options.extra_outputs),
    )


def _add_custom_ops(native: _native.Options, entries: Sequence[bytes | PythonOp]) -> None:
    for entry in entries:
        if isinstance(entry, bytes):
            native.load_plugin(entry)
        else:
            types = list(entry.output_types)
            native.register_op(
                entry.domain, entry.name, entry, types, entry.pure, entry.replaces_builtin
            )


def native_options(options: SessionOptions) -> _native.Options:
    native = _native.Options()
    native.set_threads(options.intra_op_num_threads)
    if options.cache_folder is not None:
        native.set_cache_folder(encode_path(options.cache_folder))
    native.set_cache_limit(options.cache_limit)
    native.set_memory_limit(options.memory_limit)
    native.set_keep_memory(bool(options.enable_cpu_mem_arena))
    level = GraphOptimizationLevel(options.graph_optimization_level)
    native.set_optimization(int(min(level, GraphOptimizationLevel.ORT_ENABLE_EXTENDED)))
    if options.precision not in PRECISIONS:
        is_default = options.precision == os.environ.get("SARD_PRECISION")
        name = "SARD_PRECISION" if is_default else "precision"
        raise InvalidArgument(f"{name} is {options.precision!r}, but must be in {PRECISIONS}")
    native.set_precision(PRECISIONS.index(options.precision))
    for name in _names(options.disabled_passes, "disabled_passes"):
        native.disable_pass(name)
    for name in _names(options.extra_outputs, "extra_outputs"):
        native.add_output(name)
    for name, size in options._fixed_dims.items():
        native.fix_dim(name, size)
    for denotation, size in options._denoted_dims.items():
        native.fix_denoted_dim(denotation, size)
    for name, (array, must_exist) in options._initializers.items():
        native.replace_initializer(name, OrtValue.ortvalue_from_numpy(array), must_exist)
    for key, value in options._config_entries.items():
        native.set_config_entry(key, value)
    if options.external_data_folder:
        native.set_data_folder(encode_path(options.external_data_folder))
    optimized_path = encode_path(options.optimized_model_filepath)
    if optimized_path.lower().endswith(b".ort"):
        raise Unsupported("Sard cannot write the .ort format; end the file's name in .onnx")
    if optimized_path and level > GraphOptimizationLevel.ORT_ENABLE_BASIC:
        _refuse_optimizer_tools()
    native.set_optimized_model_path(optimized_path)
    if options.enable_profiling:
        native.enable_profiling()
    _add_custom_ops(native, options._custom_ops)
    return native


def _refuse_optimizer_tools() -> None:
    """Under sard.compat, they would pass a file of standard operators off as a fused one."""
    for frame, _ in traceback.walk_stack(None):
        module = frame.f_globals.get("__name__", "")
        if module.startswith(
            ("onnxruntime.tools", "onnxruntime.transformers", "onnxruntime.quant")
        ):
            raise Unsupported(
                f"{module} needs the fused operators that ONNX Runtime writes above "
                "ORT_ENABLE_BASIC, which Sard does not; run it without sard.compat"
            )


def encode_path(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidArgument("a path cannot hold a zero byte; give a model's content as bytes")
    return encoded


def _names(names: list[str], option: str) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f"{option} must be a list of names")
    return names
