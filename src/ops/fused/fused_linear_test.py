import contextlib
import itertools
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import make_model, node, sample

import sard

X, W = sample(30, 800), sample(800, 770, seed=1)


def multiply(x, weights, **options):
    model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": x}, ["y"], {"w": weights})
    session = sard.InferenceSession(model.SerializeToString(), sard.SessionOptions(**options))
    return session.run(None, {"x": x})[0]


def error(y, x, weights):
    exact = x.astype(np.float64) @ weights
    return np.abs(y - exact).max() / np.abs(exact).max()


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_products_keep_the_precision_of_float(precision):
    assert error(multiply(X, W, precision=precision), X, W) < 2e-6


HAS_BFLOAT16 = (
    "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    and os.environ.get("SARD_ISA", "avx512") == "avx512"
)


def test_bfloat16_is_used_where_the_processor_has_it():
    found = error(multiply(X, W, precision="bf16"), X, W)
    if not HAS_BFLOAT16:
        assert found < 2e-6
        pytest.skip("this CPU cannot multiply in bfloat16")
    assert 1e-4 <= found < 1e-2


def peak_bytes(model):
    """The least memory limit, in steps of a tenth of the weights, under which the model loads."""
    for limit in itertools.count(W.nbytes // 10, W.nbytes // 10):
        with contextlib.suppress(sard.OutOfMemory):
            sard.InferenceSession(
                model.SerializeToString(),
                sard.SessionOptions(memory_limit=limit, intra_op_num_threads=1),
            )
            return limit


def test_a_constant_is_prepacked_once_for_all_its_readers():
    def readers(count):
        feeds = {f"x{index}": X for index in range(count)}
        nodes = [node("MatMul", [x, "w"], [f"y{x}"]) for x in feeds]
        return make_model(nodes, feeds, [f"y{x}" for x in feeds], {"w": W})

    assert peak_bytes(readers(8)) <= peak_bytes(readers(1)) + W.nbytes // 10


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_weights_in_halves_are_never_widened(dtype):
    x, w = X.astype(dtype), W.astype(dtype)
    wide = multiply(x.astype(np.float32), w.astype(np.float32))
    np.testing.assert_array_equal(multiply(x, w), wide.astype(dtype))
    if dtype is ml_dtypes.bfloat16 or os.environ.get("SARD_ISA") not in ("portable", "sse4"):
        model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": x}, ["y"], {"w": w})
        assert peak_bytes(model) < 2.5 * w.nbytes


def test_halves_that_no_linear_takes_are_widened_at_load():
    g = Builder()
    y = g.Gemm(g.input(X.astype(np.float16)), W.astype(np.float16), alpha=2.0)
    assert g.check(y, tolerance=0) == {"Cast": 2, "Gemm": 1}


def test_a_filter_bank_keeps_quiet_bands_apart_from_loud_ones():
    bank = np.triu(np.tril(np.abs(W), 3))
    spectrum = np.abs(X) * np.logspace(8, -8, 800, dtype=np.float32)
    np.testing.assert_allclose(multiply(spectrum, bank), spectrum.astype(np.float64) @ bank, 1e-6)
