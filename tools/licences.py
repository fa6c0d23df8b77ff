"""The licences of what a package for another system holds. It prints those of the npm package."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IN_EVERY_BUILD = ["libfmt-dev", "libhwy-dev", "libprotozero-dev", "libre2-dev", "libutf8proc-dev"]


def joined(debian_packages: list[str], others: dict[str, Path]) -> str:
    files = {"Sard": ROOT / "LICENSE"} | others
    for package in IN_EVERY_BUILD + debian_packages:
        files[package.removesuffix("-dev")] = Path("/usr/share/doc", package, "copyright")
    return "\n\n".join(f"== {name} ==\n\n{file.read_text()}" for name, file in files.items())


if __name__ == "__main__":
    emscripten = Path(sys.argv[1])
    parts = {
        "Emscripten": "LICENSE",
        "libc++": "system/lib/libcxx/LICENSE.TXT",
        "musl": "system/lib/libc/musl/COPYRIGHT",
    }
    print(joined(["libfast-float-dev"], {name: emscripten / file for name, file in parts.items()}))
