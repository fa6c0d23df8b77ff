"""The precisions `fast` and `bf16`, on whole graphs. The kernels' tests hold each to its bound."""

import numpy as np
import pytest
from fusioncheck import Builder
from interfacemodels import save
from opcheck import load, make_model, sample
from programs import cli_error, cli_json

import sard


def weights(*shape, seed=0):
    return sample(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape) / shape[0]))


def normalized(g, *shape):
    """Products of raw inputs stay float."""
    x = g.input(sample(*shape, seed=len(g.feeds)))
    return g.LayerNormalization(x, np.ones(shape[-1], np.float32))


def convolution(x, w, op="Conv", **attributes):
    return lambda g: getattr(g, op)(g.input(sample(2, *x)), weights(*w), **attributes)


def separable(g):
    x = g.Relu(g.Conv(g.input(sample(2, 48, 9, 9)), weights(160, 48, 1, 1)))
    x = g.Relu(g.Conv(x, weights(160, 1, 3, 3), group=160, pads=[1] * 4))
    return g.Conv(x, weights(40, 160, 1, 1))


def spelled_out_attention(g):
    query, key, value = (normalized(g, 2, 3, 70, 40) for _ in range(3))
    scores = g.Mul(g.MatMul(query, g.Transpose(key, perm=[0, 1, 3, 2])), 0.15)
    return g.MatMul(g.Softmax(scores), value)


def recurrent(op, gates):
    def build(g):
        steps = g.Transpose(normalized(g, 2, 9, 99), perm=[1, 0, 2])
        w, r = (weights(gates * 80, depth)[None] for depth in (99, 80))
        return g.Transpose(getattr(g, op)(steps, w, r, hidden_size=80), perm=[2, 0, 1, 3])

    return build


def experts(g):
    x, scores = normalized(g, 2, 96), normalized(g, 2, 3)
    up, down = (weights(3, *shape) * 10 for shape in [(128, 96), (96, 128)])
    biases = [np.zeros((3, size), np.float32) for size in (128, 96)]
    return g.MoE(x, scores, up, biases[0], down, biases[1], k=2, domain="com.microsoft")


# Each has a batch of two, along the first axis of its inputs and its output.
GRAPHS = {
    "MatMul": lambda g: g.MatMul(normalized(g, 2, 5, 300), weights(300, 70)),
    "Gemm": lambda g: g.Gemm(normalized(g, 2, 130), weights(65, 130), transB=1, alpha=2.0),
    "two activations": lambda g: g.MatMul(normalized(g, 2, 70, 99), normalized(g, 2, 99, 65)),
    "Einsum": lambda g: g.Einsum(
        normalized(g, 2, 70, 99), normalized(g, 2, 65, 99), equation="bik,bjk->bij"
    ),
    "spelled-out attention": spelled_out_attention,
    "Attention": lambda g: g.Attention(
        *(normalized(g, 2, 3, 150, 40) for _ in range(3)), is_causal=1
    ),
    "pointwise": convolution((99, 7, 9), (65, 99, 1, 1)),
    "3x3": convolution((35, 13, 14), (40, 35, 3, 3), pads=[1] * 4),
    "strided": convolution((35, 13, 14), (40, 35, 3, 3), strides=[2, 2]),
    "dilated, one axis": convolution((33, 200), (40, 33, 7), dilations=[3], pads=[9, 9]),
    "three axes": convolution((17, 5, 6, 7), (33, 17, 3, 3, 3), pads=[1] * 6),
    "groups": convolution((64, 9, 9), (80, 32, 3, 3), group=2),
    "patches": convolution((16, 16, 16), (48, 16, 4, 4), strides=[4, 4]),
    "transposed": convolution((70, 6, 7), (70, 20, 4, 4), "ConvTranspose", strides=[2, 2]),
    "separable": separable,
    "experts": experts,
    "LSTM": recurrent("LSTM", 4),
    "GRU": recurrent("GRU", 3),
    "RNN": recurrent("RNN", 1),
}


def model_of(build):
    g = Builder()
    output = build(g)
    opsets = {"": 23, "com.microsoft": 1}
    return make_model(g.nodes, g.feeds, [output], g.weights, opsets, static=True), g.feeds


def run(model, feeds, precision, threads=1):
    return load(model, threads=threads, precision=precision).run(None, feeds)[0]


def error(model, feeds, precision):
    exact = run(model, feeds, "fp32")
    return abs(run(model, feeds, precision) - exact).max() / abs(exact).max()


@pytest.fixture(params=["fast", "bf16"])
def precision(request):
    if error(*model_of(GRAPHS["MatMul"]), request.param) == 0:
        pytest.skip(f"this CPU cannot gain from {request.param}")
    return request.param


@pytest.mark.parametrize("name", GRAPHS)
def test_heavy_work_is_rounded_a_little(name, precision):
    low, high = {"fast": (2e-6, 1e-3), "bf16": (2e-4, 2e-2)}[precision]
    found = error(*model_of(GRAPHS[name]), precision)
    # Winograd's method in float is faster than plain sums in bfloat16.
    assert found == 0 if (name, precision) == ("3x3", "bf16") else low < found < high


@pytest.mark.parametrize("name", GRAPHS)
def test_a_result_depends_neither_on_threads_nor_on_its_batch(name, precision):
    model, feeds = model_of(GRAPHS[name])
    clean = run(model, feeds, precision)
    np.testing.assert_equal(run(model, feeds, precision, threads=3), clean)
    for odd in (1e12, np.nan, np.inf):
        feeds["in0"][1].flat[0] = odd
        result = run(model, feeds, precision)
        np.testing.assert_equal(result[0], clean[0])
        assert not np.isfinite(result[~np.isfinite(run(model, feeds, "fp32"))]).any()


def table(rows, repeats):
    """Salaries, ages, flags and years, with the standard deviation of each column."""
    rng = np.random.default_rng(0)
    shape = rows, repeats
    columns = [rng.lognormal(11, 0.5, shape), rng.integers(18, 90, shape), rng.random(shape) < 0.3]
    x = np.float32(np.hstack([*columns, rng.integers(2015, 2025, shape)]))
    return x, x.std(0)


@pytest.mark.parametrize("repeats", [10, 100])
@pytest.mark.parametrize("reads", ["directly", "after Concat", "with a fed matrix"])
def test_a_network_on_raw_features_stays_accurate(repeats, reads):
    x, deviations = table(64, repeats)
    first = weights(128, x.shape[1]).T / deviations[:, None]
    g = Builder()
    halves = np.hsplit(x, 2)
    features = g.Concat(*map(g.input, halves), axis=1) if reads == "after Concat" else g.input(x)
    matrix = g.input(first) if reads == "with a fed matrix" else first
    hidden = g.Relu(g.Add(g.MatMul(features, matrix), -x.mean(0) @ first))
    y = g.MatMul(g.Relu(g.MatMul(hidden, weights(64, 128).T)), weights(3, 64).T)
    model = make_model(g.nodes, g.feeds, [y], g.weights, 23, static=True)
    assert error(model, g.feeds, "fast") < 1e-3


def test_faint_edges_in_a_bright_image_stay_accurate():
    w = weights(64, 3, 16, 16)
    g = Builder()
    x = g.input(200 + sample(1, 3, 32, 32))
    y = g.Conv(x, w - w.mean((1, 2, 3), keepdims=True), strides=[16, 16])
    assert error(make_model(g.nodes, g.feeds, [y], g.weights, 23), g.feeds, "fast") < 1e-3


def test_features_of_any_scale_are_balanced():
    scales = np.float32(10.0 ** (np.arange(300) % 9 - 4))
    g = Builder()
    y = g.MatMul(g.Mul(normalized(g, 50, 300), scales), weights(70, 300).T / scales[:, None])
    model = make_model(g.nodes, g.feeds, [y], g.weights, 23, static=True)
    assert error(model, g.feeds, "fast") < 1e-3


def test_the_environment_sets_the_default(precision, monkeypatch, tmp_path):
    model, feeds = model_of(GRAPHS["MatMul"])
    monkeypatch.setenv("SARD_PRECISION", precision)
    unmodified = sard.InferenceSession(model.SerializeToString())
    np.testing.assert_equal(unmodified.run(None, feeds)[0], run(model, feeds, precision))
    command = ["compare", save(model, tmp_path), "--atol", 1, "--against"]
    assert cli_json(*command, f"precision={precision}")["outputs"][0]["error"] == 0
    assert cli_json(*command, "precision=fp32")["outputs"][0]["error"] > 0


def test_an_unknown_default_is_refused(monkeypatch, tmp_path):
    path = save(model_of(GRAPHS["MatMul"])[0], tmp_path)
    monkeypatch.setenv("SARD_PRECISION", "quick")
    with pytest.raises(sard.InvalidArgument, match="SARD_PRECISION is 'quick'.*fast"):
        sard.InferenceSession(path)
    assert "SARD_PRECISION is 'quick'" in cli_error("run", path, "--random")
