import numpy as np
from mathcheck import check_binary
from opcheck import check_op_fails


def test_both_directions_by_any_amount():
    check_binary("BitShift", np.left_shift, {"direction": "LEFT"})
    check_binary("BitShift", np.right_shift, {"direction": "RIGHT"})


def test_unknown_direction():
    check_op_fails("BitShift", [np.uint8([1])] * 2, "LEFT or RIGHT", {"direction": "UP"})
