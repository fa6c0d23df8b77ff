"""Where models run: the one list of execution providers, and the devices that hold values."""

import functools
import json
import os
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sard import _native
from sard.errors import InvalidArgument, Unsupported

CPU = "CPUExecutionProvider"
VULKAN = "VulkanExecutionProvider"
# Each provider's device. Many callers take the first provider, or all of them in this order, and
# so stay on the CPU: a GPU is used only when it is asked for.
DEVICE_OF_PROVIDER = {CPU: "cpu", VULKAN: "vulkan"}

ProviderOptions = Mapping[str, object]
Provider = str | tuple[str, ProviderOptions]
ChosenProviders = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Device:
    """A Vulkan device. `problem` says why it cannot be used, and is None if it can."""

    id: str
    name: str
    kind: str
    memory_bytes: int
    problem: str | None


def devices() -> list[Device]:
    """The Vulkan devices, the most capable kinds first."""
    return [Device(*entry) for entry in _native.devices()]


def get_all_providers() -> list[str]:
    return list(DEVICE_OF_PROVIDER)


def get_available_providers() -> list[str]:
    return [CPU, VULKAN] if _has_gpu(frozenset(os.environ.items())) else [CPU]


@functools.lru_cache(maxsize=1)
def _has_gpu(environment: frozenset[tuple[str, str]]) -> bool:
    """Another process asks the drivers, since they take memory and do not survive a fork."""
    command = [str(Path(__file__).parent / "bin" / "sard"), "devices", "--json"]
    asked = subprocess.run(command, capture_output=True, env=dict(environment), check=False)
    # A driver that crashes is of no use either.
    found = json.loads(asked.stdout.splitlines()[-1])["devices"] if asked.returncode == 0 else []
    return any(device["problem"] is None for device in found)


def get_device() -> str:
    """ONNX Runtime's callers take "GPU" to mean CUDA, which Sard does not have."""
    return "CPU"


def choose_providers(
    providers: Sequence[Provider] | None, options: Sequence[ProviderOptions] | None
) -> ChosenProviders:
    """Those that get work, with their options: the CPU leaves none. Warns of what is missing."""
    if isinstance(providers, str):
        raise TypeError("providers must be a list of names")
    requests = [_name_and_options(provider) for provider in providers or []]
    if requests and options:
        if len(options) != len(requests) or not all(isinstance(p, str) for p in providers or []):
            raise InvalidArgument("provider_options needs one dict for each name in providers")
        requests = [(name, given) for (name, _), given in zip(requests, options, strict=True)]
    chosen: ChosenProviders = {}
    for name, given in [*requests, (CPU, {})]:
        if CPU in chosen and name in DEVICE_OF_PROVIDER:
            continue  # It gets no work, so Vulkan is not started for it.
        settings = {str(key): str(value) for key, value in given.items()}
        if problem := _problem_with(name, settings):
            warnings.warn(f"{name} is not available; {problem}", stacklevel=3)
        elif CPU not in chosen:
            chosen.setdefault(name, settings)
    return chosen


def device_of(providers: ChosenProviders) -> str:
    """The engine's name for the device of the first provider."""
    name, settings = next(iter(providers.items()))
    if name == VULKAN and "device_id" in settings:
        return f"vulkan:{settings['device_id']}"
    return DEVICE_OF_PROVIDER[name]


def device_named(device_type: str, device_id: int) -> str:
    """The engine's name for a device that holds values."""
    types = list(DEVICE_OF_PROVIDER.values())
    if device_type.lower() not in types:
        raise Unsupported(f"Sard has no device '{device_type}'; it has {types}")
    return "cpu" if device_type.lower() == "cpu" else f"vulkan:{device_id}"


def _problem_with(name: str, settings: dict[str, str]) -> str | None:
    if name not in DEVICE_OF_PROVIDER:
        return f"Sard has {get_all_providers()}"
    try:
        if name != CPU:
            _native.Options().set_device(device_of({name: settings}))
    except Unsupported as error:
        return str(error)
    return None


def _name_and_options(provider: object) -> tuple[str, ProviderOptions]:
    match provider:
        case str(name):
            return name, {}
        case (str(name), Mapping() as options):
            return name, options
    raise InvalidArgument(f"a provider is a name or a (name, options) pair, but got {provider!r}")
