"""Makes `import onnxruntime` give Sard: see docs/migrating.md."""

import os
import sys
from pathlib import Path

from sard.errors import SardError

__all__ = ["get_path", "install"]


def get_path() -> str:
    """The folder that holds Sard's `onnxruntime` package, for the front of PYTHONPATH."""
    return str(Path(__file__).parent / "site")


def install() -> None:
    """From now on, `onnxruntime` is Sard, here and in the children that multiprocessing starts.

    It is an ordinary package with metadata, so checks by `importlib` find it too.
    """
    folder = get_path()
    imported = getattr(sys.modules.get("onnxruntime"), "__file__", None)
    if imported and not os.path.realpath(imported).startswith(os.path.realpath(folder)):
        raise SardError(
            "ONNX Runtime is imported already, and its users would go on with it; call "
            "sard.compat.install() before other imports, or use `python -m sard.compat`"
        )
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
