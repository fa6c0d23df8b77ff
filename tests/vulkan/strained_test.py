"""Runs strained_cases.py in a process of its own, on a device that is small and fails."""

import os
import re
import sys
from pathlib import Path

from programs import ROOT, run_program

import sard

HERE = Path(__file__).parent


def test_a_small_and_failing_device(tmp_path):
    mock = tmp_path / "libvulkan.so.1"
    run_program("/bin/sh", "-c", f"cc -Wall -shared -fPIC -o '{mock}' '{HERE}/strained_loader.c'")
    sard.devices()
    loaded = re.search(r"/\S*/libvulkan\.so\S*", Path("/proc/self/maps").read_text())
    environment = os.environ | {
        "LD_LIBRARY_PATH": f"{tmp_path}:{Path(loaded[0]).parent}",
        "REAL_LOADER": loaded[0],
        "LP_NATIVE_VECTOR_WIDTH": "128",  # Lavapipe's subgroups then have 4 threads, not 8.
        "SARD_VULKAN_CACHE": str(tmp_path / "cache"),
    }
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "strained_cases.py"]
    report = run_program(sys.executable, *arguments, env=environment, cwd=ROOT).stdout
    assert "skipped" not in report
    [saved] = (tmp_path / "cache").iterdir()
    assert saved.stat().st_size > 32
