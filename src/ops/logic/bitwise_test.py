import numpy as np
import pytest
from mathcheck import check_binary, check_unary
from opcheck import check_op, run_op, sample

FUNCTIONS = {"And": np.bitwise_and, "Or": np.bitwise_or, "Xor": np.bitwise_xor}


@pytest.mark.parametrize("prefix", ["", "Bitwise"])
def test_every_type(prefix):
    check_unary(f"{prefix}Not", np.invert)
    for op, function in FUNCTIONS.items():
        check_binary(prefix + op, function)


def test_any_byte_but_zero_is_true():
    a, b = np.uint8([2, 4, 0]).view(bool), np.uint8([1, 0, 8]).view(bool)
    assert run_op("And", [a, b])[0].view(np.uint8).tolist() == [1, 0, 0]
    assert run_op("Not", [a])[0].view(np.uint8).tolist() == [0, 0, 1]


def test_opset_1_broadcasts_at_an_axis():
    a, b = sample(4, 3, dtype=bool), sample(4, dtype=bool)
    check_op("Xor", [a, b], a ^ b[:, None], {"broadcast": 1, "axis": 0}, opset=1)
