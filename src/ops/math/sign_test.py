import numpy as np
from opcheck import check_op


def test_floats_keep_nan():
    x = np.array([-2.5, 0, 7, np.nan], np.float32)
    check_op("Sign", [x], np.array([-1, 0, 1, np.nan], np.float32))


def test_all_64_bits_count():
    x = np.array([-(2**40), 0, 2**32], np.int64)
    check_op("Sign", [x], np.array([-1, 0, 1], np.int64))
