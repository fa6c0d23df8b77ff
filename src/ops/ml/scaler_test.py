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
@pytest.mark.parametrize(("offsets", "scales"), [(3, 3), (1, 1), (1, 3), (3, 1)])
def test_scales_each_feature(dtype, offsets, scales):
    x, offset, scale = sample(2, 4, 3, dtype=dtype), sample(offsets), sample(scales, seed=1)
    check_ml("Scaler", [x], floats((x - offset) * scale), {"offset": offset, "scale": scale})


def test_doubles_are_not_rounded_first():
    check_ml("Scaler", [np.array([1e8 + 0.5])], floats([0.5]), {"offset": [1e8]})


def test_lengths_must_fit():
    check_ml_fails("Scaler", [sample(2, 3)], "has 2 entries", {"scale": [1.0, 2.0]})
    check_ml_fails(
        "Scaler", [sample(2, 3)], "offset has 3", {"scale": sample(2), "offset": sample(3)}
    )
