import numpy as np
import pytest
from mathcheck import onnx_type, types_of
from opcheck import check_op, check_op_fails, run_op, sample


def test_frequencies_follow_unnormalized_logarithms():
    chances = np.array([[0.1, 0.2, 0.7], [0.6, 0.39, 0.01]])
    (y,) = run_op("Multinomial", [np.log(chances) + 5000], {"sample_size": 20000, "seed": 1.0})
    np.testing.assert_allclose([np.bincount(row) / 20000 for row in y], chances, atol=0.012)


@pytest.mark.parametrize("dtype", types_of("Multinomial", "T1"), ids=str)
def test_certain_classes(dtype):
    x = np.array([[-np.inf, -3, -np.inf], [0, 1, np.inf]], dtype)
    check_op("Multinomial", [x], np.int32([[1], [2]]))
    attributes = {"sample_size": 50, "dtype": onnx_type(np.int64)}
    check_op("Multinomial", [x], np.int64([[1] * 50, [2] * 50]), attributes)


def test_an_empty_batch():
    check_op("Multinomial", [sample(0, 3)], np.zeros((0, 1), np.int32))


def test_refusals():
    check_op_fails("Multinomial", [sample(2, 0)], "no classes")
    check_op_fails("Multinomial", [np.float32([[0, 0], [0, np.nan]])], "row 1 has a NaN")
    check_op_fails("Multinomial", [np.float32([[-np.inf]])], "no class that can be drawn")
    check_op_fails("Multinomial", [sample(1, 2)], "sample_size", {"sample_size": -1})
    check_op_fails("Multinomial", [sample(1, 2)], "float", {"dtype": 1})
