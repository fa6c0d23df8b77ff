import numpy as np
import pytest
from mlcheck import (
    FEATURE_TYPES,
    check_ml,
    check_ml_fails,
    floats,
)
from opcheck import (
    ints,
    sample,
)


@pytest.mark.parametrize("dtype", [*FEATURE_TYPES, str])
def test_selects_on_the_last_axis(dtype):
    x = np.arange(24).reshape(2, 3, 4).astype(dtype)
    x = x.astype(object) if dtype is str else x
    check_ml("ArrayFeatureExtractor", [x, ints(3, 0, 3).reshape(3, 1)], x[..., [3, 0, 3]])


def test_a_vector_gives_one_row():
    check_ml("ArrayFeatureExtractor", [floats([5, 6, 7]), np.int64(2)], floats([[7]]))


@pytest.mark.parametrize("index", [-1, 4])
def test_an_index_out_of_range_is_refused(index):
    check_ml_fails("ArrayFeatureExtractor", [sample(2, 4), ints(index)], "not among the 4 features")
