"""Checks that each folder includes only the layers beneath it, and only its own libraries."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of src/. Each may include itself and those before it.
LAYERS = (
    "base tensor kernels codecs ir onnx registry ops passes runtime vulkan session toolbox capi"
).split()
LAYER_OF_LIBRARY = {"hwy": "kernels", "protozero": "onnx", "sard": "capi"}
# These see the engine through include/sard alone.
FRONTS = ("include", "tables", "python", "cli", "examples")

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"](\w+)/([^">]+)[">]', re.MULTILINE)


def includes(folder: Path) -> Iterator[tuple[Path, str, str]]:
    """Each file under the folder, with the first part and the whole of each path it includes."""
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".c", ".cc", ".h", ".hpp"):
            for first, rest in INCLUDE.findall(path.read_text()):
                yield path, first, f"{first}/{rest}"


def violations(root: Path) -> Iterator[str]:
    for folder in sorted(path for path in (root / "src").iterdir() if path.is_dir()):
        layer = folder.name
        if layer not in LAYERS:
            yield f"src/{layer} is not in the list of layers"
            continue
        for path, first, header in includes(folder):
            if first in LAYERS[LAYERS.index(layer) + 1 :]:
                yield f"{path.relative_to(root)} includes {header}, which is above {layer}"
            elif (owner := LAYER_OF_LIBRARY.get(first, layer)) != layer:
                yield f"{path.relative_to(root)} includes {header}, which only {owner} may"
    for front in FRONTS:
        for path, first, header in includes(root / front):
            if first in LAYERS:
                yield f"{path.relative_to(root)} includes {header}, which is not public"


def main() -> int:
    found = list(violations(Path(__file__).resolve().parent.parent))
    for message in found:
        print(message)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
