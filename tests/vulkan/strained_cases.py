"""For strained_test.py. Here, a binding holds 4,096 words, and starts at a multiple of 64."""

import numpy as np
import pytest
from gpucheck import check_gpu, check_gpu_op, counts, load_gpu, run_cpu
from modeltext import parse
from opcheck import assert_same, ints, make_model, node, node_model, sample

import sard

IMAGES = sample(9, 4, 16, 16)
SOFTMAX = parse("g (float[n, k] x) => (y) { y = Softmax(x) }")


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Gather", [sample(300, 33), ints(0, 124, -1, 248, *range(130, 260))], {}),
        ("MatMul", [sample(70, 128), sample(128, 98)], {}),
        ("MatMul", [sample(5, 32, 32), sample(5, 32, 32)], {}),
        ("Conv", [IMAGES, sample(4, 4, 3, 3), sample(4)], {"pads": [1] * 4}),
        ("MaxPool", [IMAGES], {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1]}),
        ("Add", [sample(300, 33), sample(300, 1)], {}),
        ("Transpose", [sample(100, 99)], {}),
        ("Slice", [sample(9001), ints(-2), ints(3), ints(0), ints(-1)], {}),
        ("Softmax", [sample(130, 50)], {}),
        ("ReduceMax", [sample(70, 60), ints(1)], {}),
        ("InstanceNormalization", [IMAGES, sample(4), sample(4, seed=1)], {}),
        ("Pad", [IMAGES, ints(0, 0, 0, 1, 0, 0, 0, 3)], {}),
        ("CumSum", [sample(300, 16), np.int64(1)], {}),
    ],
)
def test_large_tensors_are_split_across_bindings(op, inputs, attributes):
    fed = None if op == "Gather" else 1
    session = check_gpu_op(op, inputs, attributes, fed=fed, atol=1e-4)
    assert counts(session, "dispatches")[0] > 1


def test_attention_is_split_between_sequences():
    feeds = {"q": sample(3, 2, 32, 32), "k": sample(3, 2, 32, 8), "v": sample(3, 2, 8, 32)}
    nodes = [node("MatMul", "qk", "s"), node("Softmax", "s", "p"), node("MatMul", "pv", "y")]
    assert counts(check_gpu(make_model(nodes, feeds, "y"), feeds), "dispatches") == (2,)


def test_float16_weights_without_float16_arithmetic():
    inputs = [sample(9, 16), sample(16, 8).astype(np.float16).astype(np.float32)]
    session = check_gpu_op("MatMul", inputs, fed=1, precision="fp16")
    assert counts(session, "weight_bytes") == (16 * 8 * 2,)


def test_a_line_that_cannot_be_bound_goes_to_the_cpu():
    feeds = {"x": sample(2, 5000)}
    session = load_gpu(SOFTMAX)
    assert_same(session.run(None, feeds), run_cpu(SOFTMAX, feeds))
    assert counts(session, "submissions", "cpu_fallbacks") == (0, 1)
    [entry] = load_gpu(
        node_model("Softmax", [feeds["x"]], {}, 1, 21, "", static=True)[0]
    ).placement()
    assert (entry["device"], entry["reason"]) == (
        "cpu",
        "a tensor is larger than the device can bind",
    )


def test_running_out_of_memory(monkeypatch):
    session, feeds = load_gpu(SOFTMAX), {"x": sample(3000, 64)}
    weighty, _ = node_model("Add", [sample(1), sample(400_000)], {}, 1, 21, "", 1)
    with monkeypatch.context() as fault:
        fault.setenv("FAULT", "no memory")
        with pytest.raises(sard.OutOfMemory, match="could not allocate .* out of device memory"):
            session.run(None, feeds)
        with pytest.raises(sard.OutOfMemory, match="out of device memory"):
            load_gpu(weighty)
    assert_same(session.run(None, feeds), run_cpu(SOFTMAX, feeds))


def test_the_validation_layer_would_notice_a_missing_barrier(monkeypatch, capfd):
    monkeypatch.setenv("FAULT", "no barriers")
    load_gpu(SOFTMAX).run(None, {"x": sample(3, 64)})
    assert "Validation Error: [ SYNC-HAZARD" in capfd.readouterr().out


def test_losing_the_device(monkeypatch):
    session, feeds = load_gpu(SOFTMAX), {"x": sample(3, 64)}
    value = sard.OrtValue.ortvalue_from_numpy(feeds["x"], "vulkan")
    with monkeypatch.context() as fault:
        fault.setenv("FAULT", "lost")
        with pytest.raises(sard.RunFailed, match="the device was lost"):
            session.run(None, feeds)
    with pytest.raises(sard.RunFailed, match="load the model again"):
        session.run(None, feeds)
    with pytest.raises(sard.RunFailed, match="was lost"):
        value.numpy()
    with pytest.raises(sard.RunFailed, match="when that was lost"):
        check_gpu(SOFTMAX, feeds).run(None, {"x": value})
