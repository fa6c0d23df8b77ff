import numpy as np
import onnx
import pytest
from opcheck import check_op, check_op_fails, run_reference


def arguments(bands, length, rate, lower, upper):
    return [np.int64(bands), np.int64(length), np.int64(rate), np.float32(lower), np.float32(upper)]


@pytest.mark.parametrize("values", [(8, 16, 8192, 0, 4096), (20, 400, 16000, 20, 7600)])
def test_matches_the_reference(values):
    check_op("MelWeightMatrix", arguments(*values), run_reference)
    attributes = {"output_datatype": onnx.TensorProto.DOUBLE}
    check_op("MelWeightMatrix", arguments(*values), run_reference, attributes)


def test_empty_and_errors():
    check_op("MelWeightMatrix", arguments(0, 16, 8000, 0, 4000), np.zeros((9, 0), np.float32))
    check_op_fails("MelWeightMatrix", arguments(-1, 16, 8000, 0, 4000), "must not be negative")
    check_op_fails("MelWeightMatrix", arguments(4, 16, 0, 0, 4000), "sample_rate")
    check_op_fails("MelWeightMatrix", arguments(4, 16, 8000, 5, 4), "edges must rise")
    for upper in (1e6, np.inf):
        check_op_fails("MelWeightMatrix", arguments(4, 16, 8000, 0, upper), "too high")
