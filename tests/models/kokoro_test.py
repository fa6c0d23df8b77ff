"""Kokoro speaks as it does in ONNX Runtime.

The samples cannot be compared. The model takes the phase of spectral bins that hold only rounding
noise, so even ONNX Runtime's own optimization levels give different waves.
"""

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from timing import load_ort, load_sard

HELLO_WORLD = [0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 123, 54, 46, 4, 0]


def with_durations(name):
    """The model, with a speed for each phoneme, and their unrounded durations as an output."""
    model = onnx.load(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{name}.onnx"))
    [speed] = [port for port in model.graph.input if port.name == "speed"]
    speed.type.tensor_type.shape.dim[0].dim_param = "speeds"
    [rounding] = [node for node in model.graph.node if node.op_type == "Round"]
    model.graph.output.add().name = rounding.input[0]
    return model.SerializeToString()


def decibels(wave):
    """The power in 32 bands, every 10 ms."""
    frames = np.lib.stride_tricks.sliding_window_view(wave[0], 1024)[::240] * np.hanning(1024)
    power = np.abs(np.fft.rfft(frames)[:, :512]) ** 2
    return 10 * np.log10(power.reshape(len(frames), 32, 16).mean(-1) + 1e-6)


@pytest.mark.parametrize("name, most_decibels", [("model", 3), ("model_quantized", 5)])
def test_audio_has_orts_length_and_spectrum(name, most_decibels):
    model = with_durations(name)
    oracle = load_ort(model)
    feeds = {
        "input_ids": np.array([HELLO_WORLD]),
        "style": np.zeros((1, 256), np.float32),
        "speed": np.float32([1]),
    }
    # Quantization noise would decide how a duration near a half rounds, so each is made whole.
    durations = oracle.run(None, feeds)[1][0]
    feeds["speed"] = durations / np.ceil(durations * 0.6)
    expected, actual = oracle.run(None, feeds)[0], load_sard(model).run(None, feeds)[0]
    assert actual.shape == expected.shape
    assert np.isfinite(actual).all()
    distance = np.abs(decibels(actual) - decibels(expected)).mean()
    backwards = np.abs(decibels(expected[:, ::-1]) - decibels(expected)).mean()
    assert distance < most_decibels < backwards / 2
