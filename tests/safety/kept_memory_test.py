"""What a session keeps for later runs never fails a run, and goes back when it is not needed."""

import os
import threading
from pathlib import Path

import numpy as np
import pytest
from modeltext import parse

import sard

MEGABYTE = 2**20
# `inner` bytes lie in the arena, and `outer` bytes are the result.
BODY = """
    filled = ConstantOfShape<value = float[1] {1}>(inner)
    most = ReduceMax(filled)
    y = Expand(most, outer)"""
PLAIN = f"g (int64[1] inner, int64[1] outer) => (float[N] y) {{ {BODY} }}"
IN_A_BRANCH = f"""g (int64[1] inner, int64[1] outer) => (float[N] z) <int64[1] one = {{1}}> {{
    large = Greater(inner, one)
    z = If(large) <then_branch = a () => (float[N] y) {{ {BODY} }},
                   else_branch = b () => (float[N] n) {{ n = Cast<to = 1>(outer) }}>
}}"""


def request(inner=4, outer=4):
    return {"inner": np.int64([inner // 4]), "outer": np.int64([outer // 4])}


def open_session(text=PLAIN, **fields):
    return sard.InferenceSession(parse(text).SerializeToString(), sard.SessionOptions(**fields))


def meeting_session(callers, **fields):
    """Its large runs wait for each other, and so have a frame each."""
    barrier = threading.Barrier(callers)

    def meet(inner):
        if inner == 100 * MEGABYTE // 4:
            barrier.wait(60)
        return inner

    options = sard.SessionOptions(**fields)
    options.register_op("test", "Meet", meet)
    model = parse(PLAIN.replace("(inner)", "(met) met = test.Meet(inner)"))
    model.opset_import.add(domain="test", version=1)
    session = sard.InferenceSession(model.SerializeToString(), options)
    runs = [
        threading.Thread(target=session.run, args=(None, request(100 * MEGABYTE)))
        for _ in range(callers)
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    return session


def resident_megabytes():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") // MEGABYTE


def test_other_frames_are_freed_before_the_limit_refuses():
    session = meeting_session(3, memory_limit=400 * MEGABYTE)
    assert session.run(None, request(350 * MEGABYTE)) == [1]


@pytest.mark.parametrize("text", [PLAIN, IN_A_BRANCH])
def test_a_runs_own_arena_is_freed_before_the_limit_refuses(text):
    session = open_session(text, memory_limit=100 * MEGABYTE)
    session.run(None, request(inner=80 * MEGABYTE))
    assert session.run(None, request(8, outer=80 * MEGABYTE))[0].nbytes == 80 * MEGABYTE
    with pytest.raises(sard.OutOfMemory, match="memory limit"):
        session.run(None, request(80 * MEGABYTE, 80 * MEGABYTE))


@pytest.mark.parametrize("text", [PLAIN, IN_A_BRANCH])
def test_a_huge_run_is_forgotten_once_runs_are_small(text):
    session = open_session(text)
    before = resident_megabytes()
    session.run(None, request(200 * MEGABYTE))
    assert resident_megabytes() - before > 150
    for _ in range(32):
        session.run(None, request())
    assert resident_megabytes() - before < 50


def test_frames_that_no_run_takes_are_forgotten_too():
    before = resident_megabytes()
    session = meeting_session(3)
    assert resident_megabytes() - before > 250
    for _ in range(32):
        session.run(None, request())
    assert resident_megabytes() - before < 50


def test_memory_stays_while_large_runs_recur():
    session = open_session()
    before = resident_megabytes()
    for run in range(40):
        session.run(None, request(100 * MEGABYTE if run % 10 == 0 else 4))
        assert resident_megabytes() - before > 50


@pytest.mark.parametrize("switch", ["session", "run"])
def test_onnx_runtimes_switches_free_it_at_once(switch):
    session = open_session(enable_cpu_mem_arena=switch != "session")
    options = sard.RunOptions()
    if switch == "run":
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    before = resident_megabytes()
    assert session.run(None, request(200 * MEGABYTE), options) == [1]
    assert resident_megabytes() - before < 50
