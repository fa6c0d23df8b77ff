"""Where models run: the one list of execution providers, and the devices that hold values."""

import warnings
from collections.abc import Mapping, Sequence

from sard.errors import InvalidArgument, Unsupported

CPU = "CPUExecutionProvider"
# Each provider's device. Many callers take the first provider, or all of them in this order.
DEVICE_OF_PROVIDER = {CPU: "cpu"}

ProviderOptions = Mapping[str, object]
Provider = str | tuple[str, ProviderOptions]
ChosenProviders = dict[str, dict[str, str]]


def get_all_providers() -> list[str]:
    return list(DEVICE_OF_PROVIDER)


def get_available_providers() -> list[str]:
    return list(DEVICE_OF_PROVIDER)


def get_device() -> str:
    """ONNX Runtime's callers take "GPU" to mean CUDA, which Sard does not have."""
    return "CPU"


def choose_providers(
    providers: Sequence[Provider] | None, options: Sequence[ProviderOptions] | None
) -> ChosenProviders:
    """Those that exist, in order and with their options, and the CPU last. Warns of the others."""
    if isinstance(providers, str):
        raise TypeError("providers must be a list of names")
    requests = [_name_and_options(provider) for provider in providers or []]
    if requests and options:
        if len(options) != len(requests) or not all(isinstance(p, str) for p in providers or []):
            raise InvalidArgument("provider_options needs one dict for each name in providers")
        requests = [(name, given) for (name, _), given in zip(requests, options, strict=True)]
    available = get_available_providers()
    chosen: ChosenProviders = {}
    for name, given in [*requests, (CPU, {})]:
        if name in available:
            chosen.setdefault(name, {str(key): str(value) for key, value in given.items()})
        else:
            warnings.warn(f"{name} is not available; Sard has {available}", stacklevel=3)
    return chosen


def require_device(device_type: str) -> None:
    devices = list(DEVICE_OF_PROVIDER.values())
    if device_type.lower() not in devices:
        raise Unsupported(f"Sard has no device '{device_type}'; it has {devices}")


def _name_and_options(provider: object) -> tuple[str, ProviderOptions]:
    match provider:
        case str(name):
            return name, {}
        case (str(name), Mapping() as options):
            return name, options
    raise InvalidArgument(f"a provider is a name or a (name, options) pair, but got {provider!r}")
