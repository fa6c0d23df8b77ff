import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, ints, sample


@pytest.mark.parametrize("dtype", types_of("AffineGrid", "T1"))
@pytest.mark.parametrize("sizes", [(3, 5), (2, 1, 4), (0, 2)])
@pytest.mark.parametrize("align", [0, 1])
def test_maps_the_regular_grid(dtype, sizes, align):
    axes = [(2 * np.arange(n) + 1 - n) / max(n - align, 1) for n in sizes]
    points = np.stack([*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(sizes)], -1)
    theta = sample(2, len(sizes), len(sizes) + 1, dtype=dtype)
    y = in_doubles(lambda theta: np.einsum("...j,nij->n...i", points, theta), theta)
    check_op(
        "AffineGrid", [theta, ints(2, 1, *sizes)], y, {"align_corners": align}, **tolerance(dtype)
    )


def test_errors():
    check_op_fails("AffineGrid", [sample(1, 2, 3), ints(1, 1, 2)], "4 or 5 dimensions")
    check_op_fails("AffineGrid", [sample(1, 2, 3), ints(2, 1, 2, 2)], "theta must have shape")
    check_op_fails("AffineGrid", [sample(1, 2, 3), ints(1, 1, -2, 2)], "-2")
