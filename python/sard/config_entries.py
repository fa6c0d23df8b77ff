"""The config entries of ONNX Runtime's options. The engine knows most of the sessions'."""

from collections.abc import Mapping

from sard.errors import InvalidArgument

NO_CPU_FALLBACK = "session.disable_cpu_ep_fallback"


def require_text(key: str, value: str) -> None:
    if not isinstance(key, str) or not isinstance(value, str):
        raise TypeError("a config entry's key and value must be str")


def look_up(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidArgument(f"no config entry has the key '{key}'")
    return entries[key]
