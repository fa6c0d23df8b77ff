import json
from pathlib import Path

from opcheck import make_model, node, sample

import sard

FEEDS = {"x": sample(2, 3)}
MODEL = make_model(
    [node("MatMul", ["x", "w"], ["y"], name='a "quoted"\nname')], FEEDS, ["y"], {"w": sample(3, 5)}
).SerializeToString()


def test_each_run_of_each_node_is_an_event(tmp_path):
    options = sard.SessionOptions(enable_profiling=True, profile_file_prefix=tmp_path / "trace")
    session = sard.InferenceSession(MODEL, options)
    for _ in range(2):
        session.run(None, FEEDS)
    first, second = json.loads(Path(session.end_profiling()).read_text())
    assert "quoted" in first["name"]
    inputs = "float[2, 3], float[3, 5]"
    assert first["args"] == {"op_name": "sard.Linear", "inputs": inputs, "operations": 60}
    assert first["ts"] + first["dur"] <= second["ts"]
    assert json.loads(Path(session.end_profiling()).read_text()) == []


def test_without_the_option_nothing_is_written():
    assert sard.InferenceSession(MODEL).end_profiling() == ""
