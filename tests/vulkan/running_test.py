"""Recorded commands, barriers, concurrent runs, and values that stay on the device."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpucheck import check_gpu, counts, load_gpu, run_cpu
from modeltext import parse
from opcheck import assert_same, ints, sample

import sard
from sard import OrtValue

SOFTMAX = parse("g (float[n, 4] x) => (y) { y = Softmax(x) }")
CACHE = parse("""g (float[n, 4] past, float[1, 4] new) => (y, present) {
    present = Concat<axis=0>(past, new)  s = Softmax(present)  y = ReduceSum<keepdims=0>(s) }""")


def on_gpu(array):
    return OrtValue.ortvalue_from_numpy(array, "vulkan", 0)


def test_commands_are_recorded_once_for_each_shape():
    feeds = [{"x": sample(rows, 4, seed=seed)} for seed in range(3) for rows in (5, 2, 3)]
    assert counts(check_gpu(SOFTMAX, *feeds), "recordings") == (3,)


def test_more_shapes_than_are_kept_and_a_buffer_that_grows():
    check_gpu(SOFTMAX, *({"x": sample(rows, 4)} for rows in [*range(12), 900, 1, 11, 900]))


def test_independent_dispatches_share_their_barriers():
    model = parse("""g (float[n, 4] x) => (y) {
        a = Softmax(x)  b = LogSoftmax(x)  c = Softmax<axis=0>(x)  y = Sum(a, b, c) }""")
    session = check_gpu(model, {"x": sample(3, 4)})
    # After the upload, before the sum, and before the download.
    assert counts(session, "dispatches", "barriers") == (4, 3)


def test_concurrent_runs():
    session = load_gpu(SOFTMAX)
    feeds = [{"x": sample(1 + seed % 5, 4, seed=seed)} for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed), feeds))
    assert_same(results, [run_cpu(SOFTMAX, feed) for feed in feeds])


def test_a_cache_stays_on_the_device():
    session = load_gpu(CACHE)
    binding = session.io_binding()
    binding.bind_output("y")
    binding.bind_output("present", "vulkan")
    caches, expected = [on_gpu(sample(0, 4))], sample(0, 4)
    for step in range(5):
        new = sample(1, 4, seed=step)
        binding.bind_ortvalue_input("past", caches[-1])
        binding.bind_cpu_input("new", new)
        session.run_with_iobinding(binding)
        y, present = binding.get_outputs()
        total, expected = run_cpu(CACHE, {"past": expected, "new": new})
        assert (y.device_name(), present.device_name()) == ("cpu", "vulkan")
        assert_same(y.numpy(), total)
        caches.append(present)
    assert counts(session, "uploads", "downloads", "downloaded_bytes") == (5, 5, 5 * 4)
    del session, binding
    assert_same([cache.numpy() for cache in caches], [expected[:length] for length in range(6)])


def test_other_device_inputs_of_the_same_shape():
    session = load_gpu(SOFTMAX)
    arrays = [sample(3, 4, seed=seed) for seed in range(3)]
    for array, value in [(array, on_gpu(array)) for array in arrays] * 2:
        assert_same(session.run(None, {"x": value}), run_cpu(SOFTMAX, {"x": array}))
    assert counts(session, "uploads") == (0,)


def test_device_values_that_the_cpu_reads_or_makes():
    model = parse("""g (float[n, 4] x, int64[2] shape) => (h, r, x, d) {
        h = Hardmax(x)  r = Reshape(x, shape)  d = Cast<to=11>(x) }""")
    feeds = {"x": sample(3, 4), "shape": ints(2, 6)}
    session = load_gpu(model)
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_ortvalue_input(name, on_gpu(array))
    for output in session.get_outputs():
        binding.bind_output(output.name, "vulkan")
    session.run_with_iobinding(binding)
    assert [value.device_name() for value in binding.get_outputs()] == ["vulkan"] * 3 + ["cpu"]
    assert_same(binding.copy_outputs_to_cpu(), run_cpu(model, feeds))
    assert_same(run_cpu(model, {**feeds, "x": on_gpu(feeds["x"])}), run_cpu(model, feeds))


def test_an_output_into_a_value_on_the_device():
    session, x = load_gpu(SOFTMAX), sample(3, 4)
    target = OrtValue.ortvalue_from_shape_and_type([3, 4], np.float32, "vulkan", 0)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_output("y", target)
    session.run_with_iobinding(binding)
    assert counts(session, "downloads") == (0,)
    assert_same([target.numpy()], run_cpu(SOFTMAX, {"x": x}))
    target.update_inplace(x)
    assert (target.device_name(), target.tensor_size_in_bytes()) == ("vulkan", 48)
    assert_same(target.numpy(), x)


def test_what_device_values_cannot_do():
    value = on_gpu(sample(3, 5))
    with pytest.raises(sard.InvalidArgument, match=r"wrong shape.*float\[3, 5\] on vulkan:"):
        load_gpu(SOFTMAX).run(None, {"x": value})
    with pytest.raises(sard.Unsupported, match="no address"):
        value.data_ptr()
    with pytest.raises(sard.Unsupported, match="cannot hold a tensor of double"):
        on_gpu(np.zeros(2))
    session = sard.InferenceSession(SOFTMAX.SerializeToString())
    binding = session.io_binding()
    with pytest.raises(sard.Unsupported, match="no address"):
        binding.bind_input("x", "vulkan", 0, np.float32, [3, 4], 4096)
    binding.bind_cpu_input("x", sample(3, 4))
    binding.bind_output("y", "vulkan")
    with pytest.raises(sard.InvalidArgument, match="but the session runs on cpu"):
        session.run_with_iobinding(binding)


def test_an_absurd_size_is_refused_at_once():
    session = load_gpu(parse("g (float[1] x, int64[2] shape) => (y) { y = Expand(x, shape) }"))
    with pytest.raises(sard.OutOfMemory):
        session.run(None, {"x": sample(1), "shape": ints(2**50, 2)})
    assert session.run(None, {"x": sample(1), "shape": ints(3, 2)})[0].shape == (3, 2)


def test_a_wrong_shape_names_its_node():
    model = parse("g (float[n, k] a, float[m, 2] b) => (y) { [product] y = MatMul(a, b) }")
    with pytest.raises(sard.RunFailed, match=r"'product' \(MatMul\) on \(float\[2, 3\], float"):
        load_gpu(model).run(None, {"a": sample(2, 3), "b": sample(4, 2)})


HEADS = parse(
    """g (float[n, 4] x, float[n, 4] z) => (float[n, 4] a, float[n, 4] b) {
        a = Softmax(x)
        doubled = Add(z, z)
        b = Softmax(doubled)
    }"""
)


def test_a_region_computes_only_the_outputs_that_are_wanted():
    session, feeds = load_gpu(HEADS), {"x": sample(3, 4), "z": sample(3, 4, seed=1)}
    a, b = run_cpu(HEADS, feeds)
    assert_same(session.run(["a"], {"x": feeds["x"]}), [a])
    assert counts(session, "dispatches", "uploads", "downloads") == (1, 1, 1)
    into = np.zeros_like(b)
    session.run_into({"b": into}, {"z": feeds["z"]})
    assert_same(into, b)
    assert_same(session.run(None, feeds), [a, b])
    with pytest.raises(sard.InvalidArgument, match="missing input 'z'"):
        session.run(["b"], {"x": feeds["x"]})
