import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints
from tensors import INT64_MAX, INT64_MIN, each_type, numbered, random_cases, zero_of


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_matches_numpy(mode):
    for generator, x in random_cases(18):
        pads = generator.integers(0, 8, (2, x.ndim)) * generator.integers(0, 2, x.ndim)
        places = np.pad(numbered(*x.shape, dtype=np.int64), pads.T, mode)
        expected = np.append(zero_of(x.dtype), x)[places]
        check_op("Pad", [x, pads.ravel()], expected, {"mode": mode})


@each_type
def test_a_value_and_listed_axes(dtype):
    x, value = numbered(2, 3, dtype=dtype), numbered(dtype=dtype, start=5)
    expected = np.full((2, 6), value)
    expected[:, 1:4] = x
    check_op("Pad", [x, ints(1, 2), value, np.int32([-1])], expected)


def test_negative_pads_crop_first():
    x = np.float32([1, 2, 3, 4])
    check_op("Pad", [x, ints(-1, 2)], np.float32([2, 3, 4, 2, 3]), {"mode": "wrap"})
    check_op("Pad", [x, ints(-6, 4)], np.float32([0, 0]))
    check_op("Pad", [x, ints(-2, -2)], np.float32([]))


def test_a_reflection_reaches_what_is_cropped():
    x = numbered(5, 6, 2)
    expected = np.pad(x, [(4, 0), (0, 5), (0, 0)], "reflect")[:-3, 2:]
    check_op("Pad", [x, ints(4, -2, 0, -3, 5, 0)], expected, {"mode": "reflect"})


def test_scalar_and_empty():
    check_op("Pad", [numbered(), ints()], numbered())
    check_op("Pad", [numbered(0, 2), ints(1, 0, 0, 0)], np.zeros((1, 2), np.float32))


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize(("opset", "name"), [(1, "paddings"), (2, "pads")])
def test_attributes_before_opset_11(dtype, opset, name):
    x, expected = np.array([1, 2], dtype), np.array([0.5, 1, 2], dtype)
    check_op("Pad", [x], expected, {name: [1, 0], "value": 0.5}, opset=opset)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_work_for_several_threads(mode):
    x = numbered(1, 24, 61, 67)
    pads = np.array([[0, 0, 1, 2], [0, 0, 3, 1]])
    check_op("Pad", [x, pads.ravel()], np.pad(x, pads.T, mode), {"mode": mode})


def test_wrong_pads():
    check_op_fails("Pad", [numbered(2), ints(1)], "2 entries for each")
    check_op_fails("Pad", [numbered(2), ints(-2, -1)], "negative length")
    check_op_fails("Pad", [numbered(2), ints(INT64_MAX, 1)], "overflows")
    check_op_fails("Pad", [numbered(2), ints(INT64_MIN, INT64_MAX)], "overflows")
    check_op_fails("Pad", [numbered(0), ints(1, 1)], "no elements left", {"mode": "edge"})
    check_op_fails("Pad", [numbered(2), ints(1, 1), numbered(2)], "scalar")
