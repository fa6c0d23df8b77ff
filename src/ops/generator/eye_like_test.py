import numpy as np
import pytest
from mathcheck import onnx_type, types_of
from opcheck import check_op, check_op_fails, sample


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (0, 2)])
@pytest.mark.parametrize("k", [0, 1, -2, 4, -5, 2**63 - 1, -(2**63)])
def test_diagonals(shape, k):
    check_op("EyeLike", [sample(*shape)], np.eye(*shape, max(-9, min(k, 9)), np.float32), {"k": k})


def test_every_type():
    for dtype in types_of("EyeLike", "T2"):
        check_op("EyeLike", [sample(2, 3)], np.eye(2, 3).astype(dtype), {"dtype": onnx_type(dtype)})


def test_only_matrices():
    check_op_fails("EyeLike", [sample(3)], "rank")
