import numpy as np
import pytest
from mathcheck import onnx_type, tolerance, types_of
from opcheck import check_op, check_op_fails

WINDOWS = {"HannWindow": np.hanning, "HammingWindow": np.hamming, "BlackmanWindow": np.blackman}


@pytest.mark.parametrize("op", WINDOWS)
def test_matches_numpy(op):
    for size in (0, 1, 2, 9):
        check_op(op, [np.int64(size)], np.float32(WINDOWS[op](size)), {"periodic": 0})
    check_op(op, [np.int32(8)], np.float32(WINDOWS[op](9)[:-1]))
    check_op_fails(op, [np.int64(-1)], "must not be negative")


def test_hamming_had_other_coefficients_before_opset_29():
    check_op("HammingWindow", [np.int64(2)], np.float32([4 / 46, 1]), opset=17)


@pytest.mark.parametrize("dtype", types_of("HannWindow", "T2"))
def test_every_output_type(dtype):
    attributes = {"output_datatype": onnx_type(dtype)}
    check_op(
        "HannWindow",
        [np.int64(6)],
        np.hanning(7)[:-1].astype(dtype),
        attributes,
        **tolerance(dtype),
    )
