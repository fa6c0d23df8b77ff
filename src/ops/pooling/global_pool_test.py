import numpy as np
import pytest
from opcheck import check_op, sample


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2, 3, 7), (1, 5, 7, 7), (2, 1, 2, 3, 4), (2, 3), (0, 3, 2)])
def test_follows_numpy(shape, dtype):
    x = sample(*shape, dtype=dtype)
    over = {"axis": tuple(range(2, x.ndim)), "keepdims": True}
    check_op("GlobalAveragePool", [x], x.mean(**over))
    check_op("GlobalMaxPool", [x], x.max(**over))
    check_op("GlobalLpPool", [x], np.sqrt((x * x).sum(**over)))
    check_op("GlobalLpPool", [x], np.abs(x).sum(**over), {"p": 1.0}, opset=1)


def test_the_mean_of_no_pixels_is_zero():
    check_op("GlobalAveragePool", [sample(1, 2, 0, 3)], np.zeros((1, 2, 1, 1), np.float32))
