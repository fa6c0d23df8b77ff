import pytest
from opcheck import check_op, check_op_fails
from tensors import numbered


@pytest.mark.parametrize(
    ("left", "right"), [((2, 3), (2, 3)), ((2, 1, 3), (4, 1)), ((), (2,)), ((0, 1), (3,))]
)
def test_broadcasts(left, right):
    x, y = numbered(*left, dtype=object), numbered(*right, dtype=object, start=50)
    check_op("StringConcat", [x, y], x + y)


def test_shapes_that_do_not_broadcast():
    check_op_fails("StringConcat", [numbered(n, dtype=object) for n in (2, 3)], "broadcast")
