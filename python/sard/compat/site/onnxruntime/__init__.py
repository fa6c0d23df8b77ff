"""Sard, under ONNX Runtime's name."""

import os
import pkgutil

import sard
from sard import *  # noqa: F403

from . import capi as capi

# The release of ONNX Runtime whose interface this is. Callers compare it with what they need.
__version__ = "1.32.0"

# ONNX Runtime's tools (quantization, transformers) are plain Python. Where it is installed, they
# come from there and run their models on Sard.
_folder = os.path.dirname(__file__)
__path__ = [*pkgutil.extend_path([_folder], __name__), os.path.join(_folder, "without_ort")]


SessionIOBinding = sard.IOBinding


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Sard {sard.__version__}"
