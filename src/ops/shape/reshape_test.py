import pytest
from opcheck import check_op, check_op_fails, ints
from tensors import each_type, numbered


@each_type
def test_zero_copies_and_minus_one_fills(dtype):
    x = numbered(2, 3, 4, dtype=dtype)
    check_op("Reshape", [x, ints(0, -1, 2)], x.reshape(2, 6, 2))


def test_opset_1_takes_an_attribute():
    check_op("Reshape", [numbered(2, 3)], numbered(3, 2), {"shape": [-1, 2]}, opset=1)


def test_scalars():
    check_op("Reshape", [numbered(1, 1), ints()], numbered())
    check_op("Reshape", [numbered(), ints(-1)], numbered(1))


def test_empty():
    check_op("Reshape", [numbered(0, 3), ints(3, 0)], numbered(3, 0), {"allowzero": 1})
    check_op("Reshape", [numbered(0, 3), ints(-1, 5)], numbered(0, 5))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ([4, 2], "cannot reshape"),
        ([4, -1], "cannot reshape"),
        ([-1, -1], "more than one -1"),
        ([-2, 3], "below -1"),
        ([2, 3, 0], "no axis to copy"),
        ([2**62, 4], "overflows"),
        ([1] * 16 + [6], "limit"),
    ],
)
def test_impossible_shapes(shape, message):
    check_op_fails("Reshape", [numbered(2, 3), ints(*shape)], message)


def test_minus_one_beside_a_real_zero():
    check_op_fails("Reshape", [numbered(0, 3), ints(0, -1)], "worked out", {"allowzero": 1})
