import json

import onnx
import pytest
from opcheck import make_model, node, sample
from programs import cli, cli_error, cli_json


@pytest.fixture
def model(tmp_path):
    nodes = [node("MatMul", ["x", "w"], ["h"], name="dense"), node("Softmax", ["h"], ["y"])]
    path = tmp_path / "model.onnx"
    onnx.save(
        make_model(nodes, {"x": sample(8, 32)}, ["y"], {"w": sample(32, 16)}, static=True), path
    )
    return path


def test_the_report_has_each_node_and_operator(model):
    profile = cli_json("bench", model, "--profile", "--runs", 3)["profile"]
    operators = {row["operator"]: row for row in profile["operators"]}
    assert {name: row["calls"] for name, row in operators.items()} == {
        "sard.Linear": 1,
        "Softmax": 1,
    }
    product = operators["sard.Linear"]
    assert product["gflops"] * product["ms"] * 1e6 == pytest.approx(2 * 8 * 32 * 16)
    assert sum(row["share_of_time"] for row in profile["nodes"]) == pytest.approx(1)
    assert "'dense'" in cli("bench", model, "--profile", "--runs", 1).stdout


def test_a_trace_holds_the_measured_runs(model, tmp_path):
    cli("bench", model, "--trace", tmp_path / "trace.json", "--runs", 3)
    assert len(json.loads((tmp_path / "trace.json").read_text())) == 6
    assert "cannot write" in cli_error(
        "bench", model, "--trace", tmp_path / "no" / "t", "--runs", 1
    )
