import numpy as np
import pytest
from mlcheck import (
    FEATURE_TYPES,
    check_ml,
    floats,
)


@pytest.mark.parametrize("dtype", FEATURE_TYPES)
def test_only_greater_values_become_one(dtype):
    x = np.array([[-3, 1], [2, 0]], dtype)
    check_ml("Binarizer", [x], np.array([[0, 0], [1, 0]], dtype), {"threshold": 1.0})


def test_nan_becomes_zero():
    check_ml("Binarizer", [floats([np.nan, 1e-30])], floats([0, 1]))
