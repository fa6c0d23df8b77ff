import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import assert_same, check_op, check_op_fails, run_op, sample


def joined(x):
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def parts(z):
    return np.stack([z.real, z.imag], -1)


def test_every_kind_of_length():
    for length in (*range(1, 34), 49, 60, 97, 128, 400, 1009):
        for width in (1, 2):
            x = sample(3, length, width, dtype=np.float64)
            assert_same(run_op("DFT", [x]), [parts(np.fft.fft(joined(x)))], 1e-11, 1e-11)
            actual = run_op("DFT", [x], {"inverse": 1})
            assert_same(actual, [parts(np.fft.ifft(joined(x)))], 1e-11, 1e-11)


@pytest.mark.parametrize("dtype", types_of("DFT", "T1"))
@pytest.mark.parametrize("length", [3, 8])
def test_axis_with_cutting_and_padding(dtype, length):
    x = sample(2, 5, 3, 2, dtype=dtype)
    y = in_doubles(lambda x: parts(np.fft.fft(joined(x), length, 1)), x)
    check_op("DFT", [x, np.int32(length), np.int64(-3)], y, **tolerance(dtype))
    check_op("DFT", [x, np.int64(length)], y, opset=17, **tolerance(dtype))


@pytest.mark.parametrize("length", [None, 5, 8, 13])
def test_one_sided(length):
    given = None if length is None else np.int64(length)
    x = sample(2, 6, 1)
    y = in_doubles(lambda x: parts(np.fft.rfft(joined(x), length)), x)
    check_op("DFT", [x, given], y, {"onesided": 1})
    z = sample(2, 5, 2)
    y = in_doubles(lambda z: np.fft.irfft(joined(z), length)[..., None], z)
    check_op("DFT", [z, given], y, {"onesided": 1, "inverse": 1})


@pytest.mark.parametrize("length", [6, 22, 400])
def test_a_real_signal_has_real_first_and_middle_bins(length):
    (y,) = run_op("DFT", [sample(3, length, 1)])
    assert not y[:, [0, length // 2], 1].any()


def test_empty_and_errors():
    check_op("DFT", [sample(0, 4, 1)], sample(0, 4, 2))
    check_op("DFT", [sample(1, 0, 1), np.int64(2)], np.zeros((1, 2, 2), np.float32))
    check_op_fails("DFT", [sample(1, 4, 3)], "must end in 1")
    check_op_fails("DFT", [sample(1, 4, 1), np.int64(0)], "must be positive")
    check_op_fails("DFT", [sample(1, 4, 1), None, np.int64(-1)], "last axis")
    check_op_fails("DFT", [sample(1, 4, 2)], "takes a real input", {"onesided": 1})
