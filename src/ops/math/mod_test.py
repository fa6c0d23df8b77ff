import numpy as np
from mathcheck import check_binary
from opcheck import check_op_fails, run_op


def test_sign_of_the_divisor():
    check_binary("Mod", np.mod, divides=True)


def test_sign_of_the_dividend():
    check_binary("Mod", np.fmod, {"fmod": 1}, divides=True)


def test_zero_takes_the_sign_of_the_divisor():
    (y,) = run_op("Mod", [np.float32([0, -0.0, 4]), np.float32([-2, 2, -2])])
    assert np.signbit(y).tolist() == [True, False, True]


def test_refusals():
    check_op_fails("Mod", [np.int8([1]), np.int8([0])], "divided by zero")
    check_op_fails("Mod", [np.int8([1]), np.int8([1])], "fmod must be 0 or 1", {"fmod": 2})
