import numpy as np
import onnx
import pytest
from modeltext import TRUE, check_refused, check_runs, floats, function, parse
from opcheck import load

import sard

X = floats(1, 2)
VARIED = parse(
    """g (bool c, float[n] x) => (float[n] y) <float[2] w = {3, 4}, int64[1] axes = {0}> {
    z = local.F<k = 0.5>(x)
    y = If(c) <then_branch = t () => (float[] a) { a = Mul(z, w) },
               else_branch = e () => (float[] b) { b = ReduceSum(z, axes) }>
}"""
    + function("F <k> (X) => (Y) { Y = LeakyRelu<alpha: float = @k>(X) }")
).SerializeToString()


def test_truncation_at_every_length():
    whole_fields = 0
    for length in range(1, len(VARIED)):
        with pytest.raises(sard.SardError) as caught:
            sard.InferenceSession(VARIED[:length])
        # A cut between the last fields leaves a valid file that lacks the function.
        if isinstance(caught.value, sard.Unsupported):
            whole_fields += 1
        else:
            assert "truncated" in str(caught.value), length
    assert whole_fields == 2


def test_any_one_wrong_byte_gives_a_model_or_an_error():
    refused = 0
    for position in range(len(VARIED)):
        for mask in (0x01, 0x08, 0x80):
            content = bytearray(VARIED)
            content[position] ^= mask
            try:
                sard.InferenceSession(content).run(None, {"c": TRUE, "x": X})
            except sard.SardError as error:
                assert not isinstance(error, sard.InternalError)
                refused += 1
    assert 0 < refused < 3 * len(VARIED)


def negation():
    return parse("g (float[n] x) => (float[n] y) { y = Neg(x) }")


def test_unused_imports_and_a_high_ir_version_are_harmless():
    model = negation()
    model.ir_version = 99
    model.opset_import.add(domain="ai.onnx.ml", version=99)
    model.opset_import.add(domain="org.example", version=1)
    check_runs(model, ({"x": X}, [-X]))


def test_default_domain_may_be_spelled_out():
    model = negation()
    model.opset_import[0].domain = "ai.onnx"
    check_runs(model, ({"x": X}, [-X]))
    model.graph.node[0].domain = "ai.onnx"
    check_runs(model, ({"x": X}, [-X]))


def test_opset_must_be_imported_from_ir_3_on():
    model = negation()
    del model.opset_import[0]
    check_refused(model, "imports no opset of ai.onnx")
    model.ir_version = 2
    check_runs(model, ({"x": X}, [-X]))


def test_unknown_fields_are_skipped():
    content = negation().SerializeToString() + b"\xa2\x06\x03abc\xa8\x06\x07"
    np.testing.assert_array_equal(sard.InferenceSession(content).run(None, {"x": X})[0], -X)


def test_unsupported_operators_are_listed_together():
    model = parse(
        """g (bool c, float x) => (float y) {
        a = other.First(x)
        b = other.First(a)
        y = If(c) <then_branch = t () => (float p) { p = Second(b) },
                   else_branch = e () => (float q) { q = local.F(b) }>
    }"""
        + function("F (X) => (Y) { Y = Third(X) }", opset=18),
        other=3,
    )
    with pytest.raises(sard.Unsupported) as caught:
        load(model)
    assert "First (domain other, opset 3): 2 nodes" in str(caught.value)
    assert "Second (domain ai.onnx, opset 21): 1 node" in str(caught.value)
    assert "Third (domain ai.onnx, opset 18): 1 node" in str(caught.value)


def test_fused_operators_are_not_for_files():
    model = negation()
    model.graph.node[0].domain = "sard"
    model.opset_import.append(onnx.helper.make_opsetid("sard", 1))
    check_refused(model, "reserved")
