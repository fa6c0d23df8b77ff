"""A loaded model."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sard import _native, tables
from sard.options import Path, SessionOptions, encode_path, native_options

Provider = str | tuple[str, Mapping[str, object]]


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


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]


class InferenceSession(_native.Session):
    """A model, loaded from a path or from bytes. `run` is inherited, and is native code."""

    def __init__(
        self,
        path_or_bytes: Path | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
    ) -> None:
        _warn_of_missing(providers or [])
        sess_options = sess_options or SessionOptions()
        options = native_options(sess_options)
        self._profile_prefix = (
            os.fspath(sess_options.profile_file_prefix) if sess_options.enable_profiling else None
        )
        self._custom_ops = sess_options._custom_ops  # The engine only borrows their functions.
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            super().__init__(path_or_bytes, False, options)
        else:
            super().__init__(encode_path(path_or_bytes), True, options)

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
        return _node_args(self._inputs(), with_default=False)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _node_args(self._inputs(), with_default=True)

    def get_outputs(self) -> list[NodeArg]:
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
        if self._profile_prefix is None:
            return ""
        path = f"{self._profile_prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json"
        with open(path, "x", encoding="ascii") as file:
            file.write(self._take_profile())
        return path

    def get_providers(self) -> list[str]:
        return get_available_providers()


def _node_args(ports: "list[_native._Port]", with_default: bool) -> list[NodeArg]:
    return [
        NodeArg(name, type_text, shape or [])
        for name, type_text, shape, has_default in ports
        if has_default == with_default
    ]


def _warn_of_missing(providers: Sequence[Provider]) -> None:
    if isinstance(providers, str):
        raise TypeError("providers must be a list of names")
    available = get_available_providers()
    for provider in providers:
        name = provider if isinstance(provider, str) else provider[0]
        if name not in available:
            warnings.warn(f"{name} is not available; Sard has {available}", stacklevel=3)
