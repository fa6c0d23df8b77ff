"""Writes docs/ort-functions.md from the table of Sard's libonnxruntime."""

import ctypes
import textwrap
from pathlib import Path
from typing import NamedTuple

import sard.compat

PAGE = Path(__file__).resolve().parent.parent / "docs" / "ort-functions.md"
INTRODUCTION = """\
# ONNX Runtime's functions that Sard lacks

`./dev docs` writes this page. [Sard's libonnxruntime](migrating.md#other-languages) has {} of
the {} functions that version 31 of `OrtApi` names. The others, and any newer ones, return
`ORT_NOT_IMPLEMENTED`:

{}

These return no status. They give null or zero, or release what no function here can have made:

{}
"""


class Slot(NamedTuple):
    name: str
    returns_status: bool
    signature: str | None  # mangled, if it is implemented


def slots() -> list[Slot]:
    describe = ctypes.CDLL(sard.compat.library_path()).sard_ort_slot
    describe.restype = ctypes.c_char_p
    found: list[Slot] = []
    returns_status, signature = ctypes.c_int(), ctypes.c_char_p()
    pointers = ctypes.byref(returns_status), ctypes.byref(signature)
    while name := describe(ctypes.c_size_t(len(found)), *pointers):
        mangled = signature.value.decode() if signature.value else None
        found.append(Slot(name.decode(), bool(returns_status), mangled))
    return found


def page() -> str:
    named = [slot for slot in slots() if slot.name.isidentifier()]
    missing = sorted(slot for slot in named if not slot.signature)
    lists = [
        textwrap.fill(", ".join(slot.name for slot in missing if slot.returns_status == kind), 100)
        for kind in (True, False)
    ]
    return INTRODUCTION.format(len(named) - len(missing), len(named), *lists)


if __name__ == "__main__":
    PAGE.write_text(page())
