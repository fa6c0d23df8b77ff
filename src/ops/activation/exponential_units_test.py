import numpy as np
from mathcheck import check_unary
from opcheck import check_op, check_op_fails, sample


def test_elu():
    check_unary("Elu", lambda x: np.where(x > 0, x, np.expm1(x)))
    check_unary("Elu", lambda x: np.where(x > 0, x, 2.5 * np.expm1(x)), {"alpha": 2.5})


def test_celu():
    check_unary("Celu", lambda x: np.where(x > 0, x, 2 * np.expm1(x / 2)), {"alpha": 2.0})
    check_op_fails("Celu", [sample(1)], "alpha must not be 0", {"alpha": 0.0})


def test_selu():
    attributes = {"alpha": 1.5, "gamma": 3.0}
    check_unary("Selu", lambda x: 3 * np.where(x > 0, x, 1.5 * np.expm1(x)), attributes)


def test_selu_had_coarser_defaults_in_opset_1():
    x = np.float32([1, -np.inf])
    exact = {"rtol": 2e-7, "atol": 0}
    check_op("Selu", [x], np.float32([1.0507, -1.0507 * 1.6732]), opset=1, **exact)
    check_op("Selu", [x], np.float32([1.050701, -1.050701 * 1.6732632]), opset=6, **exact)
