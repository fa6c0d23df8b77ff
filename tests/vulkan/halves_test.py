"""The precision fp16, with cooperative matrices where the device has them.

The operands are small whole numbers, which float16 holds and multiplies exactly.
"""

import numpy as np
import pytest
from gpucheck import HAS_MATRICES, check_gpu_op

RANDOM = np.random.default_rng(0)


def whole(*shape):
    return RANDOM.integers(-3, 4, shape).astype(np.float32)


@pytest.fixture
def check(monkeypatch, capfd):
    monkeypatch.setenv("SARD_VULKAN_TRACE", "1")

    def check_op(op, inputs, attributes=None, atol=0, **options):
        check_gpu_op(op, inputs, attributes, precision="fp16", rtol=0, atol=atol, **options)
        trace = "".join(capfd.readouterr())
        assert "Validation" not in trace
        assert ("_matrices" in trace) == HAS_MATRICES

    return check_op


@pytest.mark.parametrize("fed", [1, 2])
@pytest.mark.parametrize("sizes", [(5, 1, 1), (33, 70, 65), (130, 300, 132), (17, 31, 7)])
def test_products(check, sizes, fed):
    rows, depth, columns = sizes
    check("MatMul", [whole(2, rows, depth), whole(depth, columns)], fed=fed)


def test_nan_stays_in_its_row(check):
    x = whole(40, 50)
    x[7, 49], x[39, 0] = np.nan, np.inf
    check("MatMul", [x, whole(50, 9)], fed=1)


@pytest.mark.parametrize("attributes", [{"pads": [1, 2, 0, 1]}, {"strides": [2, 1], "group": 2}])
def test_convolutions(check, attributes):
    inputs = 6 // attributes.get("group", 1)
    check("Conv", [whole(2, 6, 9, 11), whole(10, inputs, 3, 3), whole(10)], attributes, fed=1)


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("sizes", [(9, 3, 5, 3), (35, 150, 32, 32), (20, 70, 130, 70)])
def test_attention(check, sizes, causal):
    queries, keys, depth, value_depth = sizes
    inputs = [whole(2, 4, queries, depth), whole(2, 2, keys, depth), whole(2, 2, keys, value_depth)]
    # Only the weights are rounded, each by at most 2^-11, and no value exceeds 3.
    check("Attention", inputs, {"is_causal": causal, "scale": 0.0625}, atol=3 * 2**-11 + 1e-5)


def test_a_hidden_key_has_no_effect(check):
    key, value = whole(1, 1, 140, 16), whole(1, 1, 140, 16)
    key[0, 0, 70], value[0, 0, 70], value[0, 0, 71] = np.nan, np.inf, 1e30
    is_seen = np.ones((18, 140), bool)
    is_seen[:, 70:72] = False
    check("Attention", [whole(1, 1, 18, 16), key, value, is_seen], atol=3 * 2**-11 + 1e-5)
