"""Leaves in dist/ a zip of the build for Windows, with the libraries that it needs.

usage: pack_windows.py BUILD_FOLDER
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import ziglang
from licences import ROOT, joined

# Each has its package of conda-forge.
LIBRARIES = {
    "iconv": "libiconv",
    "charset": "libiconv",
    "libsodium": "libsodium",
    "zlib": "libzlib",
}
NAME = "sard-windows-x64"


def licences_of(prefix: Path, package: str) -> dict[str, Path]:
    [record] = (prefix / "conda-meta").glob(f"{package}-[0-9]*.json")
    folder = Path(json.loads(record.read_text())["extracted_package_dir"], "info/licenses")
    return {f"{package}: {file.name}": file for file in sorted(folder.rglob("*")) if file.is_file()}


def main(build: Path) -> None:
    prefix, zig = build / "windows-libraries", Path(ziglang.__path__[0], "lib")
    licences = {"libc++": zig / "libcxx/LICENSE.TXT", "mingw-w64": zig / "libc/mingw/COPYING"}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, NAME)
        install = ["cmake", "--install", str(build / "windows"), "--prefix", str(folder)]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        for library, package in LIBRARIES.items():
            shutil.copy(prefix / f"Library/bin/{library}.dll", folder / "bin")
            licences |= licences_of(prefix, package)
        text = joined(["libcli11-dev", "libminizip-dev", "nlohmann-json3-dev"], licences)
        (folder / "LICENSES.txt").write_text(text)
        print(shutil.make_archive(str(ROOT / "dist" / NAME), "zip", scratch, NAME))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
