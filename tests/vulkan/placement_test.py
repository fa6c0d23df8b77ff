"""Where nodes go, and what crosses between the devices."""

import re
import runpy

import numpy as np
import pytest
from gpucheck import VULKAN, counts, load_gpu, ops_on, run_cpu
from modeltext import TRUE, parse
from onnx import numpy_helper
from opcheck import assert_same, ints, sample
from programs import BUILD, ROOT

import sard

pytestmark = pytest.mark.usefixtures("unforced")

X = sample(2, 512)


def network(text, **weights):
    """`w` is a matrix that makes a product heavy."""
    model = parse(text)
    weights["w"] = sample(512, 512) / 16
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def check(model, feeds, on_gpu, on_cpu, traffic):
    """`traffic` is the uploads, the downloads and the submissions of one run."""
    session = load_gpu(model)
    assert (ops_on(session, "vulkan"), ops_on(session, "cpu")) == (on_gpu.split(), on_cpu.split())
    assert_same(session.run(None, feeds), run_cpu(model, feeds), 1e-4, 1e-4)
    assert counts(session, "uploads", "downloads", "submissions") == traffic
    assert counts(session, "cpu_fallbacks") == (0,)
    return session


def reason_for(session, op):
    return next(entry["reason"] for entry in session.placement() if entry["op"] == op)


def test_the_example_goes_to_the_cpu_and_back(capfd):
    runpy.run_path(ROOT / "examples/gpu/mixed_model.py")["main"](BUILD / "examples/custom_ops.so")
    *placement, difference, transfers = capfd.readouterr().out.splitlines()
    assert [line.split()[:2] for line in placement] == [
        *[["vulkan", "Linear"]] * 3,
        ["cpu", "TreeEnsembleRegressor"],
        ["cpu", "CustomOpOne"],
        *(["vulkan", op] for op in ("Concat", "Linear", "Linear", "Softmax")),
    ]
    assert float(difference.split()[-1]) < 1e-5
    assert transfers == "2 uploads, 2 downloads"  # The embedding has not moved.


def test_small_models_stay_on_the_cpu(monkeypatch):
    model = parse("g (float[n, 4] x, float[4, 3] w) => (y) { p = MatMul(x, w)  y = Softmax(p) }")
    session = check(model, {"x": sample(5, 4), "w": sample(4, 3)}, "", "MatMul Softmax", (0, 0, 0))
    assert "too small" in reason_for(session, "MatMul")
    monkeypatch.setenv("SARD_VULKAN_FORCE", "1")
    assert ops_on(load_gpu(model), "vulkan") == ["MatMul", "Softmax"]


def test_light_nodes_alone_stay_on_the_cpu_however_large():
    model = parse("g (float[4096, 4096] x) => (y) { s = Softmax(x)  y = Transpose(s) }")
    assert ops_on(load_gpu(model), "vulkan") == []


def test_regions_grow_from_heavy_nodes_but_not_past_the_cpu():
    model = network("""g (float[n, 512] x) => (y) {
        a = Abs(x)  p = MatMul(a, w)  s = Softmax(p)  h = Hardmax(s)  y = Neg(h) }""")
    session = check(model, {"x": X}, "Abs Linear Softmax", "Hardmax Neg", (1, 1, 1))
    assert reason_for(session, "Hardmax") == "it has no GPU kernel"
    assert reason_for(session, "Linear") == "it is heavy"


def test_two_small_values_are_joined_before_they_cross():
    model = network("""g (float[n, 512] x, float[1] a, float[1] b) => (y) {
        c = Hardmax(a)  d = Hardmax(b)  e = Softmax(c)  f = Add(e, d)
        g = Mul(x, f)  k = Softmax(g)  y = MatMul(k, w) }""")
    feeds = {"x": X, "a": sample(1), "b": sample(1)}
    check(model, feeds, "Mul Softmax Linear", "Hardmax Hardmax Softmax Add", (2, 1, 1))


def test_a_value_crosses_once_however_many_regions_read_it():
    model = network("""g (float[n, 512] x) => (y, p) {
        p = MatMul(x, w)  h = Hardmax(p)  k = Hardmax<axis=0>(p)  m = Add(h, k)
        q = MatMul(m, w)  y = Add(q, x) }""")
    session = check(model, {"x": X}, "Linear Linear", "Hardmax Hardmax Add", (2, 2, 2))
    assert counts(session, "weight_bytes") == (512 * 512 * 4,)


def test_shape_arithmetic_does_not_split_a_region():
    model = network(
        """g (float[n, 512] x) => (y, z, size) {
        p = MatMul(x, w)  t = Softmax(p)  s = Shape(t)  n = Slice(s, zero, one)
        heads = Concat<axis=0>(n, split)  r = Reshape(t, heads)  u = Softmax(r)
        back = Shape(p)  v = Reshape(u, back)  y = MatMul(v, w)
        h = Hardmax(y)  z = Reshape(h, heads)  size = Size(u) }""",
        zero=ints(0),
        one=ints(1),
        split=ints(8, 64),
    )
    on_gpu = "Linear Softmax Reshape Softmax Reshape Linear"
    session = check(model, {"x": X}, on_gpu, "Hardmax Reshape", (1, 1, 1))
    longer = {"x": sample(3, 512)}
    assert_same(session.run(None, longer), run_cpu(model, longer), 1e-4, 1e-4)


def test_a_shape_that_comes_from_the_gpu_ends_a_region(monkeypatch):
    monkeypatch.setenv("SARD_VULKAN_FORCE", "1")
    model = parse("""g (float[n] x, int64[2] half) => (y) {
        s = Add(half, half)  r = Reshape(x, s)  y = Softmax(r) }""")
    feeds = {"x": sample(24), "half": ints(2, 3)}
    session = check(model, feeds, "Add Reshape Softmax", "", (2, 2, 2))
    assert session.run(None, {**feeds, "half": ints(1, 6)})[0].shape == (2, 12)


def test_control_flow_strings_and_doubles_run_between_regions():
    model = network("""g (float[n, 512] x, bool c) => (y, text) {
        p = MatMul(x, w)  d = Cast<to=11>(p)  e = Sin(d)  f = Cast<to=1>(e)
        g = If(c) <then_branch = t () => (float[n, 512] a) { a = Neg(f) },
                   else_branch = e () => (float[n, 512] b) { b = Abs(f) }>
        y = MatMul(g, w)  l = Greater(x, y)  text = Cast<to=8>(l) }""")
    feeds = {"x": X, "c": TRUE}
    session = check(model, feeds, "Linear Linear Greater", "Cast Sin Cast If Cast", (2, 3, 2))
    assert reason_for(session, "Sin") == "its GPU kernel takes no tensor(double)"


@pytest.mark.parametrize(
    ("text", "opset", "reason"),
    [
        ("(int64[n] x) => (y) { y = Div(x, x) }", 21, "takes no int64"),
        ("(float[n] x) => (y) { y = Add<broadcast=1, axis=0>(x, x) }", 6, "attribute 'axis'"),
        ("(float[1, 1, n] x) => (y, i) { y, i = MaxPool<kernel_shape=[2]>(x) }", 21, "output 1"),
        ("(float[1, 1, n, n, n] x) => (y) { y = Conv(x, x) }", 21, "two spatial axes"),
    ],
)
def test_what_a_kernel_does_not_know_stays_on_the_cpu(monkeypatch, text, opset, reason):
    monkeypatch.setenv("SARD_VULKAN_FORCE", "1")
    entries = load_gpu(parse(f"g {text}", opset)).placement()
    assert [entry["device"] for entry in entries if reason in entry["reason"]] == ["cpu"]


def test_a_replaced_operator_is_not_run_on_the_gpu(monkeypatch):
    monkeypatch.setenv("SARD_VULKAN_FORCE", "1")
    options = sard.SessionOptions()
    options.register_op("", "Neg", np.positive, replaces_builtin=True)
    model = parse("g (float[n] x) => (y) { y = Neg(x) }").SerializeToString()
    session = sard.InferenceSession(model, options, [VULKAN])
    assert_same(session.run(None, {"x": X[0]}), [X[0]])
    assert session.placement()[0]["reason"] == "it is a custom operator"


def test_the_manual_lists_the_operators_that_have_kernels():
    rows = "".join(path.read_text() for path in (ROOT / "src/vulkan/kernels").glob("*.cc"))
    standard = {op.name for op in sard.operators() if op.domain == ""}
    with_kernels = standard & set(re.findall(r'"(\w+)"', rows))
    section = (ROOT / "docs/gpu.md").read_text().split("## Operators")[1].split("\n## ")[0]
    cells = re.findall(r"^\| [^|]+ \| ([^|]+) \|", section, re.M)
    assert standard & set(re.findall(r"\w+", " ".join(cells))) == with_kernels
    assert f"{len(with_kernels)} operators" in section
