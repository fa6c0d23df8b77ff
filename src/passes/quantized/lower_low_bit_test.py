import ml_dtypes
import numpy as np
import pytest
from fusioncheck import Builder
from ml_dtypes import int2, int4, uint2, uint4
from opcheck import LEVELS, ints, load, make_model, sample

import sard


def levels(shape, dtype):
    info = ml_dtypes.iinfo(dtype)
    return np.random.default_rng(shape).integers(info.min, info.max + 1, shape).astype(dtype)


def dequantized(g, shape, dtype, axis, block_size, shifted=True, floats=np.float32):
    """`block_size` is 0 for a scale at each position along the axis, and None for one in all."""
    blocks = list(shape)
    if block_size:
        blocks[axis] = -(-shape[axis] // block_size)
    else:
        blocks = [] if block_size is None else [shape[axis]]
    scales = sample(*blocks, dtype=floats) / floats(ml_dtypes.iinfo(dtype).max + 1)
    zeros = [levels(blocks, dtype)] if shifted else []
    attributes = {"axis": axis, "block_size": block_size or 0}
    return g.DequantizeLinear(levels(shape, dtype), np.asarray(scales), *zeros, **attributes)


@pytest.mark.parametrize("dtype", [int2, uint2, int4, uint4, np.int8, np.uint8])
@pytest.mark.parametrize("shifted", [False, True])
def test_product_with_its_epilogue(dtype, shifted):
    g = Builder(opset=25)
    y = g.MatMul(g.input(sample(2, 3, 100)), dequantized(g, (100, 21), dtype, 0, 32, shifted))
    y = g.Relu(g.Add(g.Add(y, sample(21)), g.input(sample(2, 3, 21))))
    assert g.check(y) == {"sard.LowBitLinear": 1}


@pytest.mark.parametrize(("axis", "block_size"), [(0, 48), (0, 1000), (1, 0), (1, None)])
def test_other_granularities(axis, block_size):
    g = Builder(opset=21)
    y = g.MatMul(g.input(sample(22, 100)), dequantized(g, (100, 21), int4, axis, block_size))
    assert g.check(y) == {"sard.LowBitLinear": 1}


def test_weights_that_are_transposed_and_shared_with_a_table():
    g = Builder(opset=21)
    table = dequantized(g, (21, 64), uint4, 1, 16)
    x = g.Gather(table, g.input(ints(3, -1, 0)))
    outputs = g.MatMul(x, g.Transpose(table)), g.Gemm(x, table, sample(21), transB=1)
    assert g.check(*outputs) == {"sard.LowBitGather": 1, "sard.LowBitLinear": 2}


def test_halves():
    g = Builder(opset=21)
    table = dequantized(g, (32, 32), int4, 0, 16, floats=np.float16)
    counts = g.check(g.MatMul(g.Gather(table, g.input(ints(3, 1))), table), tolerance=1e-2)
    assert counts == {"sard.LowBitGather": 1, "sard.LowBitLinear": 1, "Cast": 1}


@pytest.mark.parametrize("dtype", [int2, uint4, np.int8, np.uint8])
@pytest.mark.parametrize("gather_axis", [0, 1, 2])
def test_gather(dtype, gather_axis):
    narrow = [] if dtype in (np.int8, np.uint8) else [(1, 0), (0, None)]
    for axis, block_size in [(0, 2), (2, 3), *narrow]:
        g = Builder(opset=25)
        table = dequantized(g, (5, 4, 7), dtype, axis, block_size, shifted=axis != 2)
        y = g.Gather(table, g.input(ints([3, -4], [0, 3])), axis=gather_axis)
        assert g.check(y, tolerance=0) == {"sard.LowBitGather": 1}


def test_gather_still_refuses_a_wrong_index():
    g = Builder(opset=21)
    y = g.Gather(dequantized(g, (5, 32), int4, 1, 16), g.input(ints(5)))
    for level in LEVELS:
        with pytest.raises(sard.RunFailed, match="out of range"):
            load(make_model(g.nodes, g.feeds, [y], g.weights, 21), level).run(None, g.feeds)


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: g.MatMul(x, dequantized(g, (32, 32), int4, 0, 8)),
        lambda g, x: g.MatMul(x, dequantized(g, (32, 32), int4, 1, 16)),
        lambda g, x: g.MatMul(x, dequantized(g, (2, 32, 32), int4, 1, 16)),
        lambda g, x: g.MatMul(dequantized(g, (32, 32), int4, 0, 16), x),
        lambda g, x: g.MatMul(x, dequantized(g, (32, 32), np.int16, 0, 16)),
        lambda g, x: g.Gemm(x, dequantized(g, (32, 32), int4, 0, 16), transA=1),
        lambda g, x: g.Gemm(x, dequantized(g, (32, 32), int4, 0, 16), alpha=2.0),
        lambda g, x: g.Gemm(x, dequantized(g, (32, 32), int4, 0, 16), sample(32), beta=2.0),
        lambda g, x: g.Gemm(x, dequantized(g, (32, 32), int4, 0, 16), sample(32, 1)),
    ],
)
def test_near_misses(build):
    g = Builder(opset=21)
    assert "sard.LowBitLinear" not in g.check(build(g, g.input(sample(32, 32))))
