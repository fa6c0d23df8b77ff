"""PyTorch's modules and functions, as its exporters write them, give PyTorch's results."""

import functools
import hashlib
import json
import subprocess
from pathlib import Path

import models
import numpy as np
import onnx
import pytest
from opcheck import LEVELS, assert_same, load, run_ort

import sard

EXPORTERS = ["torchscript-17", "torchscript-20", "dynamo-20"]
SCRIPT = Path(__file__).with_name("torch_export.py")
LINES = Path(__file__).with_name("torch_cases.txt").read_text().splitlines()
CASES = [line for line in LINES if line and not line.startswith("#")]
EXPORTER_AT_FAULT = "! "


def folder_of(case, exporter):
    """A case keeps its folder when it is marked. Empty the cache after a change to the script."""
    digest = hashlib.sha256(case.removeprefix(EXPORTER_AT_FAULT).encode()).hexdigest()[:16]
    return models.CACHE / "torch-sweep" / f"{exporter}-{digest}"


@functools.cache
def export_missing(exporter):
    jobs = [
        (case.removeprefix(EXPORTER_AT_FAULT), exporter, str(folder))
        for case in CASES
        if not (folder := folder_of(case, exporter)).exists()
    ]
    if jobs:
        command = [models._export_python(), "-I", SCRIPT]
        subprocess.run(command, input=json.dumps(jobs), text=True, check=True)


def with_fixed_sizes(model, feeds):
    fixed = onnx.load_from_string(model.SerializeToString())
    for port in fixed.graph.input:
        for dim, size in zip(port.type.tensor_type.shape.dim, feeds[port.name].shape, strict=True):
            dim.dim_value = size
    return fixed


def tolerance(array):
    return 2e-3 if array.dtype == np.float16 else 2e-5


def either(actual, from_torch, from_ort):
    """ONNX Runtime's result, with PyTorch's elements where Sard has those."""
    if not actual.shape == from_torch.shape == from_ort.shape:
        return from_ort
    agrees = np.isclose(actual, from_torch, tolerance(actual), tolerance(actual), equal_nan=True)
    return np.where(agrees, from_torch, from_ort).astype(from_ort.dtype)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[:60])
@pytest.mark.parametrize("exporter", EXPORTERS)
def test_gives_pytorchs_results(exporter, case):
    export_missing(exporter)
    folder = folder_of(case, exporter)
    if (folder / "refusal.txt").exists():
        pytest.skip("this exporter cannot export it")
    model, tensors = onnx.load(folder / "model.onnx"), np.load(folder / "inputs.npz")
    feeds = {port.name: tensors[port.name] for port in model.graph.input}
    from_torch = list(np.load(folder / "outputs.npz").values())
    fixed = with_fixed_sizes(model, feeds)
    for variant, level in ((model, LEVELS[0]), (model, LEVELS[-1]), (fixed, LEVELS[-1])):
        try:
            actual = load(variant, level).run(None, feeds)
        except sard.SardError:
            if not case.startswith(EXPORTER_AT_FAULT):
                raise
            with pytest.raises(Exception, match="ONNXRuntimeError"):
                run_ort(variant, feeds)
            continue
        expected = from_torch
        if case.startswith(EXPORTER_AT_FAULT):
            expected = map(either, actual, from_torch, run_ort(model, feeds))
        for got, want in zip(actual, expected, strict=True):
            assert_same(got, want, tolerance(want), tolerance(want))


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_most_cases_are_exported(exporter):
    export_missing(exporter)
    refused = [case for case in CASES if (folder_of(case, exporter) / "refusal.txt").exists()]
    assert len(refused) < len(CASES) / 3
