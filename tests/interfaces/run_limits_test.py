"""RunOptions stops runs that would never end, and leaves the session usable."""

import queue
import threading

import numpy as np
import pytest
from interfacemodels import save
from modeltext import parse
from opcheck import LEVELS, assert_same, load
from programs import cli, cli_json

import sard

BODIES = {
    "nodes": "(int64 i, bool c, float s) => (bool c, float t) { t = Neg(s) }",
    "no node": "(int64 i, bool c, float s) => (bool c, float s) { }",
}
ENDLESS = {"iterations": np.array(2**62), "x": np.float32(3)}
SHORT = {**ENDLESS, "iterations": np.array(2)}


def loop_model(body="nodes"):
    node = f'y = Loop(iterations, "", x) <body = b {BODIES[body]}>'
    return parse(f"g (int64 iterations, float x) => (float y) {{ {node} }}")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("body", BODIES)
def test_a_timeout_ends_a_loop_and_starts_anew_with_each_run(body, level):
    session, options = load(loop_model(body), level), sard.RunOptions(timeout=0.01)
    with pytest.raises(sard.Stopped, match=r"timeout of 0\.01 s"):
        session.run(None, ENDLESS, options)
    options.timeout = 1000
    assert session.run(None, SHORT, options) == [3]


def test_terminate_from_another_thread_lasts_until_it_is_cleared():
    options, running = sard.RunOptions(), threading.Event()
    settings = sard.SessionOptions()
    settings.register_op("local", "Signal", lambda x: running.set() or x)
    model = loop_model()
    model.graph.node[0].attribute[0].g.node[0].op_type = "Signal"
    model.graph.node[0].attribute[0].g.node[0].domain = "local"
    session = sard.InferenceSession(model.SerializeToString(), settings)
    messages = queue.Queue()
    session.run_async(None, ENDLESS, lambda _, out, message: out.put(message), messages, options)
    assert running.wait(60)
    options.terminate = True
    assert "`terminate`" in messages.get(timeout=60)
    with pytest.raises(sard.Stopped):
        session.run(None, SHORT, options)
    assert session.run(None, SHORT) == [3]
    options.terminate = False
    assert session.run(None, SHORT, options) == [3]


def test_the_node_after_the_request_does_not_run():
    options, calls = sard.RunOptions(), []

    def stop(x):
        calls.append(x)
        options.terminate = True
        return x

    settings = sard.SessionOptions()
    settings.register_op("local", "Stop", stop)
    model = parse("g (float x) => (float y) { t = local.Stop(x) y = local.Stop(t) }")
    with pytest.raises(sard.Stopped):
        sard.InferenceSession(model.SerializeToString(), settings).run(None, {"x": 1}, options)
    assert len(calls) == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_a_timeout_ends_one_long_kernel(threads):
    """The product is the only node, and outlasts the timeout even at 2 TFLOP/s."""
    session = load(parse("g (float[B,N,N] x) => (float y) { y = MatMul(x, x) }"), threads=threads)
    x = np.zeros((1, 4096, 4096), np.float32)
    with pytest.raises(sard.Stopped, match="timeout"):
        session.run(None, {"x": x}, sard.RunOptions(timeout=0.02))
    ones = np.ones((2, 3, 3), np.float32)
    assert_same(session.run(None, {"x": ones}), [3 * ones])


@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_a_wrong_timeout_is_refused(timeout):
    options = sard.RunOptions(timeout=float("inf"))
    with pytest.raises(sard.InvalidArgument, match="timeout"):
        options.timeout = timeout
    assert options.timeout == float("inf")
    assert load(loop_model()).run(None, SHORT, options) == [3]


def test_other_objects_are_no_run_options():
    with pytest.raises(TypeError, match="RunOptions"):
        load(loop_model()).run(None, SHORT, sard.SessionOptions())


def test_the_command_line(tmp_path):
    np.save(tmp_path / "iterations.npy", ENDLESS["iterations"])
    command = ["run", save(loop_model(), tmp_path), "-i", tmp_path / "iterations.npy", "--random"]
    assert cli_json(*command, "--timeout", 0.01, status=1)["status"] == 8
    assert "timeout" in cli(*command, "--timeout=-1", status=1).stderr
