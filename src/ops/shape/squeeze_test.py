import pytest
from modeltext import check_runs, parse
from opcheck import check_op, check_op_fails, ints
from tensors import INT64_MIN, each_type, numbered


@each_type
def test_listed_axes(dtype):
    x = numbered(1, 3, 1, 1, dtype=dtype)
    check_op("Squeeze", [x, ints(-1, 0)], x.reshape(3, 1))


def test_attribute_before_opset_13():
    check_op("Squeeze", [numbered(1, 3, 1)], numbered(1, 3), {"axes": [-1]}, opset=11)


@pytest.mark.parametrize("opset", [1, 13])
def test_without_axes_all_ones_go(opset):
    check_op("Squeeze", [numbered(1, 0, 1, 2)], numbered(0, 2), opset=opset)
    check_op("Squeeze", [numbered(1, 1)], numbered(), opset=opset)


def test_an_empty_list_removes_nothing():
    check_op("Squeeze", [numbered(1, 3), ints()], numbered(1, 3))


def test_the_rank_waits_for_axes_that_may_repeat():
    body = "s = Squeeze(x, axes) d = Shape(s) y = Size(d)"
    model = parse(f"g (float[1, 1, 3] x, int64[2] axes) => (int64 y) {{ {body} }}")
    cases = [
        ({"x": numbered(1, 1, 3), "axes": ints(0, last)}, [ints(2 - last).reshape(())])
        for last in (0, 1)
    ]
    check_runs(model, *cases)


def test_wrong_axes():
    check_op_fails("Squeeze", [numbered(1, 3), ints(1)], "must have length 1")
    check_op_fails("Squeeze", [numbered(1, 3), ints(INT64_MIN)], "out of range")
