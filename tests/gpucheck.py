"""Runs models through Vulkan, and compares them with the CPU."""

import os

import numpy as np
from opcheck import NEWEST_OPSET, assert_same, node_model

import sard

VULKAN = "VulkanExecutionProvider"
HAS_MATRICES = "SARD_TEST_MATRICES" in os.environ  # `./dev test gpu` knows its devices.


def load_gpu(model, **settings):
    options = sard.SessionOptions(**settings)
    session = sard.InferenceSession(model.SerializeToString(), options, [VULKAN])
    assert session.get_providers()[0] == VULKAN
    return session


def run_cpu(model, feeds):
    return sard.InferenceSession(model.SerializeToString()).run(None, feeds)


def ops_on(session, device):
    """In order, and without the shape arithmetic."""
    return [
        entry["op"]
        for entry in session.placement()
        if entry["device"] == device and "shape arithmetic" not in entry["reason"]
    ]


def counts(session, *names):
    counters = session.counters()
    return tuple(counters[name] for name in names)


def check_gpu(model, *all_feeds, rtol=2e-5, atol=2e-5, **settings):
    """Every node runs on the GPU, and gives what the CPU does. Returns the session."""
    session = load_gpu(model, **settings)
    assert ops_on(session, "cpu") == [], session.placement()
    for feeds in all_feeds:
        assert_same(session.run(None, feeds), run_cpu(model, feeds), rtol, atol)
    assert counts(session, "submissions", "cpu_fallbacks") == (len(all_feeds), 0)
    return session


def check_gpu_op(
    op, inputs, attributes=None, *, outputs=1, opset=NEWEST_OPSET, fed=None, domain="", **options
):
    """One node. With `fed`, only that many of its inputs are fed, and the others are constant."""
    inputs = [None if array is None else np.asarray(array) for array in inputs]
    model, feeds = node_model(op, inputs, attributes, outputs, 1 if domain else opset, domain, fed)
    return check_gpu(model, feeds, **options)
