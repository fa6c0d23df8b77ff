"""Builds small models, and checks Sard's results against expected values or an oracle."""

import numpy as np
import onnx
import onnx.reference
import pytest
from onnx import helper, numpy_helper

import sard

NEWEST_OPSET = onnx.defs.onnx_opset_version()
LEVELS = (sard.GraphOptimizationLevel.ORT_DISABLE_ALL, sard.GraphOptimizationLevel.ORT_ENABLE_ALL)

node = helper.make_node


def sample(*shape, dtype=np.float32, seed=0):
    """Seeded values: floats in [-2, 2), integers in [0, 20) or [-10, 10)."""
    generator = np.random.default_rng([seed, *shape])
    kind = np.dtype(dtype).kind
    if kind in "iub":
        low, high = {"i": (-10, 10), "u": (0, 20), "b": (0, 2)}[kind]
        return np.asarray(generator.integers(low, high, shape)).astype(dtype)
    return np.asarray(generator.uniform(-2, 2, shape)).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def declare(name, array, static=False):
    """Declares an input like the array, with symbolic dimensions unless `static`."""
    shape = array.shape if static else [f"{name}_{axis}" for axis in range(array.ndim)]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def make_model(nodes, feeds, outputs, weights=None, opset=NEWEST_OPSET, static=False, **extra):
    """`opset` is a version of ai.onnx, or a dict of domains. Output types are left undeclared."""
    opsets = opset if isinstance(opset, dict) else {"": opset}
    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, array, static) for name, array in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()],
    )
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10, **extra)


def load(model, level=LEVELS[-1], threads=0, precision="fp32"):
    options = sard.SessionOptions(precision=precision)
    options.graph_optimization_level = level
    options.intra_op_num_threads = threads
    return sard.InferenceSession(model.SerializeToString(), options)


def run_reference(model, feeds):
    return onnx.reference.ReferenceEvaluator(model).run(None, feeds)


def run_ort(model, feeds):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_same(actual, expected, rtol=1e-5, atol=1e-5):
    """Same type, shape and values, through lists. The tolerances apply to floats only."""
    if isinstance(expected, (list, tuple)):
        assert isinstance(actual, list)
        assert len(actual) == len(expected)
        for got, want in zip(actual, expected, strict=True):
            assert_same(got, want, rtol, atol)
    elif expected is None:
        assert actual is None
    elif isinstance(expected, dict):
        assert actual == pytest.approx(expected, rel=rtol, abs=atol)
    else:
        expected = np.asarray(expected)
        if expected.dtype.kind == "U":
            expected = expected.astype(object)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if "float" in expected.dtype.name or expected.dtype.kind == "c":
            wide = np.complex128 if expected.dtype.kind == "c" else np.float64
            np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol, atol)
        else:
            np.testing.assert_array_equal(actual, expected)


def check_model(model, feeds, expected, rtol=1e-5, atol=1e-5):
    """Runs twice at each optimization level. `expected` is a list of outputs, or an oracle."""
    if callable(expected):
        expected = expected(model, feeds)
    for level in LEVELS:
        session = load(model, level)
        for _ in range(2):
            assert_same(session.run(None, feeds), expected, rtol, atol)


def node_model(op, inputs, attributes, outputs, opset, domain, first_constant=None, static=False):
    """One node's model and its feeds. Inputs from `first_constant` on become initializers."""
    names = ["" if array is None else f"in{index}" for index, array in enumerate(inputs)]
    feeds, weights = {}, {}
    for index, (name, array) in enumerate(zip(names, inputs, strict=True)):
        if name:
            constant = first_constant is not None and index >= first_constant
            (weights if constant else feeds)[name] = np.asarray(array)
    results = [f"out{index}" for index in range(outputs)]
    nodes = [node(op, names, results, domain=domain, **(attributes or {}))]
    opsets = {"": 21, domain: opset} if domain else opset
    return make_model(nodes, feeds, results, weights, opsets, static), feeds


def run_op(op, inputs, attributes=None, *, outputs=1, opset=NEWEST_OPSET, domain=""):
    """The outputs of one node. An input of None is left out."""
    model, feeds = node_model(op, inputs, attributes, outputs, opset, domain)
    return load(model).run(None, feeds)


def check_op(
    op, inputs, expected, attributes=None, *, outputs=1, opset=NEWEST_OPSET, domain="", **tolerances
):
    """Checks one node with its inputs fed, with all but the first constant, and all constant.

    `expected` is an array, a list of outputs, or an oracle (`run_reference`, `run_ort`) that is
    asked for `outputs` results.
    """
    if callable(expected):
        expected = expected(*node_model(op, inputs, attributes, outputs, opset, domain))
    elif not isinstance(expected, list):
        expected = [expected]
    for first_constant, static in ((None, False), (1, True), (0, False)):
        model, feeds = node_model(
            op, inputs, attributes, len(expected), opset, domain, first_constant, static
        )
        check_model(model, feeds, expected, **tolerances)


def check_op_fails(op, inputs, message, attributes=None, **options):
    """The node is refused, at load or in the run, with an error that matches `message`."""
    with pytest.raises(sard.SardError, match=message):
        run_op(op, inputs, attributes, **options)
