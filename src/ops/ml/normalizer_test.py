import numpy as np
import pytest
from mlcheck import (
    FEATURE_TYPES,
    check_ml,
    check_ml_fails,
    floats,
)
from opcheck import (
    sample,
)


@pytest.mark.parametrize("dtype", FEATURE_TYPES)
@pytest.mark.parametrize(("norm", "divisor"), [("MAX", 4), ("L1", 7), ("L2", 5)])
def test_norms_leave_rows_of_zeros(dtype, norm, divisor):
    x = np.array([[0, 0, -4, 0, 3], [0, 0, 0, 0, 0]], dtype)
    check_ml("Normalizer", [x], floats(x / divisor), {"norm": norm})
    check_ml("Normalizer", [x[0]], floats(x[0] / divisor), {"norm": norm})


@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_squares_do_not_overflow_or_vanish(size):
    check_ml("Normalizer", [floats([[3 * size, 4 * size]])], floats([[0.6, 0.8]]), {"norm": "L2"})


def test_three_axes_are_refused():
    check_ml_fails("Normalizer", [sample(1, 2, 3)], r"\[N, C\]")
