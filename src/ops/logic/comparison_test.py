import numpy as np
import pytest
from mathcheck import check_binary
from opcheck import check_op, sample

FUNCTIONS = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}


@pytest.mark.parametrize("op", FUNCTIONS)
def test_every_number_type(op):
    check_binary(op, FUNCTIONS[op])


def test_strings():
    words = np.array(["", "a", "a" * 40, "é"], object)
    check_op("Equal", [words[:, None], words], np.eye(4, dtype=bool))


@pytest.mark.parametrize("op", ["Less", "Greater"])
def test_opset_1_broadcasts_at_an_axis(op):
    a, b = sample(4, 3), sample(4)
    check_op(op, [a, b], FUNCTIONS[op](a, b[:, None]), {"broadcast": 1, "axis": 0}, opset=1)


@pytest.mark.parametrize("length", [1, 63, 64, 200])
def test_equal_compares_all_64_bits(length):
    choices = np.array([0, 1, 2**32, 2**32 + 1, -1, -(2**63)])
    a, b = np.random.default_rng(length).choice(choices, (2, 3, length))
    for left, right in [
        (a, b),
        (a, b[:, :1]),
        (a[:, :1], b),
        (a.astype(np.uint64), b.astype(np.uint64)),
    ]:
        check_op("Equal", [left, right], left == right)
