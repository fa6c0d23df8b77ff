"""What `cmake --install` gives, used from outside the checkout after it has been moved."""

import os
import shutil

import numpy as np
import onnx
import pytest
from modeltext import parse
from programs import BUILD, ROOT, run_program

PIXEL = b"P6 1 1 255\n\x01\x02\x03"


def shell(script, **variables):
    environment = {"PATH": os.environ["PATH"], **{k: str(v) for k, v in variables.items()}}
    return run_program("/bin/sh", "-ec", script, env=environment).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    shell('cmake --install "$BUILD" --prefix "$FIRST"', BUILD=BUILD, FIRST=folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """With a model that needs the module of image formats, and one that needs RE2."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    onnx.save(parse("g (uint8[N] x) => (uint8[1, 1, 3] y) { y = ImageDecoder(x) }"), "image.onnx")
    np.save("image", np.frombuffer(PIXEL, np.uint8))
    match = 'y = RegexFullMatch<pattern = "a+">(x)'
    onnx.save(parse(f"g (string[N] x) => (bool[N] y) {{ {match} }}"), "text.onnx")
    np.save("text", ["aa", "b"])


def check_runs(program, **variables):
    for name, expected in (("image", [[[1, 2, 3]]]), ("text", [True, False])):
        shell(f"{program} {name}.onnx . {name}.npy", **variables)
        assert np.load("output_0.npy").tolist() == expected


def check_static(program, prefix):
    assert "libsard" not in shell(f"readelf -d {program}")
    shutil.copy(next(prefix.glob("lib*/libsard_codecs.so")), os.path.dirname(program))
    check_runs(program)


def test_find_package(prefix):
    shell("cmake -S examples/cmake_project -B out -G Ninja; ninja -C out", CMAKE_PREFIX_PATH=prefix)
    check_runs("out/run_model")
    check_static("out/run_model_static", prefix)


def test_pkg_config(prefix):
    [folder] = prefix.glob("lib*/pkgconfig")
    for package in ("sard", "sard-static"):
        flags = f"$(pkg-config --cflags --libs {package})"
        shell(f"cc examples/c/run_model.c {flags} -o {package}", PKG_CONFIG_PATH=folder)
    check_runs("./sard", LD_LIBRARY_PATH=folder.parent)
    check_static("./sard-static", prefix)


def test_the_command(prefix):
    assert "1, 2, 3" in shell('"$SARD" run image.onnx -i image.npy', SARD=prefix / "bin/sard")


def test_nothing_leads_back_to_the_checkout(prefix):
    assert sorted(path.name[:3] for path in prefix.iterdir()) == ["bin", "inc", "lib"]
    for path in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT) not in path.read_text()
    assert str(BUILD) not in shell('cd "$PREFIX"; readelf -d bin/sard lib*/*.so', PREFIX=prefix)
