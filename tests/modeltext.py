"""Models in ONNX's text syntax, for tests that need subgraphs, functions or containers."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from opcheck import LEVELS, assert_same, load

import sard

TRUE, FALSE = np.array(True), np.array(False)


def floats(*values):
    return np.array(values, np.float32)


def parse(text, opset=21, **domains):
    """The text is a graph, then any functions. They are of the domain `local`."""
    imports = {"": opset, "local": 1, **domains}
    listed = ", ".join(f'"{domain}": {version}' for domain, version in imports.items())
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{listed}]>\n{text}")


def function(text, opset=21, overload=""):
    extra = f', overload: "{overload}"' if overload else ""
    return f'<domain: "local", opset_import: ["": {opset}, "local": 1]{extra}>\n{text}\n'


def optimized(model, **settings):
    """The model as Sard's passes leave it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "optimized.onnx"
        options = sard.SessionOptions(optimized_model_filepath=path, **settings)
        sard.InferenceSession(model.SerializeToString(), options)
        return onnx.load(path)


def op_types(graph):
    return [node.op_type for node in graph.node]


def check_runs(model, *cases):
    """Each case is (feeds, outputs or an oracle). One session runs them all, and then again."""
    wanted = [want(model, feeds) if callable(want) else want for feeds, want in cases]
    for session in (*(load(model, level) for level in LEVELS), load(optimized(model))):
        for (feeds, _), want in list(zip(cases, wanted, strict=True)) * 2:
            assert_same(session.run(None, feeds), want)


def check_refused(model, message, error=sard.InvalidModel):
    for level in LEVELS:
        with pytest.raises(error, match=message):
            load(model, level)


def check_run_fails(model, feeds, message):
    for level in LEVELS:
        session = load(model, level)
        with pytest.raises(sard.RunFailed, match=message):
            session.run(None, feeds)


def field(number, content):
    """Bytes or a message, as a field in protobuf's wire format."""
    length = len(content)
    return (
        bytes([number << 3 | 2, length & 127 | 128, length >> 7 & 127 | 128, length >> 14])
        + content
    )
