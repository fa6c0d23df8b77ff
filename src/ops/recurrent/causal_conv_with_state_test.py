import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, run_reference, sample

OP = "CausalConvWithState"


@pytest.mark.parametrize("length", [0, 1, 3, 23])
@pytest.mark.parametrize("taps, dilation", [(1, 1), (4, 1), (3, 3)])
def test_matches_the_reference(length, taps, dilation):
    inputs = [
        sample(2, 3, length),
        sample(3, 1, taps),
        sample(3),
        sample(2, 3, (taps - 1) * dilation, seed=1),
    ]
    check_op(OP, inputs, run_reference, {"dilation": dilation, "activation": "silu"}, outputs=2)
    check_op(OP, inputs[:2], run_reference, outputs=2, opset=27)


@pytest.mark.parametrize("dtype", types_of(OP))
def test_every_type(dtype):
    x, w = sample(1, 1, 9, dtype=dtype), sample(1, 1, 3, dtype=dtype)
    y = in_doubles(lambda x, w: np.convolve(x[0, 0], w[0, 0, ::-1])[None, None, :9], x, w)
    check_op(OP, [x, w], [y, x[..., -2:]], **tolerance(dtype))


def test_errors():
    x, w = sample(1, 2, 4), sample(2, 1, 3)
    check_op_fails(OP, [x, sample(2, 1, 0)], "weight must have shape")
    check_op_fails(OP, [x, sample(3, 1, 3)], "weight must have shape")
    check_op_fails(OP, [x, w, sample(3)], "length of bias")
    check_op_fails(OP, [x, w, None, sample(1, 2, 3)], "past_state must have shape")
    check_op_fails(OP, [x, w], "dilation must be positive", {"dilation": 0})
    check_op_fails(OP, [x, w], "overflow", {"dilation": 2**62})
