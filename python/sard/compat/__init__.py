"""Makes `import onnxruntime` give Sard: see docs/migrating.md."""

import atexit
import ctypes
import functools
import os
import re
import sys
import warnings
from pathlib import Path

from sard.errors import SardError

__all__ = ["get_path", "install", "library_path"]


def get_path() -> str:
    """The folder that holds Sard's `onnxruntime` package, for the front of PYTHONPATH."""
    return str(Path(__file__).parent / "site")


def library_path() -> str:
    """Sard's libonnxruntime.so, for programs that use ONNX Runtime's C interface."""
    return str(Path(__file__).parent.parent / "lib" / "sard-onnxruntime" / "libonnxruntime.so.1")


@functools.cache
def _load_library() -> None:
    """Native modules that link against ONNX Runtime get the one that is loaded already."""
    ctypes.CDLL(library_path()).sard_ort_claim_name()
    atexit.register(_warn_of_other_libraries)


def _warn_of_other_libraries() -> None:
    lines = Path("/proc/self/maps").read_bytes().splitlines()
    paths = {Path(os.fsdecode(line.split(maxsplit=5)[-1])) for line in lines}
    own = {Path(library_path()).resolve().parent, Path(get_path(), "onnxruntime", "capi").resolve()}
    for path in paths:
        if (
            re.match(r"libonnxruntime[.-](?!genai)|onnxruntime_pybind11", path.name)
            and path.parent not in own
        ):
            warnings.warn(f"some models did not run on Sard: '{path}' was loaded", stacklevel=1)


def install() -> None:
    """From now on, `onnxruntime` is Sard, here and in the children that multiprocessing starts.

    It is an ordinary package with metadata, so checks by `importlib` find it too.
    """
    folder = get_path()
    imported = getattr(sys.modules.get("onnxruntime"), "__file__", None)
    if imported and not Path(imported).parent.parent.samefile(folder):
        raise SardError(
            "ONNX Runtime is imported already, and its users would go on with it; call "
            "sard.compat.install() before other imports, or use `python -m sard.compat`"
        )
    _load_library()
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
