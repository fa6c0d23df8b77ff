import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample

OP = "MeanVarianceNormalization"


@pytest.mark.parametrize("dtype", types_of(OP))
@pytest.mark.parametrize("axes", [(0, 2, 3), (1,), (-1, 0), (0, 1, 2, 3)])
def test_matches_numpy(dtype, axes):
    x = sample(2, 3, 4, 5, dtype=dtype)
    y = in_doubles(
        lambda x: (x - x.mean(axes, keepdims=True)) / (x.std(axes, keepdims=True) + 0.25), x
    )
    check_op(OP, [x], y, {"axes": axes, "epsilon": 0.25}, **tolerance(dtype))


def test_constant_empty_and_errors():
    check_op(
        OP, [np.full((2, 1, 2, 2), 7, np.float32)], np.zeros((2, 1, 2, 2), np.float32), opset=9
    )
    check_op(OP, [sample(0, 1, 2, 2)], sample(0, 1, 2, 2))
    check_op_fails(OP, [sample(2, 2)], "axis")
