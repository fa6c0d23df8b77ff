import numpy as np
import pytest
from mlcheck import (
    check_ml,
    check_ml_fails,
    floats,
)
from opcheck import (
    ints,
    sample,
)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nan_is_replaced_per_feature(dtype):
    x = np.array([[np.nan, 1], [0, np.nan]], dtype)
    attributes = {"imputed_value_floats": [5.0, 6.0], "replaced_value_float": np.nan}
    check_ml("Imputer", [x], np.array([[5, 1], [0, 6]], dtype), attributes)


def test_another_value_leaves_nan_alone():
    attributes = {"imputed_value_floats": [5.0], "replaced_value_float": -1.0}
    check_ml("Imputer", [floats([np.nan, -1, 2])], floats([np.nan, 5, 2]), attributes)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers(dtype):
    x = np.array([[0, 3], [4, 0]], dtype)
    check_ml("Imputer", [x], np.array([[9, 3], [4, 9]], dtype), {"imputed_value_int64s": [9]})


def test_refusals():
    check_ml_fails("Imputer", [sample(2, 3)], "has 2 entries", {"imputed_value_floats": [1.0, 2.0]})
    check_ml_fails("Imputer", [ints(1)], "imputed_value_int64s", {"imputed_value_floats": [1.0]})
