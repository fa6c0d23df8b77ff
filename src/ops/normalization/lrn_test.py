import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample


@pytest.mark.parametrize("dtype", types_of("LRN"))
@pytest.mark.parametrize("size, beta", [(1, 0.75), (4, 0.75), (3, 0.5), (99, 1.25)])
def test_follows_the_formula(dtype, size, beta):
    def formula(x):
        windows = [x[:, max(0, c - (size - 1) // 2) : c + size // 2 + 1] for c in range(5)]
        return x / (2 + 0.5 / size * np.stack([(w * w).sum(1) for w in windows], 1)) ** beta

    x = sample(2, 5, 19, dtype=dtype)
    attributes = {"size": size, "alpha": 0.5, "beta": beta, "bias": 2.0}
    check_op("LRN", [x], in_doubles(formula, x), attributes, **tolerance(dtype))


def test_empty_and_errors():
    check_op("LRN", [sample(1, 0, 2, 2)], sample(1, 0, 2, 2), {"size": 3}, opset=1)
    check_op_fails("LRN", [sample(1, 2, 2)], "size must be positive", {"size": 0})
    check_op_fails("LRN", [sample(2)], "channel axis", {"size": 1})
