"""The zip for Windows and the C++ tests, under wine, in a folder whose name fits no code page."""

import json
import os
import shutil
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from modeltext import floats, parse
from programs import BUILD, ROOT, run_program

ODD = "Łódź 模型 🙂"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip") / ODD
    shutil.unpack_archive(ROOT / "dist/sard-windows-x64.zip", folder)
    return folder / "sard-windows-x64"


@pytest.fixture
def wine(package, tmp_path, monkeypatch):
    (tmp_path / ODD).mkdir()
    monkeypatch.chdir(tmp_path / ODD)
    settings = {"WINEPREFIX": str(BUILD / "wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
    settings["WINEPATH"] = f"Z:{package}/bin;Z:{package}/bin/sard-onnxruntime"
    return lambda *command, **options: run_program(
        shutil.which("wine"), *command, env=os.environ | settings, **options
    )


@pytest.fixture
def sard(wine, package):
    return lambda *arguments, **options: wine(package / "bin/sard.exe", *arguments, **options)


@pytest.fixture
def compile_c(package):
    command = [sys.executable, "-m", "ziglang", "cc", "--target=x86_64-windows-gnu"]
    return lambda *arguments: run_program(*command, f"-I{package}/include", *arguments)


@pytest.fixture
def plugin(wine, compile_c):
    compile_c("-shared", ROOT / "examples/custom_ops/ops.c", "-o", f"{ODD}.dll")
    return f"{ODD}.dll"


def save_scaling(*weights):
    model = parse("g (float[2] x) => (float[2] y) { y = Mul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(*weights), "w"))
    if os.path.exists(f"{ODD}.data"):
        os.remove(f"{ODD}.data")
    onnx.save(
        model, f"{ODD}.onnx", save_as_external_data=True, location=f"{ODD}.data", size_threshold=0
    )
    return f"{ODD}.onnx"


@pytest.mark.parametrize("program", ["src/sard_tests.exe", "tests/api/sard_api_tests.exe"])
def test_the_cpp_tests(wine, program):
    assert "[  PASSED  ]" in wine(BUILD / "windows" / program, "--gtest_brief=1").stdout


def test_the_operator_cases(sard):
    cases = json.loads(sard("test", f"Z:{BUILD}/cases", "--json").stdout)["cases"]
    assert len(cases) > 5000
    assert all(case["passed"] for case in cases)


def test_minilm(sard):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 40))
    feeds = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}
    np.savez(f"{ODD}.npz", **feeds)
    sard("run", f"Z:{path}", "-i", f"{ODD}.npz", "-o", ODD, "-t", 2)
    [expected] = onnxruntime.InferenceSession(path).run(None, feeds)
    actual = np.load(f"{ODD}/last_hidden_state.npy")
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def test_a_plug_in(sard, plugin):
    text = "g (float[2] x) => (float[2] y) { y = test.customop.CustomOpOne(x, x) }"
    onnx.save(parse(text, **{"test.customop": 1}), "twice.onnx")
    np.save("x.npy", floats(3, 4))
    sard("run", "twice.onnx", "--plugin", plugin, "-i", "x.npy", "-o", ".")
    assert np.load("y.npy").tolist() == [6, 8]


def test_both_libraries_and_the_cache(wine, package, compile_c, plugin):
    headers = next((BUILD / "onnxruntime/include").rglob("onnxruntime_c_api.h")).parent
    libraries = package.glob("lib/**/*.dll.a")
    source = ROOT / "tests/windows/use_libraries.c"
    compile_c("-municode", f"-I{headers}", source, *libraries, "-o", "use.exe")
    for weights, expected in [((3, 4), "3 8"), (None, "3 8"), ((5, 6), "5 12")]:
        model = save_scaling(*weights) if weights else f"{ODD}.onnx"
        assert wine("use.exe", model, ODD, plugin).stdout.splitlines() == [expected] * 2
    assert len([name for name in os.listdir(ODD) if not name.endswith(".note")]) == 2


def test_a_cache_that_others_can_write_to_is_refused(sard):
    os.mkdir("open")
    os.chmod("open", 0o777)
    result = sard("run", save_scaling(1, 2), "--random", "--cache", "open", status=1)
    assert "other users can write" in result.stderr


def test_score_and_tidy(sard):
    model = parse("g (float[n, 1] x) => (float[n, 1] y) { y = Neg(x) }")
    onnx.save(model, "neg.onnx")
    with open(f"{ODD}.csv", "w", encoding="cp1250", newline="\r\n") as table:
        table.write("city,x\nŁódź,2\n")
    flags = ["--encoding", "windows-1250", "--keep", "city", "-o", "out.csv"]
    sard("score", "neg.onnx", f"{ODD}.csv", *flags)
    with open("out.csv", encoding="utf-8-sig") as results:
        assert results.read() == "city,y\nŁódź,-2\n"
    sard("tidy", save_scaling(2, 3), "-o", f"new {ODD}.onnx")
    [weights] = onnx.load(f"new {ODD}.onnx").graph.initializer
    assert onnx.numpy_helper.to_array(weights).tolist() == [2, 3]
    assert f"'absent {ODD}': No such file" in sard("info", f"absent {ODD}", status=1).stderr
