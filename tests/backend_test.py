"""sard.backend, and all of ONNX's backend suite through it."""

import re
import unittest
import warnings

import numpy as np
import onnx.backend.test
import onnx.reference
import pytest
from modeltext import floats, parse
from onnx.backend.test.loader import load_model_tests
from onnx.reference.op_run import OpRun
from opcheck import assert_same, node

import sard.backend

# The standard leaves the generator open, and these cases expect NumPy's draws.
DRAWN = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")


class Suite(onnx.backend.test.BackendTest):
    values_are_drawn = False

    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, rtol, atol, model_dir=None):
        """ONNX's comparison of tensors. Its own walk fails on None and on sequences of scalars."""
        for want, got in zip(ref_outputs, outputs, strict=True):
            if want is None:
                assert got is None
            elif isinstance(want, list):
                assert isinstance(got, list)
                cls.assert_similar_outputs(want, got, rtol, atol)
            elif cls.values_are_drawn:
                assert (got.dtype, got.shape) == (want.dtype, want.shape)
            else:
                super().assert_similar_outputs([np.asarray(want)], [got], rtol, atol)


with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # The cases' generators overflow on purpose.
    CASES = {
        name: case
        for name, case in vars(Suite(sard.backend).tests).items()
        if name.endswith("_cpu")
    }


class Softmax(OpRun):
    """Rounds once, at the end."""

    def _run(self, x, axis=-1):
        powers = np.exp(x.astype(np.float64))
        return ((powers / powers.sum(axis, keepdims=True)).astype(x.dtype),)


def with_exact_softmax(model, feeds):
    return onnx.reference.ReferenceEvaluator(model, new_ops=[Softmax]).run(None, feeds)


def with_no_pads_to_count(model, feeds):
    [pool] = model.graph.node
    attributes = {entry.name: onnx.helper.get_attribute_value(entry) for entry in pool.attribute}
    assert not attributes.keys() & {"pads", "auto_pad"}
    same = node(pool.op_type, pool.input, pool.output, **attributes | {"count_include_pad": 0})
    return onnx.reference.ReferenceEvaluator(same).run(None, feeds)


# Cases that expect wrong values, and how to get the right ones. docs/models.md explains them.
FAULTY = {
    "test_attention_4d_causal_fp16_expanded": with_exact_softmax,
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        with_no_pads_to_count
    ),
}


@pytest.mark.parametrize("name", FAULTY)
def test_faulty_case_against_the_right_values(name):
    [case] = [case for case in load_model_tests(kind="node") if case.name == name]
    [(inputs, expected)] = case.data_sets
    feeds = {arg.name: value for arg, value in zip(case.model.graph.input, inputs, strict=True)}
    right = FAULTY[name](case.model, feeds)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        Suite.assert_similar_outputs(expected, right, case.rtol, case.atol)
    Suite.assert_similar_outputs(
        right, sard.backend.run_model(case.model, feeds), case.rtol, case.atol
    )


@pytest.mark.parametrize("name", [name for name in CASES if name[: -len("_cpu")] not in FAULTY])
def test_suite(name, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("ONNX_HOME", str(tmp_path_factory.getbasetemp()))
    monkeypatch.setattr(Suite, "values_are_drawn", bool(DRAWN.match(name)))
    CASES[name](unittest.TestCase())


MODEL = parse("g (float[n] a, float[n] b) => (float[n] y, float[n] z) { y = Sub(a, b) z = Neg(y) }")
A, B = floats(5, 7), floats(1, 2)


def test_inputs_and_outputs_by_position_or_name():
    prepared = sard.backend.prepare(MODEL)
    assert_same(list(prepared.run([A, B])), [A - B, B - A])
    assert_same(prepared.run({"b": A, "a": B})["z"], A - B)
    assert_same(sard.backend.run_model(MODEL, (A, B))[0], A - B)
    with pytest.raises(sard.InvalidArgument, match="got 3 inputs"):
        prepared.run([A, B, B])
    with pytest.raises(sard.InvalidArgument, match="missing input 'b'"):
        prepared.run(A)


def test_session_options():
    assert_same(sard.backend.prepare(MODEL, extra_outputs=["a"]).run([A, B])["a"], A)


def test_one_node():
    clip = node("Clip", ["x", "", "top"], ["y"])
    assert_same(sard.backend.run_node(clip, [A, np.float32(6)])[0], floats(5, 6))
    old_clip = node("Clip", ["x"], ["y"], max=6.0)
    assert_same(sard.backend.run_node(old_clip, [A], opset_version=6)[0], floats(5, 6))


def test_devices():
    assert sard.backend.is_compatible(MODEL)
    assert not sard.backend.supports_device("CUDA")
    with pytest.raises(sard.InvalidArgument, match="CUDA"):
        sard.backend.prepare(MODEL, "CUDA")
