"""A pytest plug-in that saves the models which tests run, as seeds for the fuzzers.

    SARD_SEEDS=FOLDER PYTHONPATH=fuzz pytest -p collect_seeds src

A seed in FOLDER/models holds its inputs as the defaults of overridable initializers, and its
tensors as raw data. FOLDER/files has what the tests of the reader load, unchanged and valid or not.
"""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from onnx import numpy_helper

import sard

MAX_BYTES = 48_000
RUNS_PER_TEST = 26  # Later runs mostly repeat the first ones, and take time.


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def tensors_in(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))


def write_seed(name: str, content: bytes) -> None:
    path = Path(os.environ["SARD_SEEDS"]) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def save_seed(content: bytes, feeds: Mapping[str, Any]) -> None:
    model = onnx.load_from_string(content)
    model.ir_version = max(model.ir_version, 4)
    for name, array in feeds.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    # Models that differ only in their sizes and numbers are one seed: the mutator varies those.
    outline: list[object] = [entry.version for entry in model.opset_import] + [len(feeds)]
    for graph in graphs_in(model.graph):
        for node in graph.node:
            attributes = [(attribute.name, attribute.s) for attribute in node.attribute]
            outline.append((node.op_type, len(node.input), len(node.output), attributes))
        for tensor in tensors_in(graph):
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
            outline.append(tensor.data_type)
    if model.ByteSize() <= MAX_BYTES:
        digest = hashlib.sha1(repr(outline).encode()).hexdigest()[:10]
        last = model.graph.node[-1].op_type if model.graph.node else "none"
        write_seed(f"models/{last}-{digest}", model.SerializeToString())


def save_file(source: object) -> None:
    if isinstance(source, Path) and source.is_file() and source.stat().st_size <= MAX_BYTES:
        source = source.read_bytes()
    if isinstance(source, bytes) and len(source) <= MAX_BYTES:
        write_seed(f"files/{hashlib.sha1(source).hexdigest()[:10]}", source)


@pytest.fixture(autouse=True)
def record_runs(monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest) -> None:
    load, run = sard.InferenceSession.__init__, sard.InferenceSession.run
    runs = itertools.count()

    def recording_load(session: Any, source: Any, *arguments: Any, **keywords: Any) -> None:
        if request.path.parent.name == "onnx":
            save_file(source)
        load(session, source, *arguments, **keywords)
        session.seed = source if isinstance(source, bytes) and len(source) <= MAX_BYTES else None

    def recording_run(session: Any, names: Any, feeds: Any, *arguments: Any) -> Any:
        if next(runs) == RUNS_PER_TEST:
            pytest.skip("enough seeds")
        results = run(session, names, feeds, *arguments)
        content, session.seed = session.seed, None
        if content and all(isinstance(x, np.ndarray | np.generic) for x in feeds.values()):
            # The onnx package refuses some models that Sard takes, such as deeply nested ones.
            with contextlib.suppress(DecodeError, ValueError):
                save_seed(content, feeds)
        return results

    monkeypatch.setattr(sard.InferenceSession, "__init__", recording_load)
    monkeypatch.setattr(sard.InferenceSession, "run", recording_run)
