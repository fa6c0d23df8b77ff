"""ONNX's backend suite, with every node that has a kernel on the GPU."""

import functools

import backend_test
import pytest
from gpucheck import VULKAN

import sard.backend

test_suite = backend_test.test_suite
test_faulty_case_against_the_right_values = backend_test.test_faulty_case_against_the_right_values


@pytest.fixture(autouse=True)
def sessions_use_the_gpu(monkeypatch):
    load = functools.partial(sard.InferenceSession, providers=[VULKAN])
    monkeypatch.setattr(sard.backend, "InferenceSession", load)
