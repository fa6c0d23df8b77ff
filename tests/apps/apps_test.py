"""Real applications run unmodified on Sard, and give ONNX Runtime's results."""

import functools

import numpy as np
import pytest
from apps import started


@functools.cache
def expected(app):
    with started(app, on_sard=False) as work:
        answer = work()
    assert answer.engines == ["onnxruntime_pybind11"]
    return answer.results


def results_on_both(app, ort_installed=False):
    with started(app, on_sard=True, ort_installed=ort_installed) as work:
        answer = work()
    assert answer.engines == ["libsard"]
    return answer.results, expected(app)


def assert_close(ours, theirs, tolerance=1e-4):
    """All of these results have magnitudes of about one."""
    assert np.shape(ours) == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=False)


def test_magika():
    ours, theirs = results_on_both("magika")
    assert ours["labels"] == theirs["labels"]
    assert {"python", "elf", "c", "json"} <= set(ours["labels"])
    assert_close(ours["scores"], theirs["scores"])


def test_silero_vad():
    ours, theirs = results_on_both("silero-vad")
    assert ours["spans"] == theirs["spans"]
    assert len(ours["spans"]) == 2
    assert_close(ours["probabilities"], theirs["probabilities"])


def test_rapidocr():
    ours, theirs = results_on_both("rapidocr")
    assert ours["texts"] == theirs["texts"]
    assert ours["texts"][0] == "The ferry leaves the harbour at seven."
    assert np.array_equal(ours["boxes"], theirs["boxes"])
    assert_close(ours["scores"], theirs["scores"])


def test_piper_tts():
    ours, theirs = results_on_both("piper-tts")
    assert np.std(ours["audio"]) > 0.01
    assert_close(ours["audio"], theirs["audio"], 1e-3)


# It imports from ONNX Runtime's tools, which come from there only if it is installed.
@pytest.mark.parametrize("ort_installed", [False, True])
def test_sentence_transformers(ort_installed):
    ours, theirs = results_on_both("sentence-transformers", ort_installed)
    assert ours["embeddings"].shape == (6, 384)
    assert_close(ours["embeddings"], theirs["embeddings"])
