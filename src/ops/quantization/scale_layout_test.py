import numpy as np
import pytest
from mathcheck import dtype_of, random_shape
from opcheck import assert_same, check_op, check_op_fails, run_op, run_reference, sample


def spread(parameters, shape, axis, block_size):
    if block_size:
        return np.take(parameters, np.arange(shape[axis]) // block_size, axis)
    return parameters.reshape(-1, *[1] * (len(shape) - 1 - axis % len(shape)))


def check_both_ways(shape, axis, block_size, dtype):
    scales = list(shape) if block_size else [shape[axis]]
    if block_size:
        scales[axis] = -(-shape[axis] // block_size)
    scale, point = sample(*scales) + 3, sample(*scales, dtype=np.uint8) % 8
    x = sample(*shape, dtype=np.uint8, seed=1) % 8
    full_scale, full_point = (spread(p, shape, axis, block_size) for p in (scale, point))
    y = (x.astype(np.float32) - full_point) * full_scale
    x, point = x.astype(dtype), point.astype(dtype)
    attributes = {"axis": axis, "block_size": block_size}
    assert_same(run_op("DequantizeLinear", [x, scale, point], attributes), [y], 0, 0)
    assert_same(run_op("QuantizeLinear", [y, scale, point], attributes), [x])


@pytest.mark.parametrize("dtype", [np.int8, dtype_of("uint4")], ids=str)
def test_random_granularities(dtype):
    generator = np.random.default_rng(8)
    for _ in range(80):
        shape = (*random_shape(generator, 3), int(generator.choice([1, 4, 100])))
        axis = int(generator.integers(-len(shape), len(shape)))
        check_both_ways(shape, axis, int(generator.choice([0, 0, 1, 2, 32, 2**62])), dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("block_size", [0, 3, 128, 1100])
def test_work_that_is_split(dtype, axis, block_size):
    check_both_ways((3, 11, 2501), axis, block_size, dtype)


def test_one_scale_of_rank_1_ignores_the_axis():
    inputs = [np.int8([1, 2, 3]), np.float32([0.5]), np.int8(1)]
    check_op("DequantizeLinear", inputs, run_reference, opset=19)


def test_shapes_must_agree():
    x = sample(2, 6)
    check_op_fails("QuantizeLinear", [x, sample(2)], r"shape \[6\]")
    check_op_fails("QuantizeLinear", [x, sample(0)], r"shape \[6\]")
    check_op_fails("QuantizeLinear", [x, sample(2, 3)], r"shape \[2, 2\]", {"block_size": 4})
    check_op_fails("QuantizeLinear", [x, sample(6), np.uint8([0])], "zero point")
    check_op_fails("QuantizeLinear", [x, sample(6)], "axis", {"axis": 2})
    check_op_fails("QuantizeLinear", [x, sample()], "block_size", {"block_size": -1})
