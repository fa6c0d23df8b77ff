import math

import numpy as np
import pytest
from mathcheck import check_unary
from opcheck import check_op, sample

FUNCTIONS = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Erf": np.vectorize(math.erf, otypes=[float]),
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Log": np.log,
    "Log1p": np.log1p,
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Round": np.rint,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Sqrt": np.sqrt,
    "Tan": np.tan,
}


@pytest.mark.parametrize("op", FUNCTIONS)
def test_every_type(op):
    check_unary(op, FUNCTIONS[op])


def test_erf_took_integers_in_opset_9():
    check_op("Erf", [np.int32([-9, 0, 1, 9])], np.int32([-1, 0, 0, 1]), opset=9)


def test_opset_1_on_work_that_is_split():
    x = sample(70001)
    check_op("Exp", [x], np.exp(x), {"consumed_inputs": [0]}, opset=1)
