"""Headless Chromium, and values on their way to JavaScript and back."""

import base64
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

# Those that JavaScript has an array for.
TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64".split()


@contextmanager
def chromium() -> Iterator[Any]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def to_json(value: Any) -> Any:
    """As web_page.js reads it. A TypeError means that JavaScript has no such type."""
    if value is None:
        return None
    if isinstance(value, list):
        return [to_json(item) for item in value]
    array = np.asarray(value)
    if array.dtype.kind in "OU":
        return {"type": "string", "dims": array.shape, "data": array.ravel().tolist()}
    if array.dtype.name not in TYPES:
        raise TypeError(array.dtype)
    data = base64.b64encode(array.tobytes()).decode()
    return {"type": array.dtype.name, "dims": array.shape, "data": data}


def from_json(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if value["type"] == "string":
        return np.array(value["data"], object).reshape(value["dims"])
    return np.frombuffer(base64.b64decode(value["data"]), value["type"]).reshape(value["dims"])
