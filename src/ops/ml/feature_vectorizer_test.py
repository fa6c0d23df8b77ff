import numpy as np
from mlcheck import (
    check_ml,
    check_ml_fails,
    floats,
    strings,
)
from opcheck import (
    ints,
    sample,
)


def test_inputs_are_cut_or_padded():
    inputs = [floats([[1, 2, 3], [4, 5, 6]]), ints(7, 8).reshape(2, 1)]
    expected = floats([[1, 2, 7, 0], [4, 5, 8, 0]])
    check_ml("FeatureVectorizer", inputs, expected, {"inputdimensions": [2, 2]})


def test_a_vector_is_one_row():
    inputs = [np.array([1.0, 2.0]), np.array([3], np.int32)]
    check_ml("FeatureVectorizer", inputs, floats([[1, 2, 3]]))


def test_refusals():
    check_ml_fails("FeatureVectorizer", [sample(2, 1), sample(3, 1)], "numbers of rows")
    check_ml_fails("FeatureVectorizer", [strings([["a"]])], "must be a tensor of")
    check_ml_fails("FeatureVectorizer", [sample(2, 1)], "negative", {"inputdimensions": [-1]})
    check_ml_fails("FeatureVectorizer", [sample(2, 1)], "2 entries", {"inputdimensions": [1, 1]})
