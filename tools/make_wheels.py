"""Makes the source distribution, and from it manylinux_2_28 wheels, in dist/.

conda-forge supplies the compiler, the old C library, the interpreters and the libraries that are
bundled. Libraries that are headers alone, and minizip's small archive, are Debian's.

usage: make_wheels.py CONDA WORK_FOLDER PYTHON_VERSION...
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
MACHINE = platform.machine()
SUBDIR = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[MACHINE]

TOOLS = [f"gxx_{SUBDIR}=12", f"sysroot_{SUBDIR}=2.28", "pkg-config", "zlib", "liblzma-devel"]
# Later builds of the two that are pinned need a newer libstdc++ than manylinux_2_28 has.
BUNDLED = [
    "re2=2022.06.01",
    "lerc=4.0.0=*_0",
    # Without these bounds, the solver gets round the pins with decoders that are years old.
    *"libjpeg-turbo>=3.1 libpng>=1.6.50 libtiff>=4.7.1 libwebp-base>=1.6 openjpeg>=2.5.4".split(),
    *"libdeflate liblzma libsodium libutf8proc zstd".split(),
]
HEADERS_OF_PACKAGE = {
    "libcli11-dev": ["CLI"],
    "libfmt-dev": ["fmt"],
    "libhwy-dev": ["hwy"],
    "libminizip-dev": ["minizip"],
    "libprotozero-dev": ["protozero"],
    "libvulkan-dev": ["vulkan", "vk_video"],
    "libvulkan-volk-dev": ["volk.c", "volk.h"],
    "nlohmann-json3-dev": ["nlohmann"],
}
# What GCC 12 needs beyond the old system's libraries is linked in, and hidden. The unwinder stays
# the system's, since a process must have only one.
LINK_FLAGS = "-static-libstdc++ -Wl,--exclude-libs,ALL"


def run(*command: object, **environment: object) -> None:
    variables = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    subprocess.run([str(word) for word in command], check=True, env=variables)


def conda_environment(conda: str, prefix: Path, packages: list[str]) -> Path:
    stamp = prefix / "packages.json"
    if not stamp.exists() or json.loads(stamp.read_text()) != packages:
        shutil.rmtree(prefix, ignore_errors=True)
        channel = ["--override-channels", "-c", "conda-forge"]
        run(conda, "create", "-q", "-y", "-p", prefix, *channel, *packages)
        stamp.write_text(json.dumps(packages))
    return prefix


def link_headers(tools: Path) -> None:
    """All of /usr/include would bring the host's C library along."""
    for names in HEADERS_OF_PACKAGE.values():
        for name in names:
            link = tools / "include" / name
            link.unlink(missing_ok=True)
            link.symlink_to(Path("/usr/include", name))


def licences(tools: Path) -> str:
    """Those of all the code that a wheel holds besides Sard's."""
    files = {name: [Path("/usr/share/doc", name, "copyright")] for name in HEADERS_OF_PACKAGE}
    files["nanobind"] = [
        Path(file.locate()) for file in metadata.files("nanobind") or [] if "LICENSE" in file.name
    ]
    for name in (re.split("[>=]", package)[0] for package in BUNDLED):
        [record] = (tools / "conda-meta").glob(f"{name}-[0-9]*.json")
        unpacked = Path(json.loads(record.read_text())["extracted_package_dir"])
        files[name] = sorted(path for path in unpacked.glob("info/licenses/**/*") if path.is_file())
    if missing := [name for name, paths in files.items() if not paths]:
        sys.exit(f"found no licence for {missing}")
    texts = (f"==== {name}\n\n{path.read_text()}" for name in files for path in files[name])
    return "\n".join(texts)


def unpack_new_sdist(work: Path) -> Path:
    run(sys.executable, "-m", "build", "--sdist", "--outdir", DIST, ROOT)
    [sdist] = DIST.glob("*.tar.gz")
    source = work / sdist.name.removesuffix(".tar.gz")
    shutil.rmtree(source, ignore_errors=True)
    with tarfile.open(sdist) as archive:
        archive.extractall(work)
    return source


def make_wheel(python: Path, source: Path, tools: Path) -> None:
    compiler = f"{tools}/bin/{MACHINE}-conda-linux-gnu-"
    settings = {
        "CMAKE_C_COMPILER": f"{compiler}gcc",
        "CMAKE_CXX_COMPILER": f"{compiler}g++",
        "CMAKE_PREFIX_PATH": tools,
        "CMAKE_IGNORE_PREFIX_PATH": "/usr;/usr/local;/",
        "SARD_GLSLANG": shutil.which("glslangValidator"),
        "SARD_minizip_LIBRARY": f"/usr/lib/{MACHINE}-linux-gnu/libminizip.a",
        "SARD_VULKAN": "ON",
        "SARD_HEADER_ONLY_FMT": "ON",
    }
    plain = source / "plain"
    shutil.rmtree(plain, ignore_errors=True)
    shutil.rmtree(source / "build", ignore_errors=True)  # ccache has what the last one compiled.
    run(
        *(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", plain, source),
        "--config-settings=build-dir=build",
        *(f"--config-settings=cmake.define.{name}={value}" for name, value in settings.items()),
        LDFLAGS=f"{LINK_FLAGS} -L{tools}/lib -Wl,-rpath-link,{tools}/lib",
        PKG_CONFIG=tools / "bin/pkg-config",
    )
    [wheel] = plain.glob("*.whl")
    run(
        *(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", DIST, wheel),
        *("--plat", f"manylinux_2_28_{MACHINE}", "--only-plat"),
        AUDITWHEEL_LD_LIBRARY_PATH=tools / "lib",
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",  # for patchelf
    )


def main() -> None:
    conda, folder, *versions = sys.argv[1:]
    work = Path(folder).resolve()
    shutil.rmtree(DIST, ignore_errors=True)
    tools = conda_environment(conda, work / "tools", TOOLS + BUNDLED)
    link_headers(tools)
    source = unpack_new_sdist(work)
    (source / "LICENSE-OF-LIBRARIES").write_text(licences(tools))
    for version in versions:
        python = conda_environment(conda, work / version, [f"python={version}", "pip"])
        make_wheel(python / "bin/python", source, tools)


if __name__ == "__main__":
    main()
