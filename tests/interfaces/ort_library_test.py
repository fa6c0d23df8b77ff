"""Sard's libonnxruntime, as far as no header is needed. tests/ort has the rest."""

import ctypes

from ortlibrary import SLOTS

import sard.compat

ORT_INVALID_ARGUMENT, ORT_NOT_IMPLEMENTED = 2, 9
POINTER = ctypes.c_void_p


def function_at(table, index, result=POINTER, count=12):
    address = ctypes.cast(table, ctypes.POINTER(POINTER))[index]
    assert address
    return ctypes.CFUNCTYPE(result, *[POINTER] * count)(address)


def api_of(version):
    get_base = ctypes.CDLL(sard.compat.library_path()).OrtGetApiBase
    get_base.restype = POINTER
    return function_at(get_base(), 0, count=1)(version)


def test_every_version_so_far_has_a_table():
    assert all(map(api_of, range(1, 33))) and not api_of(33) and not api_of(0)


def test_null_arguments_get_a_status_and_no_slot_pretends():
    api = api_of(32)
    code_of, message_of = (
        function_at(api, 1, ctypes.c_int, 1),
        function_at(api, 2, ctypes.c_char_p, 1),
    )
    for index, slot in enumerate(SLOTS):
        status = function_at(api, index)(*[None] * 12)
        if slot.returns_status and not slot.signature:
            assert (
                code_of(status) == ORT_NOT_IMPLEMENTED and slot.name in message_of(status).decode()
            )
        elif slot.returns_status and slot.name not in ("CreateStatus", "ReleaseAvailableProviders"):
            assert code_of(status) == ORT_INVALID_ARGUMENT, slot.name
