"""Products, convolutions, pools and attention."""

import numpy as np
import pytest
from fusioncheck import Builder
from gpucheck import check_gpu, check_gpu_op, counts, load_gpu, ops_on, run_cpu
from opcheck import LEVELS, ints, make_model, node, sample

AS_WRITTEN = {"graph_optimization_level": LEVELS[0]}


def dense(rows, depth, columns, activation="Relu", residual=None):
    feeds = {"x": sample(rows, depth), "r": sample(*(residual or (rows, columns)))}
    weights = {"w": sample(depth, columns) / np.float32(depth**0.5), "b": sample(columns)}
    nodes = [
        node("MatMul", ["x", "w"], ["p"]),
        node("Add", ["p", "b"], ["q"]),
        node("Add", ["q", "r"], ["s"]),
        node(activation, ["s"], ["y"]),
    ]
    return make_model(nodes, feeds, ["y"], weights), feeds


@pytest.mark.parametrize(
    ("rows", "depth", "columns", "dispatches"),
    [
        pytest.param(1, 40, 68, 1, id="one row"),
        pytest.param(3, 37, 70, 1, id="few rows"),
        pytest.param(1, 700, 8, 2, id="one row, split"),
        pytest.param(45, 37, 70, 1, id="small tiles"),
        pytest.param(33, 300, 12, 2, id="small tiles, split"),
        pytest.param(8200, 20, 12, 1, id="tall tiles"),
        pytest.param(4100, 20, 252, 1, id="wide tiles"),
    ],
)
def test_linear_with_its_epilogue(rows, depth, columns, dispatches):
    session = check_gpu(*dense(rows, depth, columns))
    assert ops_on(session, "vulkan") == ["Linear"]
    assert counts(session, "dispatches") == (dispatches,)


def test_an_addend_that_broadcasts():
    check_gpu(*dense(1, 40, 68, "Gelu", residual=(5, 1)))


@pytest.mark.parametrize("rows", [1, 45])
def test_float16_is_close_but_not_the_same(rows):
    model, feeds = dense(rows, 40, 68)
    session = load_gpu(model, precision="fp16")
    error = np.abs(session.run(None, feeds)[0] - run_cpu(model, feeds)[0]).max()
    assert 1e-4 < error < 2e-2
    assert counts(session, "weight_bytes") == (40 * 68 * 2 + 68 * 4,)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((2, 3, 9, 7), (2, 3, 7, 5)),
        ((2, 1, 9, 7), (3, 7, 5)),
        ((9, 7), (2, 7, 5)),
        ((7,), (2, 7, 5)),
        ((2, 9, 7), (7,)),
        ((7,), (7,)),
        ((2, 6, 8), (2, 8, 4)),
        ((9, 0), (0, 5)),
    ],
)
def test_matmul(a, b):
    check_gpu_op("MatMul", [sample(*a), sample(*b)])


@pytest.mark.parametrize("fed", [None, 1])
def test_gemm(fed):
    attributes = {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}
    check_gpu_op("Gemm", [sample(7, 9), sample(5, 7), sample(9, 1)], attributes, fed=fed)


@pytest.mark.parametrize("fed", [1, 2])
def test_a_transposed_column(fed):
    check_gpu_op("Gemm", [sample(8, 1), sample(8, 2)], {"transA": 1}, fed=fed)


CONVOLUTIONS = {
    "plain": ((2, 8, 9, 7), (12, 8, 3, 2), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
    "odd": ((1, 3, 9, 8), (5, 3, 3, 3), {"dilations": [2, 1], "auto_pad": "SAME_LOWER"}),
    "pointwise": ((2, 8, 3, 5), (12, 8, 1, 1), {}),
    "deep": ((1, 64, 4, 4), (4, 64, 3, 3), {"pads": [1, 1, 1, 1]}),
    "one pixel": ((1, 4, 3, 3), (8, 4, 3, 3), {}),
    "groups": ((2, 6, 5, 5), (9, 2, 2, 2), {"group": 3}),
    "depthwise": ((2, 8, 7, 6), (8, 1, 3, 3), {"group": 8, "pads": [1] * 4, "strides": [2, 2]}),
    "odd depthwise": ((1, 5, 9), (5, 1, 4), {"group": 5, "dilations": [2], "pads": [3, 0]}),
    "one axis": ((2, 3, 20), (5, 3, 5), {"strides": [3]}),
}


@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_convolution(case):
    x, w, attributes = CONVOLUTIONS[case]
    inputs = [sample(*x), sample(*w) / 4, sample(w[0])]
    check_gpu_op("Conv", inputs, attributes, fed=1)
    check_gpu_op("Conv", inputs, attributes, **AS_WRITTEN)


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 8, 4, 3), (8, 4, 3, 2), {"strides": [2, 3], "pads": [1, 0, 0, 1]}),
        ((1, 3, 9), (3, 5, 4), {"strides": [3], "dilations": [2], "output_padding": [2]}),
    ],
)
def test_transposed_convolution(x, w, attributes):
    inputs = [sample(*x), sample(*w), sample(w[1])]
    check_gpu_op("ConvTranspose", inputs, attributes, fed=1)
    check_gpu_op("ConvTranspose", inputs, attributes)


def test_a_residual_block_stays_channels_last():
    feeds = {"x": sample(2, 8, 9, 9)}
    weights = {"w": sample(8, 8, 3, 3) / 8, "d": sample(8, 1, 3, 3), "b": sample(8)}
    nodes = [
        node("Conv", ["x", "w", "b"], ["c"], pads=[1] * 4),
        node("HardSwish", ["c"], ["h"]),
        node("Conv", ["h", "d", "b"], ["e"], pads=[1] * 4, group=8),
        node("Add", ["e", "h"], ["s"]),
        node("Relu", ["s"], ["r"]),
        node("MaxPool", ["r"], ["m"], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        node("AveragePool", ["m"], ["y"], kernel_shape=[2, 2]),
    ]
    session = check_gpu(make_model(nodes, feeds, ["y"], weights), feeds, {"x": sample(1, 8, 5, 12)})
    assert ops_on(session, "vulkan") == "Transpose Conv Conv MaxPool AveragePool Transpose".split()


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("MaxPool", {"dilations": [1, 2]}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
    ],
)
def test_pools(op, attributes):
    x = sample(2, 3, 8, 9)
    x[0, 0, 2, 2] = np.nan
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1], "ceil_mode": 1}
    check_gpu_op(op, [x], window | attributes)


def attention(queries, keys, depth, value_depth, guarded=False, group=1):
    """Heads come second in Q and V, and K arrives transposed unless its depth is even."""
    feeds = {
        "q": sample(2, queries, 2 * group, depth),
        "k": sample(2, 2, depth, keys) if depth % 2 else sample(2, 2, keys, depth),
        "v": sample(2, 2, keys, value_depth),
        "mask": np.where(sample(2, 1, queries, keys) > 1, -np.inf, sample(keys)).astype("f"),
    }
    feeds["mask"][0, 0, 0] = -np.inf
    feeds["mask"][1, 0, 0, : keys - 1] = -np.inf
    weights = {"scale": np.float32(0.3), "zero": np.float32(0), "two": ints(2)}
    nodes = []
    for name in "kv":
        shape = feeds[name].shape
        weights[f"{name}_wide"] = ints(2, 2, group, *shape[2:])
        weights[f"{name}_heads"] = ints(2, 2 * group, *shape[2:])
        repeating = [
            node("Unsqueeze", [name, "two"], [f"{name}1"]),
            node("Expand", [f"{name}1", f"{name}_wide"], [f"{name}2"]),
            node("Reshape", [f"{name}2", f"{name}_heads"], [f"{name}3"]),
        ]
        nodes += repeating if group > 1 else [node("Identity", [name], [f"{name}3"])]
    nodes += [
        node("Transpose", ["q"], ["qt"], perm=[0, 2, 1, 3]),
        node("Transpose", ["k3"], ["kt"], perm=[0, 1, 2, 3] if depth % 2 else [0, 1, 3, 2]),
        node("MatMul", ["qt", "kt"], ["s"]),
        node("Mul", ["s", "scale"], ["t"]),
        node("Add", ["t", "mask"], ["u"]),
        node("Softmax", ["u"], ["p"]),
        node("IsNaN", ["p"], ["bad"]),
        node("Where", ["bad", "zero", "p"], ["good"]),
        node("MatMul", ["good" if guarded else "p", "v3"], ["o"]),
        node("Transpose", ["o"], ["y"], perm=[0, 2, 1, 3]),
    ]
    return make_model(nodes, feeds, ["y"], weights, static=True), feeds


@pytest.mark.parametrize(
    ("sizes", "op"),
    [
        ((19, 131, 8, 8, True), "Attention"),
        ((5, 64, 7, 70), "Attention"),
        ((1, 70, 4, 4, False, 3), "GroupedAttention"),
    ],
)
def test_attention(sizes, op):
    assert ops_on(check_gpu(*attention(*sizes)), "vulkan") == [op]


@pytest.mark.parametrize("fill", [-np.inf, -1e4])
@pytest.mark.parametrize("guarded", [False, True])
def test_attention_whose_mask_selects(fill, guarded):
    g = Builder()
    q, k, v = sample(2, 20, 8), sample(2, 8, 70), sample(2, 70, 5)
    k[0, :, 69], v[1, 68, 2] = np.nan, np.inf
    hidden = g.input(np.triu(np.ones((20, 70), bool)))
    weights = g.Softmax(g.Where(hidden, fill, g.MatMul(g.input(q), g.input(k))))
    y = g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights) if guarded else weights, g.input(v))
    model = make_model(g.nodes, g.feeds, [y], g.weights)
    assert "Attention" in ops_on(check_gpu(model, g.feeds), "vulkan")


def test_the_average_of_only_padding_is_the_cpus():
    window = {"kernel_shape": [2, 2], "dilations": [1, 3], "pads": [0, 1, 0, 1]}
    check_gpu_op("AveragePool", [sample(1, 2, 3, 2)], window)
