"""Custom operators, as SessionOptions holds them until a session is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from sard.registry import operators


@dataclass(frozen=True)
class PythonOp:
    domain: str
    name: str
    function: Callable[..., object]
    output_types: Sequence[DTypeLike]
    pure: bool
    replaces_builtin: bool

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # It was accepted when it was pickled, so a built-in operator of its name is a newer one.
        domain = "" if self.domain == "ai.onnx" else self.domain
        if any((op.domain, op.name) == (domain, self.name) for op in operators()):
            vars(self)["replaces_builtin"] = True

    def __call__(self, inputs: list[Any], attributes: dict[str, Any], count: int) -> list[object]:
        """The engine's way in: the results for a node that has `count` outputs."""
        returned = self.function(*inputs, **attributes)
        results = [returned]
        if isinstance(returned, tuple) or (isinstance(returned, list) and count > 1):
            results = list(returned)
        if returned is None or len(results) != count:
            given = "None" if returned is None else len(results)
            raise ValueError(f"the node has {count} output(s), but the function returned {given}")
        return results


def get_include() -> str:
    """The folder to put on a compiler's include path for <sard/plugin.h>."""
    return str(Path(__file__).parent / "include")
