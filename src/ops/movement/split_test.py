import numpy as np
import pytest
from opcheck import check_model, check_op, check_op_fails, ints, make_model, node
from tensors import INT64_MAX, numbered, random_axis, random_cases


def test_matches_numpy():
    for generator, x in random_cases(30, shortest=0):
        axis = random_axis(generator, x.ndim)
        pieces = np.split(x, np.sort(generator.integers(0, x.shape[axis] + 1, 2)), axis)
        check_op("Split", [x, ints(*(p.shape[axis] for p in pieces))], pieces, {"axis": axis})


@pytest.mark.parametrize("opset", [1, 2, 13])
def test_equal_parts(opset):
    check_op("Split", [numbered(6, 2)], np.split(numbered(6, 2), 3), opset=opset)


def test_lengths_in_old_opsets():
    x = numbered(5)
    check_op("Split", [x], [x[:2], x[2:]], {"split": [2, 3]}, opset=11)
    check_op("Split", [x, np.float32([2, 3])], [x[:2], x[2:]], opset=1)


def test_the_last_parts_may_be_shorter():
    x = numbered(5)
    check_op("Split", [x], [x[:2], x[2:4], x[4:], x[5:]], {"num_outputs": 4})


def test_an_unused_part():
    x = numbered(2, 6)
    nodes = [node("Split", ["x"], ["a", "b", "c"], axis=1, num_outputs=3)]
    check_model(make_model(nodes, {"x": x}, ["c", "a"]), {"x": x}, [x[:, 4:], x[:, :2]])


@pytest.mark.parametrize("shape", [(2, 90_000), (9_000, 21)])
def test_work_for_several_threads(shape):
    x = numbered(*shape)
    check_op("Split", [x], np.split(x, 3, 1), {"axis": 1, "num_outputs": 3})


def test_wrong_lengths():
    x = numbered(5)
    check_op_fails("Split", [x], "equal parts", outputs=2, opset=13)
    check_op_fails("Split", [x, ints(2, 2)], "adds up to 4", outputs=2)
    check_op_fails("Split", [x, ints(6, -1)], "negative", outputs=2)
    check_op_fails("Split", [x, ints(INT64_MAX, 7)], "overflows", outputs=2)
    check_op_fails("Split", [x, ints(5)], "2 outputs", outputs=2)
    check_op_fails("Split", [x], "num_outputs is 0", {"num_outputs": 0})
