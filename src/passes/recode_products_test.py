import os
from pathlib import Path

import numpy as np
import pytest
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
    assert error(multiply(X, W, precision="bf16", disabled_passes=["round_products"]), X, W) < 2e-6


def test_a_filter_bank_keeps_quiet_bands_apart_from_loud_ones():
    bank = np.triu(np.tril(np.abs(W), 3))
    spectrum = np.abs(X) * np.logspace(8, -8, 800, dtype=np.float32)
    np.testing.assert_allclose(multiply(spectrum, bank), spectrum.astype(np.float64) @ bank, 1e-6)
