"""A loaded model."""

import copyreg
import functools
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sard import _native, background, config_entries, session_keywords, tables
from sard.errors import InvalidArgument, Unsupported
from sard.io_binding import IOBinding
from sard.options import Path, SessionOptions, encode_path, native_options, snapshot
from sard.origin import LoadedFile, Origin
from sard.ort_value import OrtValue
from sard.providers import (
    CPU,
    ChosenProviders,
    Provider,
    ProviderOptions,
    choose_providers,
    device_of,
)
from sard.run_options import RunOptions


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A dimension is a number, a name or None; an unknown rank gives []."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class _Recipe:
    """What makes the same session again. It also owns the operators that the engine borrows."""

    origin: Origin
    options: SessionOptions
    providers: ChosenProviders


_MADE_BY_LOADING = ("_model_path", "_providers", "_sess_options", "_started_ns")


class InferenceSession(_native.Session):
    """A model, loaded from a path or from bytes. `run` is inherited, and is native code."""

    def __init__(
        self,
        path_or_bytes: Path | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **keywords: Any,
    ) -> None:
        """A keyword that is a field of `SessionOptions` overrides that field of `sess_options`."""
        sess_options = session_keywords.applied(sess_options, keywords)
        chosen = choose_providers(providers, provider_options)
        for name, settings in chosen.items():
            session_keywords.refuse_limits_among(settings, f"the options of {name}")
        source: bytes | str
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            source = bytes(path_or_bytes)  # copies only what could change
            self._model_path = None
        else:
            source = os.fsdecode(path_or_bytes)
            self._model_path = source  # Optimum and others read it.
        self._load(source, sess_options, chosen)
        data_files = self._data_files().items()
        origin = Origin(
            source if isinstance(source, bytes) else LoadedFile(source, self._started_ns),
            {location: LoadedFile(path, self._started_ns) for location, path in data_files},
        )
        self._sess_options = sess_options
        self._recipe = _Recipe(origin, snapshot(sess_options), chosen)

    def _load(self, source: bytes | str, options: SessionOptions, chosen: ChosenProviders) -> None:
        refuses_cpu = options._config_entries.get(config_entries.NO_CPU_FALLBACK) == "1"
        if refuses_cpu and list(chosen) == [CPU]:
            raise InvalidArgument(
                f"{config_entries.NO_CPU_FALLBACK} is set, but only the CPU is left"
            )
        self._providers = chosen
        self._started_ns = time.time_ns()
        native = native_options(options)
        native.set_device(device_of(chosen))
        is_path = isinstance(source, str)
        super().__init__(
            encode_path(source) if isinstance(source, str) else source, is_path, native
        )

    def _load_again(self, recipe: _Recipe) -> None:
        with recipe.origin.unpacked() as (model, folder):
            options = replace(
                recipe.options, external_data_folder=folder, optimized_model_filepath=""
            )
            self._load(model, options, choose_providers(list(recipe.providers.items()), None))
        self._model_path = None
        self._sess_options = snapshot(recipe.options)
        self._recipe = recipe

    def __getstate__(self) -> dict[str, Any]:
        """A session pickles by content. Its files are read again, and must not have changed."""
        return {name: value for name, value in vars(self).items() if name not in _MADE_BY_LOADING}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._load_again(state["_recipe"])
        vars(self).update(state)

    def run_into(
        self,
        outputs: Mapping[str, tables.Array | OrtValue | None],
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
        *,
        overwritable: Iterable[str] = (),
    ) -> list[Any]:
        """Like `run` for the names in `outputs`, but writes each to the array that it maps to.

        The array has the output's exact type and shape, and is returned. None gives a new value.
        The run may use the memory of the inputs named in `overwritable`, and leave anything there.
        """
        results = self._run_bound(outputs, input_feed, run_options, overwritable)
        pairs = zip(outputs.values(), results, strict=True)
        return [result if memory is None else memory for memory, result in pairs]

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, object],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """Like `run`, but the results stay with the engine, ready to be fed again."""
        values = self._run_to_values(output_names, input_dict_ort_values, run_options)
        return [OrtValue(value) for value in values]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        callback: background.Callback,
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread calls `callback(results, user_data, error_message)`.

        The message is empty after a success. The arrays must stay as they are until then.
        """
        if not callable(callback):
            raise TypeError(f"callback must be callable, but is {callback!r}")
        names = list(output_names) if isinstance(output_names, list) else output_names
        run = functools.partial(self.run, names, dict(input_feed), run_options)
        background.start(run, callback, user_data)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(self, run_options)

    def run_table(
        self,
        table: object,
        *,
        columns: Sequence[object] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> dict[str, tables.Array]:
        """Runs on a pandas or Arrow table or a dict of columns, and returns a dict of columns.

        Inputs of one column each are matched by name. A model with one matrix input takes all the
        columns in order. `columns` instead lists the columns that fill the inputs, in turn.
        `outputs` names the model's outputs to return.
        """
        return tables.run_table(self, table, columns, outputs)

    def get_inputs(self) -> list[NodeArg]:
        """The inputs, without the initializers that a feed may override."""
        return _copies_of(self._input_args)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _node_args(self._inputs(), with_default=True)

    def get_outputs(self) -> list[NodeArg]:
        return _copies_of(self._output_args)

    # Many callers ask for these before each run.
    @functools.cached_property
    def _input_args(self) -> list[NodeArg]:
        return _node_args(self._inputs(), with_default=False)

    @functools.cached_property
    def _output_args(self) -> list[NodeArg]:
        return _node_args(self._outputs(), with_default=False)

    def get_modelmeta(self) -> ModelMetadata:
        header = self._header()
        return ModelMetadata(
            producer_name=header["producer_name"],
            graph_name=header["graph_name"],
            graph_description=header["graph_description"],
            domain=header["domain"],
            description=header["description"],
            version=int(header["model_version"]),
            custom_metadata_map=self._properties(),
        )

    def end_profiling(self) -> str:
        """Writes the nodes' times so far as a new Chrome trace, and returns its path.

        Without `enable_profiling` there is nothing to write, and the path is empty.
        """
        options = self._recipe.options
        if not options.enable_profiling:
            return ""
        path = (
            f"{os.fspath(options.profile_file_prefix)}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json"
        )
        with open(path, "x", encoding="ascii") as file:
            file.write(self._take_profile())
        return path

    def get_profiling_start_time_ns(self) -> int:
        """When the session was made, in nanoseconds since the epoch."""
        return self._started_ns

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def placement(self) -> list[dict[str, str]]:
        """Each optimized node's `node` and `op`, its `device`, and the `reason` for that."""
        return self._placement()

    def counters(self) -> dict[str, int]:
        """The session's transfers and other work on its GPU so far."""
        return self._counters()

    def get_provider_options(self) -> ChosenProviders:
        return {name: dict(options) for name, options in self._providers.items()}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        """A session keeps no copy of its model, so it cannot move to another device."""
        chosen = choose_providers(providers, provider_options)
        stays = device_of(chosen) in (device_of(self._providers), self._device(), "vulkan")
        if list(chosen) != list(self._providers) or not stays:
            raise Unsupported(f"make a new session to change the providers to {chosen}")

    def enable_fallback(self) -> None:
        """Has no effect: a run that fails never moves to another provider."""

    def disable_fallback(self) -> None:
        """Has no effect: a run that fails never moves to another provider."""


def _copies_of(ports: list[NodeArg]) -> list[NodeArg]:
    """Callers fill in the free dimensions of a shape to make their inputs."""
    return [NodeArg(port.name, port.type, list(port.shape)) for port in ports]


def _reduce_method(method: Any) -> tuple[Any, ...]:
    return getattr, (method.__self__, method.__name__)


# `session.run` is what a pool is most often given, and nanobind's bound methods do not pickle.
copyreg.pickle(type(_native.Options().set_threads), _reduce_method)


def _node_args(ports: "list[_native._Port]", with_default: bool) -> list[NodeArg]:
    return [
        NodeArg(name, type_text, shape or [])
        for name, type_text, shape, has_default in ports
        if has_default == with_default
    ]
