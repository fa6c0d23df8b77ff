"""Prints the tokens a second of a decoder on the GPU: `python tokens.py LIBRARY MODEL TOKENS`."""

import ctypes
import sys
import time


class Tokens(ctypes.Structure):
    _fields_ = [("ids", ctypes.POINTER(ctypes.c_int64)), ("count", ctypes.c_size_t)]


def main(library: str, model: str, count: int) -> None:
    sard = ctypes.CDLL(library)
    sard.sard_last_error.restype = ctypes.c_char_p

    def call(name: str, *arguments: object) -> None:
        if getattr(sard, f"sard_{name}")(*arguments) != 0:
            sys.exit(sard.sard_last_error().decode())

    options, generator = ctypes.c_void_p(), ctypes.c_void_p()
    call("options_create", ctypes.byref(options))
    call("options_set_device", options, b"vulkan")
    call("generator_load", model.encode(), options, ctypes.byref(generator))
    prompt, no_stops = Tokens((ctypes.c_int64 * 2)(1, 2), 2), Tokens()
    one, most = ctypes.c_size_t(1), ctypes.c_int64(count + 2)
    call(
        "generator_start", generator, ctypes.byref(prompt), one, most, None, ctypes.byref(no_stops)
    )
    times, token, has_any = [], ctypes.c_int64(), ctypes.c_int()
    for _ in range(count + 2):  # The prompt and the first token compile their shaders.
        call("generator_next", generator, None, ctypes.byref(token), one, ctypes.byref(has_any))
        times.append(time.perf_counter())
    print(f"{count / (times[-1] - times[1]):.0f}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
