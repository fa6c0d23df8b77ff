import numpy as np
import pytest
from contribcheck import check_contrib
from opcheck import check_model, make_model, node, run_ort, sample

X, GAMMA, BETA, BIAS = sample(2, 3, 20), sample(20), sample(20, seed=1), sample(20, seed=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("skip", [sample(2, 3, 20, seed=1), sample(3, 20)], ids=["full", "shared"])
@pytest.mark.parametrize(
    ("op", "rest"),
    [
        ("SkipLayerNormalization", [GAMMA]),
        ("SkipLayerNormalization", [GAMMA, BETA, BIAS]),
        ("SkipSimplifiedLayerNormalization", [GAMMA]),
        ("SkipSimplifiedLayerNormalization", [GAMMA, BIAS]),
    ],
)
def test_result_and_sum(op, rest, skip, dtype):
    weights = {f"w{index}": array.astype(dtype) for index, array in enumerate(rest)}
    feeds = {"x": X.astype(dtype), "skip": skip.astype(dtype)}
    nodes = [node(op, [*feeds, *weights], ["y", "", "", "s"], domain="com.microsoft", epsilon=0.1)]
    model = make_model(nodes, feeds, ["y", "s"], weights, {"": 17, "com.microsoft": 1})
    tolerance = 1e-5 if dtype == np.float32 else 4e-3
    check_model(model, feeds, run_ort, tolerance, tolerance)


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_statistics(op):
    total = X + X[::-1]
    mean = total.mean(-1, keepdims=True) * ("Simplified" not in op)
    factor = 1 / np.sqrt(np.square(total - mean).mean(-1, keepdims=True))
    check_contrib(op, [X, X[::-1], GAMMA], [(total - mean) * factor * GAMMA, mean, factor, total])


def normalized_groups(x):
    groups = x.reshape(2, -1, 4, 5)
    centered = groups - groups.mean((1, 3), keepdims=True)
    scaled = centered / np.sqrt(groups.var((1, 3), keepdims=True) + np.float32(1e-5))
    return scaled.reshape(x.shape) * GAMMA + BETA


def test_groups():
    x = sample(2, 3, 4, 20)
    y = normalized_groups(x)
    check_contrib("GroupNorm", [x, GAMMA, BETA], y / (1 + np.exp(-y)), activation=1, groups=4)
    planes, y = (np.moveaxis(a, -1, 1).copy() for a in (x, y))
    check_contrib("GroupNorm", [planes, GAMMA, BETA], y, activation=0, groups=4, channels_last=0)
    for skip in (sample(2, 20), sample(2, 1, 1, 20)):
        total = x + BIAS + skip.reshape(2, 1, 1, 20)
        expected = [normalized_groups(total), total]
        inputs = [x, GAMMA, BETA, skip, BIAS]
        check_contrib("SkipGroupNorm", inputs, expected, activation=0, groups=4)
