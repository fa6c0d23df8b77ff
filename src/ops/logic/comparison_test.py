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
