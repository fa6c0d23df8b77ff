"""What real drivers demand: short submissions, and no Vulkan before a fork."""

import sys

import numpy as np
import pytest
from gpucheck import counts, load_gpu, run_cpu
from interfacemodels import affine_model, save
from opcheck import assert_same, make_model, node, sample
from programs import run_program

import sard


def long_chain(layers):
    nodes = [node("MatMul", [f"x{i}", "w"], [f"x{i + 1}"]) for i in range(layers)]
    feeds = {"x0": sample(256, 256)}
    rotation = np.linalg.qr(sample(256, 256, seed=1))[0]
    return make_model(nodes, feeds, [f"x{layers}"], {"w": rotation}), feeds


def test_a_long_region_is_split():
    model, feeds = long_chain(24)
    session = load_gpu(model)
    assert_same(session.run(None, feeds), run_cpu(model, feeds), 1e-4, 1e-4)
    submissions, recordings, downloads = counts(session, "submissions", "recordings", "downloads")
    assert 1 < submissions < 24 and (recordings, downloads) == (1, 1)


def test_a_timeout_stops_a_region_midway():
    model, feeds = long_chain(20_000)
    session = load_gpu(model)
    with pytest.raises(sard.Stopped, match="timeout"):
        session.run(None, feeds, sard.RunOptions(timeout=1))
    assert counts(session, "recordings", "downloads") == (1, 0)
    small = {"x0": feeds["x0"][:0]}
    assert session.run(None, small)[0].shape == (0, 256)


FORKS_LATER = """
import os, sys, sard
providers = sard.get_available_providers()
assert "VulkanExecutionProvider" in providers
sard.InferenceSession(sys.argv[1], providers=providers)
assert "libvulkan" not in open("/proc/self/maps").read()
if os.fork() == 0:
    print(sard.InferenceSession(sys.argv[1], providers=providers[::-1]).get_providers()[0])
else:
    os.wait()
"""


def test_listing_the_providers_leaves_the_gpu_to_forked_workers(tmp_path):
    result = run_program(sys.executable, "-c", FORKS_LATER, save(affine_model(), tmp_path))
    assert result.stdout == "VulkanExecutionProvider\n"
