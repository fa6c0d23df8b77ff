"""The built-in operators."""

from dataclasses import dataclass

from sard import _native


@dataclass(frozen=True)
class Operator:
    """An operator from opset `since` until the next entry of the same name takes over."""

    domain: str
    """Empty for ai.onnx."""
    name: str
    since: int
    signature: str
    """Such as "X:T, W:T, B?:T -> Y:T": `?` is optional, and `...` variadic."""
    attributes: dict[str, str]
    """Each attribute's kind, such as "ints"."""
    types: dict[str, list[str]]
    """The element types of each variable in the signature."""


def operators() -> list[Operator]:
    """Every built-in operator, sorted by domain, name and first opset."""
    return [
        Operator(domain, name, since, signature, attributes, _split(types))
        for domain, name, since, signature, attributes, types in _native.operators()
    ]


def _split(types: dict[str, str]) -> dict[str, list[str]]:
    return {variable: names.split(", ") for variable, names in types.items()}
