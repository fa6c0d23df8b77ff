"""InferenceSession takes any keyword, as ONNX Runtime's does. None of Sard's may go unheeded."""

import difflib
import warnings
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from typing import Any

from sard.options import SessionOptions

_FIELDS = [field.name for field in fields(SessionOptions) if not field.name.startswith("_")]
_RUN_FIELDS = ["timeout", "terminate"]
_ORT_KEYWORDS = ["disabled_optimizers", "enable_fallback", "read_config_from_model"]


def applied(options: SessionOptions | None, keywords: Mapping[str, Any]) -> SessionOptions:
    """The options, or a copy of them with the fields that the keywords name."""
    for name, value in keywords.items():
        if name in _FIELDS or name in _ORT_KEYWORDS:
            continue
        if name in _RUN_FIELDS:
            raise TypeError(f"{name} belongs to a run: pass sard.RunOptions({name}=...) to run")
        if isinstance(value, SessionOptions):
            if options is not None:
                raise TypeError(f"both sess_options and {name} are SessionOptions; give one")
            options = value
            continue
        close = difflib.get_close_matches(name, _FIELDS, n=1)
        hint = f"; did you mean {close[0]}?" if close else ""
        warnings.warn(f"InferenceSession has no keyword {name}{hint}", stacklevel=3)
    options = options or SessionOptions()
    given = {name: value for name, value in keywords.items() if name in _FIELDS}
    return replace(options, **given) if given else options


def own_among(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that name or hold an option of Sard's."""
    return {
        name: value
        for name, value in keywords.items()
        if name in _FIELDS or name in _RUN_FIELDS or isinstance(value, SessionOptions)
    }


def refuse_limits_among(names: Collection[str], place: str) -> None:
    """Other options may go unheeded there, as in ONNX Runtime, but a limit must not."""
    for name, owner in (("memory_limit", "SessionOptions"), ("timeout", "RunOptions")):
        if name in names:
            raise TypeError(f"{name} has no effect among {place}; it is a field of {owner}")
