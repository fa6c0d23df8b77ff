"""`sard tune`, whose report shows that every candidate of every kernel is right."""

import re

import numpy as np
import onnx
import pytest
from gpucheck import HAS_MATRICES, VULKAN, ops_on
from modeltext import parse
from programs import ROOT, cli, cli_error, cli_json

import sard

# No size is a whole number of tiles.
MODEL = """g (float[70, 900] x, float[1, 900] row, float[1, 30, 9, 9] image,
    float[1, 2, 21, 12] heads)
    => (y, one, filtered, attended, shares, sums) {
    y = MatMul(x, w)
    one = MatMul(row, w)
    filtered = Conv<pads = [1, 1, 1, 1]>(image, filter)
    attended = Attention(heads, heads, heads)
    shares = Softmax(x)
    sums = ReduceL1(x, zero)
}"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse(MODEL, 23)
    normal = np.random.default_rng(0).standard_normal
    weights = {
        "w": normal((900, 135), "f"),
        "filter": normal((13, 30, 3, 3), "f"),
        "zero": np.array([0]),
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, "model.onnx")
    return "model.onnx"


def tune(path, *flags):
    return cli_json("tune", path, "--device", "vulkan", "--seconds", 0, *flags)


def shapes_of(shader, *shapes):
    return {f"{shader} {shape}" for shape in shapes}


@pytest.mark.parametrize(("precision", "bound"), [("fp32", 2e-6), ("fp16", 3e-3)])
def test_every_candidate_agrees_with_the_cpu(path, precision, bound):
    report = tune(path, "--precision", precision)
    candidates = [one for kernel in report["kernels"] for one in kernel["candidates"]]
    assert max(one["error"] for one in candidates) < bound
    tiles = ["32x64", "64x64", "64x128"]
    expected = shapes_of("lines", "1x32", "1x64", "1x128", "16x8", "32x4")
    expected |= shapes_of("attention", 1, 4, 16) | {"product_rows 1x64"}
    if precision == "fp16" and HAS_MATRICES:
        expected |= shapes_of("product_matrices", *tiles, "128x128")
        expected |= {"attention_matrices 16", "product_half_tiles 32x64"}
    else:
        expected |= shapes_of(
            "product_tiles" if precision == "fp32" else "product_half_tiles", *tiles
        )
    names = {one["name"] for one in candidates}
    assert {re.sub(r"(\d+x\d+)x\d+", r"\1", name) for name in names} == expected
    assert {"product_rows 1x64x160", "product_rows 1x64x928"} <= names  # split, and whole


def test_sessions_use_what_the_cache_holds(path, tmp_path, monkeypatch):
    said = cli("tune", path, "--device", "vulkan", "--seconds", 0).stdout
    assert f"SARD_CACHE={tmp_path}/sard-cache" in said
    [file] = (tmp_path / "sard-cache").iterdir()
    cli("cache", "clear", "--cache", "sard-cache")
    cli("run", path, "--random", "--cache", "sard-cache", "--cache-limit", 1)
    saved = file.read_text()

    def softmax_threads(text):
        file.write_text(text)
        flags = ["--random", "--device", "vulkan", "--cache", "sard-cache"]
        return re.search(r"normalize, .* constants \[(\d+)", cli("run", path, *flags).stderr)[1]

    monkeypatch.setenv("SARD_VULKAN_TRACE", "1")
    for winner, threads in [("lines 1x32", "32"), ("lines 1x64", "64"), ("lines 9x9", "128")]:
        assert softmax_threads(re.sub(r"(normalize.*\t).*", rf"\1{winner}", saved)) == threads
    assert softmax_threads("\0damaged") == "128"


def test_tuning_adds_to_what_is_there_and_placement_follows_its_costs(path, tmp_path, monkeypatch):
    for precision in ("fp32", "fp16"):
        report = tune(path, "--precision", precision, "--cache", "cache")
    assert report["launch_us"] > 0
    [file] = (tmp_path / "cache").iterdir()
    assert len(re.findall("^convolution", file.read_text(), re.M)) == 2
    monkeypatch.delenv("SARD_VULKAN_FORCE")
    for costs, is_used in [("1e3 0.01", True), ("1e8 0.01", False), ("1e3 100", False)]:
        file.write_text(costs)
        session = sard.InferenceSession(path, sard.SessionOptions(cache_folder="cache"), [VULKAN])
        assert bool(ops_on(session, "vulkan")) == is_used


def test_the_manuals_example(path):
    command = (ROOT / "docs/gpu.md").read_text().split("```sh\nsard ")[1].splitlines()[0]
    assert "and now takes" in cli(*command.split(), "--seconds", 0).stdout


def test_it_needs_a_gpu(path):
    assert "--device vulkan" in cli_error("tune", path)
