import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample


def transform(signal, window, step, bins):
    x = signal[..., 0] + 1j * signal[..., 1] if signal.shape[-1] == 2 else signal[..., 0]
    frames = np.lib.stride_tricks.sliding_window_view(x, len(window), 1)[:, ::step]
    z = np.fft.fft(frames * window)[..., :bins]
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("dtype", types_of("STFT", "T1"))
@pytest.mark.parametrize("width, onesided", [(1, 1), (1, 0), (2, 0)])
def test_windowed_frames(dtype, width, onesided):
    x, window = sample(3, 40, width, dtype=dtype), sample(11, dtype=dtype)
    y = in_doubles(lambda x, w: transform(x, w, 7, 6 if onesided else 11), x, window)
    check_op("STFT", [x, np.int64(7), window], y, {"onesided": onesided}, **tolerance(dtype))


def test_frame_length_without_a_window():
    x = sample(1, 20, 1)
    check_op(
        "STFT", [x, np.int32(4), None, np.int32(8)], np.float32(transform(x, np.ones(8), 4, 5))
    )


@pytest.mark.parametrize("onesided", [0, 1])
def test_a_real_signal_may_lack_its_last_axis(onesided):
    x, window = sample(3, 40), sample(10)
    y = np.float32(transform(x[..., None], window, 4, 6 if onesided else 10))
    check_op("STFT", [x, np.int64(4), window, np.int64(10)], y, {"onesided": onesided})


def test_empty_and_errors():
    x, one = sample(1, 8, 1), np.int64(1)
    check_op("STFT", [sample(0, 8, 1), one, sample(4)], sample(0, 5, 3, 2))
    check_op_fails("STFT", [x, np.int64(0), sample(4)], "frame_step must be positive")
    check_op_fails("STFT", [x, one, sample(9)], "longer than the signal")
    check_op_fails("STFT", [x, one, sample(4), np.int64(5)], "window's length")
    check_op_fails("STFT", [sample(1, 8, 2), one, sample(4)], "real signal")
    check_op_fails("STFT", [sample(8), one, sample(4)], "2 or 3 axes")
