import numpy as np
import pytest
from mathcheck import extremes, in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample


def prelu(x, slope):
    return np.where(x < 0, x * slope, x)


@pytest.mark.parametrize("dtype", types_of("PRelu"), ids=str)
def test_every_type(dtype):
    slope = extremes(dtype)
    x = np.repeat(slope[:, None], len(slope), 1)
    check_op("PRelu", [x, slope], in_doubles(prelu, x, slope), **tolerance(dtype))


@pytest.mark.parametrize("shape", [(), (1,), (19,), (3, 1, 1), (2, 3, 4, 19)])
def test_the_slope_broadcasts(shape):
    x, slope = sample(2, 3, 4, 19), sample(*shape, seed=1)
    check_op("PRelu", [x, slope], prelu(x, slope))


def test_old_opsets_have_a_slope_for_each_channel():
    x, slope = sample(2, 3, 3), sample(3)
    check_op("PRelu", [x, slope], prelu(x, slope[:, None]), opset=6)


def test_the_input_does_not_broadcast():
    check_op_fails("PRelu", [sample(3), sample(2, 3)], "slope")
