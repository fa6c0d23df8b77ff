"""ONNX's backend suite in Node, for the types that JavaScript has."""

import base64
import json

import onnx
import pytest
from backend_test import DRAWN, FAULTY, Suite
from browser import from_json, to_json
from onnx.backend.test.loader import load_model_tests


def arrays(values):
    return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def fits(case):
    try:
        to_json([arrays(values) for values in case.data_sets[0]])
    except TypeError:
        return False
    return True


CASES = {case.name: case for case in load_model_tests(kind="node") if fits(case)}


@pytest.fixture(scope="module", params=["relaxed", "fixed"])
def results(request, project, node):
    cases = {
        name: {
            "model": base64.b64encode(case.model.SerializeToString()).decode(),
            "inputs": to_json(arrays(case.data_sets[0][0])),
        }
        for name, case in CASES.items()
    }
    (project / "cases.json").write_text(json.dumps(cases))
    node("run_cases.js", request.param, "cases.json", "results.json")
    return json.loads((project / "results.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_suite(name, results, monkeypatch):
    case, result = CASES[name], results[name]
    if name.startswith("test_image_decoder"):
        assert "ImageDecoder" in result  # A page decodes images itself.
        return
    assert isinstance(result, list), result
    inputs, expected = map(arrays, case.data_sets[0])
    if name in FAULTY:
        feeds = {port.name: x for port, x in zip(case.model.graph.input, inputs, strict=True)}
        expected = FAULTY[name](case.model, feeds)
    monkeypatch.setattr(Suite, "values_are_drawn", bool(DRAWN.match(name)))
    Suite.assert_similar_outputs(expected, from_json(result), case.rtol, case.atol)
