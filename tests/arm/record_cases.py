"""A pytest plug-in that saves what tests expect of a run, in ONNX's test-data layout.

    SARD_CASES=FOLDER PYTHONPATH=tests/arm:tests pytest -p record_cases src

`sard test FOLDER` then holds a build for another CPU to the same values and tolerances, with no
Python. A case is a run with the default options, on tensors, whose result goes to `assert_same`.
What holds on one CPU only is no case: an expected value that is Sard's own earlier result, or that
follows from unseeded random numbers.
"""

import dataclasses
import hashlib
import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import onnx
import opcheck
import pytest
from onnx import numpy_helper

import sard

CASES_PER_TEST = 12  # An emulator has no time for all the sizes that some tests go through.
compare = opcheck.assert_same
run = sard.InferenceSession.run


def is_repeatable(model, feeds, names, results):
    again = run(sard.InferenceSession(model), names, feeds)
    return pickle.dumps(again) == pickle.dumps(results)


def optional_ports(model):
    graph = onnx.load_from_string(model).graph
    ports = [*graph.input, *graph.output]
    return {port.name for port in ports if port.type.HasField("optional_type")}


class Recorder:
    def __init__(self, test):
        self.folder = Path(os.environ["SARD_CASES"], re.sub(r"[^\w/]+", "_", test)[:150])
        self.saved = set()
        self.last_run = None
        self.own_results = []

    def note_run(self, session, names, feeds, results):
        model, options = session._recipe.origin.model, session._recipe.options
        options = dataclasses.replace(options, intra_op_num_threads=0)
        is_plain = isinstance(model, bytes) and options == sard.SessionOptions()
        names = names or [port.name for port in session.get_outputs()]
        self.last_run = (model, feeds, names, results) if is_plain else None
        self.own_results += results

    def note_check(self, actual, expected, rtol, atol):
        if self.last_run is None or len(self.saved) == CASES_PER_TEST:
            return
        model, feeds, names, results = self.last_run
        if actual is results:
            outputs = dict(zip(names, expected, strict=True))
        else:
            outputs = {n: expected for n, got in zip(names, results, strict=True) if got is actual}
        values = [*feeds.values(), *outputs.values()]
        if not outputs or not all(isinstance(value, np.ndarray | np.generic) for value in values):
            return
        is_own = any(want is own for want in outputs.values() for own in self.own_results)
        if not is_own and is_repeatable(*self.last_run):
            self.save(model, feeds, outputs, {"rtol": float(rtol), "atol": float(np.max(atol))})

    def save(self, model, feeds, outputs, tolerances):
        files = {"model.onnx": model, "data.json": json.dumps(tolerances).encode()}
        optional = optional_ports(model)
        for kind, values in (("input", feeds), ("output", outputs)):
            for index, (name, value) in enumerate(values.items()):
                tensor = numpy_helper.from_array(np.asarray(value), name)
                if name in optional:
                    tensor = onnx.helper.make_optional(name, onnx.OptionalProto.TENSOR, tensor)
                files[f"test_data_set_0/{kind}_{index}.pb"] = tensor.SerializeToString()
        digest = hashlib.sha1(b"".join(files.values())).hexdigest()[:10]
        self.saved.add(digest)
        (self.folder / digest / "test_data_set_0").mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self.folder / digest / name).write_bytes(content)


recorder = None


def assert_same(actual, expected, rtol=1e-5, atol=1e-5):
    opcheck.assert_same = compare  # It calls itself for the items of a list.
    try:
        compare(actual, expected, rtol, atol)
    finally:
        opcheck.assert_same = assert_same
    recorder.note_check(actual, expected, rtol, atol)


opcheck.assert_same = assert_same  # before the tests import it


@pytest.fixture(autouse=True)
def record(request, monkeypatch):
    global recorder
    recorder = Recorder(request.node.nodeid)

    def recording_run(session, names, feeds, *arguments):
        results = run(session, names, feeds, *arguments)
        recorder.note_run(session, names, feeds, results)
        return results

    monkeypatch.setattr(sard.InferenceSession, "run", recording_run)
