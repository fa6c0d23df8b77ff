"""Checks that each folder includes only the layers beneath it, and only its own libraries."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of src/. Each may include itself and those before it.
LAYERS = (
    "base tensor kernels codecs ir onnx registry ops passes runtime vulkan cache session "
    "generator toolbox capi"
).split()
LAYER_OF_LIBRARY = {"hwy": "kernels", "protozero": "onnx", "sard": "capi"}
# These see the engine through include/sard alone. They link a copy of what is shared with them.
INTERFACES = ("include", "src/tables", "src/ort", "python", "cli", "examples")
SHARED_WITH_INTERFACES = [
    f"base/{name}.h" for name in "os/os output_file folded_names paths".split()
]

# Only src/base/os/ includes the operating system's headers. Tests and examples may too.
SYSTEM_FOLDERS = ("sys", "linux", "asm", "mach", "arpa", "netinet", "emscripten")
SYSTEM_HEADERS = (
    "csignal ctime dirent.h dlfcn.h emscripten.h execinfo.h fcntl.h io.h link.h malloc.h poll.h "
    "process.h pthread.h sched.h semaphore.h signal.h spawn.h termios.h time.h unistd.h windows.h"
).split()

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^">]+)[">]', re.MULTILINE)


def includes(folder: Path) -> Iterator[tuple[Path, str, str]]:
    """Each file under the folder, with the first folder and the whole of each path it includes."""
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".c", ".cc", ".h", ".hpp"):
            for header in INCLUDE.findall(path.read_text()):
                yield path, header.partition("/")[0] if "/" in header else "", header


def system_calls(root: Path) -> Iterator[str]:
    for folder in ("src", "include", "python", "cli"):
        for path, first, header in includes(root / folder):
            if path.is_relative_to(root / "src/base/os") or path.stem.endswith("_test"):
                continue
            of_one_system = header.startswith("base/os/") and header != "base/os/os.h"
            if first in SYSTEM_FOLDERS or header in SYSTEM_HEADERS or of_one_system:
                yield f"{path.relative_to(root)} includes {header}; go through base/os/os.h"


def violations(root: Path) -> Iterator[str]:
    for folder in sorted(path for path in (root / "src").iterdir() if path.is_dir()):
        layer = folder.name
        if f"src/{layer}" in INTERFACES:
            continue
        if layer not in LAYERS:
            yield f"src/{layer} is not in the list of layers"
            continue
        for path, first, header in includes(folder):
            if first in (*LAYERS[LAYERS.index(layer) + 1 :], "tables", "ort"):
                yield f"{path.relative_to(root)} includes {header}, which is above {layer}"
            elif (owner := LAYER_OF_LIBRARY.get(first, layer)) != layer:
                yield f"{path.relative_to(root)} includes {header}, which only {owner} may"
    for interface in INTERFACES:
        for path, first, header in includes(root / interface):
            if first in LAYERS and header not in SHARED_WITH_INTERFACES:
                yield f"{path.relative_to(root)} includes {header}, which is not public"
    yield from system_calls(root)


def main() -> int:
    found = list(violations(Path(__file__).resolve().parent.parent))
    for message in found:
        print(message)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
