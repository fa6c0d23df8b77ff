import math

import numpy as np
import pytest
from mathcheck import onnx_type, types_of
from opcheck import check_op_fails, run_op, sample

COUNT = 50001


def draw(op, dtype, **attributes):
    (y,) = run_op(op, [], {"shape": [COUNT], "dtype": onnx_type(dtype), "seed": 1.0, **attributes})
    assert (y.dtype, y.shape) == (dtype, (COUNT,))
    return y.astype(float)


def assert_distributed(values, cdf):
    """Kolmogorov's test, with room for the rounding to bfloat16, and no likeness of neighbours."""
    assert np.abs(cdf(np.sort(values)) - np.arange(COUNT) / COUNT).max() < 0.012
    for lag in (1, 2, 512, 8192):
        assert abs(np.corrcoef(values[lag:], values[:-lag])[0, 1]) < 0.02


@pytest.mark.parametrize("dtype", types_of("RandomUniform"), ids=str)
def test_uniform(dtype):
    y = draw("RandomUniform", dtype, low=-1.0, high=3.0)
    assert -1 <= y.min() < y.max() < 3
    assert_distributed(y, lambda x: (x + 1) / 4)


@pytest.mark.parametrize("dtype", types_of("RandomNormal"), ids=str)
def test_normal(dtype):
    y = (draw("RandomNormal", dtype, mean=1.0, scale=3.0) - 1) / 3
    assert 3.5 < np.abs(y).max() < 6
    assert_distributed(y, np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2))


def test_rounding_does_not_reach_the_upper_bound():
    assert set(draw("RandomUniform", np.float32, low=2.0**23, high=2.0**23 + 2)) == {
        2**23,
        2**23 + 1,
    }


@pytest.mark.parametrize("dtype", types_of("RandomUniform"), ids=str)
@pytest.mark.parametrize(("low", "high"), [(0.0, 1.0), (-1e-3, 0.0), (-3.0, -1.0), (0.0, 0.3)])
def test_every_type_comes_close_to_the_upper_bound_only(dtype, low, high):
    assert (
        high - (high - low) / 100
        < draw("RandomUniform", dtype, low=low, high=high).max()
        < np.float32(high)
    )


@pytest.mark.parametrize("op", ["RandomUniformLike", "RandomNormalLike"])
@pytest.mark.parametrize("shape", [(), (2, 0), (3, 4)])
def test_like_forms_take_shape_and_type(op, shape):
    (y,) = run_op(op, [sample(*shape, dtype=np.float16)])
    assert (y.dtype, y.shape) == (np.float16, shape)
    (y,) = run_op(op, [np.full(shape, "text", object)], {"dtype": onnx_type(float)}, opset=1)
    assert (y.dtype, y.shape) == (float, shape)


def test_refusals():
    check_op_fails("RandomNormal", [], "'shape' is required")
    check_op_fails("RandomNormal", [], "shape", {"shape": [-1]})
    check_op_fails("RandomUniformLike", [sample(2, dtype=np.int32)], "int32")
