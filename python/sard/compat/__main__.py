"""Runs a Python program with Sard in the place of ONNX Runtime."""

import os
import runpy
import sys

from sard.compat import install

USAGE = "usage: python -m sard.compat (SCRIPT | -m MODULE) [ARGUMENT...]"


def run_script(path: str) -> None:
    if not os.path.exists(path):
        sys.exit(f"sard.compat: there is no file '{path}'")
    # As Python itself does, unless it was told to leave the current folder out.
    if sys.path[0] == os.getcwd():
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    install()
    runpy.run_path(path, run_name="__main__")


def main() -> None:
    match sys.argv[1:]:
        case ["-m", module, *_]:
            del sys.argv[:2]
            install()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-h" | "--help"]:
            print(USAGE)
        case [script, *_] if not script.startswith("-"):
            del sys.argv[0]
            run_script(script)
        case _:
            print(USAGE, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
