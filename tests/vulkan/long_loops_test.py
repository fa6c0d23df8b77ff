"""Lavapipe ends long loops early, so work that needs them must not reach it."""

import numpy as np
import pytest
from gpucheck import load_gpu, run_cpu
from opcheck import assert_same, ints, node_model


def last_only(*shape, axis=-1):
    """A result is wrong unless the loop along the axis reaches its end."""
    x = np.zeros(shape, np.float32)
    np.moveaxis(x, axis, 0)[-1] = 20
    return x


# operator: a function that makes its inputs from a length, its attributes, and the lengths
CASES = {
    "CumSum": (lambda n: [last_only(n), np.array(0)], lambda n: {}, (63_000, 70_000)),
    "MaxPool": (lambda n: [last_only(1, 1, n)], lambda n: {"kernel_shape": [n]}, (63_000, 70_000)),
    "ReduceMax": (lambda n: [last_only(n, 8, axis=0), ints(0)], lambda n: {}, (170_000, 600_000)),
    "Softmax": (lambda n: [last_only(n, 8, axis=0)], lambda n: {"axis": 0}, (170_000, 200_000)),
}


@pytest.mark.parametrize("op", CASES)
def test_at_and_past_the_limit(op):
    inputs, attributes, lengths = CASES[op]
    for length, fits in zip(lengths, (True, False), strict=True):
        model, feeds = node_model(op, inputs(length), attributes(length), 1, 21, "", 1)
        session = load_gpu(model)
        assert_same(session.run(None, feeds), run_cpu(model, feeds), 1e-3, 1e-5)
        assert session.counters()["submissions"] == fits
