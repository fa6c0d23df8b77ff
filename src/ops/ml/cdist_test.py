import numpy as np
import pytest
from mlcheck import (
    check_microsoft,
    check_microsoft_fails,
    floats,
)
from opcheck import (
    sample,
)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("metric", "power"), [("sqeuclidean", 1), ("euclidean", 0.5)])
@pytest.mark.parametrize("depth", [0, 7])
def test_distances(dtype, metric, power, depth):
    a, b = sample(19, depth, dtype=dtype), sample(37, depth, dtype=dtype)
    expected = ((a[:, None] - b) ** 2).sum(axis=2) ** dtype(power)
    check_microsoft("CDist", [a, b], expected, {"metric": metric})


def test_a_point_is_at_no_distance_from_itself():
    a = sample(1, 9) + 1000
    check_microsoft("CDist", [a, a], floats([[0]]), {"metric": "euclidean"}, atol=0)


def test_widths_must_agree():
    check_microsoft_fails("CDist", [sample(2, 3), sample(2, 4)], "widths of A and B")
