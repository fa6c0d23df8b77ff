import numpy as np
import pytest
from mathcheck import check_unary
from opcheck import check_op


def test_nan_in_every_type():
    check_unary("IsNaN", np.isnan, variable="T1")


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("negative", [0, 1])
def test_infinities_in_every_type(positive, negative):
    def found(x):
        return (np.isposinf(x) & bool(positive)) | (np.isneginf(x) & bool(negative))

    attributes = {"detect_positive": positive, "detect_negative": negative}
    check_unary("IsInf", found, attributes, variable="T1")


def test_every_float16():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    check_op("IsNaN", [x], np.isnan(x))
