"""`fast` on pretrained networks, with real text, photographs and speech."""

import numpy as np
import pytest
from accuracy import NETWORKS, measure, measure_speech


@pytest.mark.parametrize("title", NETWORKS)
def test_fast_is_close_to_float(title):
    fast, bf16 = measure(NETWORKS[title]).values()
    assert np.median(fast.errors) <= 1e-3
    if bf16.errors.any():
        assert np.median(fast.errors) <= np.median(bf16.errors) / 5
        assert fast.errors.max() <= bf16.errors.max() / 5
    if NETWORKS[title].chooses:
        assert fast.agreement >= 0.995


def test_speech_keeps_its_length_and_spectrum():
    fast = measure_speech()["fast"]
    assert fast.agreement >= 0.9
    assert fast.errors.max() < 0.5
