import numpy as np
import pytest
from mlcheck import (
    FEATURE_TYPES,
    check_ml,
    check_ml_fails,
    floats,
    strings,
)
from opcheck import (
    ints,
)


@pytest.mark.parametrize("dtype", FEATURE_TYPES)
def test_numbers(dtype):
    expected = floats([[[0, 1], [0, 0]], [[1, 0], [0, 1]]])
    check_ml(
        "OneHotEncoder", [np.array([[0, 3], [-5, 0]], dtype)], expected, {"cats_int64s": [-5, 0]}
    )


def test_floats_lose_their_fractions_but_nan_is_unknown():
    x = floats([0.5, np.nan, np.inf, 1e30])
    check_ml("OneHotEncoder", [x], floats([[1], [0], [0], [0]]), {"cats_int64s": [0]})


def test_strings():
    expected = floats([[0, 1], [0, 0]])
    check_ml("OneHotEncoder", [strings(["b", "c"])], expected, {"cats_strings": ["a", "b"]})


def test_an_unknown_category_is_named():
    strict = {"cats_strings": ["a"], "zeros": 0}
    check_ml_fails("OneHotEncoder", [strings(["a", "c"])], "'c' is not among", strict)
    check_ml_fails("OneHotEncoder", [ints(4)], "'4' is not among", {"cats_int64s": [1], "zeros": 0})
    check_ml_fails("OneHotEncoder", [ints(4)], "categories are of type string", strict)
