import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample


def normalized(x, scale, bias, groups):
    rows = x.reshape(len(x), groups, -1)
    rows = (rows - rows.mean(2, keepdims=True)) / np.sqrt(
        rows.var(2, keepdims=True) + np.float32(1e-5)
    )
    return (rows.reshape(len(x), len(scale), -1) * scale[:, None] + bias[:, None]).reshape(x.shape)


@pytest.mark.parametrize("dtype", types_of("InstanceNormalization"))
@pytest.mark.parametrize("shape", [(2, 6, 37), (1, 6, 3, 5, 2)])
def test_groups_and_instances(dtype, shape):
    inputs = [sample(*shape, dtype=dtype), sample(6, dtype=dtype), sample(6, dtype=dtype, seed=1)]
    y = in_doubles(lambda *arrays: normalized(*arrays, 6), *inputs)
    check_op("InstanceNormalization", inputs, y, **tolerance(dtype))
    y = in_doubles(lambda *arrays: normalized(*arrays, 2), *inputs)
    check_op("GroupNormalization", inputs, y, {"num_groups": 2}, **tolerance(dtype))


def test_opset_18_has_parameters_per_group():
    inputs = [sample(2, 6, 5), sample(3), sample(3, seed=1)]
    check_op("GroupNormalization", inputs, normalized(*inputs, 3), {"num_groups": 3}, opset=18)


def test_a_large_mean_does_not_swamp_the_variance():
    inputs = [np.float32([[[9999, 10001] * 20]]), np.float32([1]), np.float32([0])]
    check_op("InstanceNormalization", inputs, np.float32([[[-1, 1] * 20]]), opset=1)


def test_empty_and_errors():
    check_op("InstanceNormalization", [sample(2, 3, 0), sample(3), sample(3)], sample(2, 3, 0))
    inputs = [sample(1, 6, 2), sample(6), sample(6)]
    check_op_fails("GroupNormalization", inputs, "do not divide", {"num_groups": 4})
    check_op_fails("GroupNormalization", inputs, "must be positive", {"num_groups": 0})
    check_op_fails("InstanceNormalization", [*inputs[:2], sample(5)], "per channel")
