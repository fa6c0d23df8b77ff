"""One node that would run for long, on tensors of a few megabytes, stops at the timeout."""

import numpy as np
import pytest
from modeltext import parse
from opcheck import LEVELS, assert_same, ints, load, make_model, node, node_model, run_op

import sard

LONG = 2**20


def ones(*shape):
    return np.ones(shape, np.float32)


def texts(text, count):
    return np.array([text] * count, object)


def random_text(length):
    """A text with a period would soon have RE2 follow cached states, at the speed of memory."""
    return "".join(np.random.default_rng(0).choice(["a", "b"], length))


def apart_boxes(count):
    return np.float32(np.arange(count)[None, :, None] * 2 + [0, 0, 1, 1])


def nan_behind_a_long_mask():
    """Each query's result is NaN, so it is done again, over all the keys that are hidden."""
    keys = LONG // 4
    mask = np.where(np.arange(keys) == keys - 1, 0, -1e9).astype(np.float32)[None]
    return [ones(1, 1, 2**14, 1), ones(1, 1, keys, 1), np.nan * ones(1, 1, keys, 1), mask]


WINDOW = {"kernel_shape": [LONG // 2]}
REGION = np.float32([[0, 0, 1, 1]])
# Left alone, each takes a second or more, fifty times the timeout.
# operator: a function that makes its inputs, its attributes, and its number of outputs
CASES = {
    "MaxPool": (lambda: [ones(1, 1, LONG)], WINDOW, 1),
    "MaxPool with indices": (lambda: [ones(1, 1, LONG)], WINDOW, 2),
    "AveragePool": (lambda: [ones(1, 1, LONG)], {**WINDOW, "strides": [3]}, 1),
    "LpPool": (lambda: [ones(1, 1, LONG)], WINDOW, 1),
    "Conv": (lambda: [ones(1, 2, LONG), ones(1, 2, LONG // 32)], {}, 1),
    "Conv depthwise": (lambda: [ones(1, 2, 1, LONG), ones(2, 1, 1, LONG // 2)], {"group": 2}, 1),
    "Conv of doubles": (lambda: [np.ones((1, 1, n)) for n in (LONG, LONG // 2)], {}, 1),
    "ConvInteger": (lambda: [np.ones((1, 1, n), np.uint8) for n in (LONG, LONG // 2)], {}, 1),
    "ConvInteger depthwise": (
        lambda: [np.ones((1, 2, 1, LONG), np.uint8), np.ones((2, 1, 1, LONG // 2), np.uint8)],
        {"group": 2},
        1,
    ),
    "com.microsoft.QLinearAveragePool": (
        lambda: [np.ones((1, 1, LONG), np.uint8), *[np.float32(1), np.uint8(0)] * 2],
        WINDOW,
        1,
    ),
    "LRN": (lambda: [ones(1, LONG, 1, 1)], {"size": LONG}, 1),
    "Det": (lambda: [np.eye(2000, dtype=np.float32)], {}, 1),
    "NonMaxSuppression": (lambda: [apart_boxes(LONG), ones(1, 1, LONG), ints(LONG)], {}, 1),
    "RoiAlign": (
        lambda: [ones(1, 1, 2, 2), REGION, ints(0)],
        {"mode": "max", "sampling_ratio": 65536, "output_width": 4},
        1,
    ),
    "RoiAlign of nothing": (
        lambda: [ones(1, 1, 2**16, 1), np.float32([[9, 0, 10, 2**16]]), ints(0)],
        {"output_width": LONG},
        1,
    ),
    "MaxRoiPool": (
        lambda: [ones(1, 1, 1, LONG), np.float32([[0, 0, 0, LONG, 0]])],
        {"pooled_shape": [LONG, 1]},
        1,
    ),
    "GridSample": (
        lambda: [ones(1, 1, *[4] * 10), np.zeros((1, LONG // 16, *[1] * 9, 10), np.float32)],
        {"mode": "cubic"},
        1,
    ),
    "RNN": (lambda: [ones(8000, 1, 1), ones(1, 2000, 1), ones(1, 2000, 2000)], {}, 1),
    "TfIdfVectorizer": (
        lambda: [np.ones(LONG, np.int64)],
        {
            "mode": "TF",
            "min_gram_length": 2,
            "max_gram_length": 2,
            "max_skip_count": LONG,
            "ngram_counts": [0, 0],
            "ngram_indexes": [0],
            "pool_int64s": [1, 1],
        },
        1,
    ),
    "Attention": (lambda: [ones(1, 1, LONG // 4, 1)] * 3, {}, 1),
    "Attention with masked rows": (nan_behind_a_long_mask, {}, 1),
    "com.microsoft.MultiHeadAttention": (lambda: [ones(1, LONG // 4, 1)] * 3, {"num_heads": 1}, 1),
    "com.microsoft.NhwcMaxPool": (lambda: [np.ones((1, LONG, 1), np.uint8)], WINDOW, 1),
    "Einsum": (lambda: [ones(2)] * 5000, {"equation": ",".join("a" * 5000)}, 1),
    "RegexFullMatch": (lambda: [texts(random_text(4000), 2000)], {"pattern": "(.*a.{500})*c"}, 1),
    "com.microsoft.Tokenizer": (
        lambda: [texts("a" * 200_000, 1)],
        {"mark": 0, "mincharnum": 1, "pad_value": "", "tokenexp": "a*b|a"},
        1,
    ),
}


@pytest.mark.parametrize("level", [LEVELS[0], LEVELS[-1]])
@pytest.mark.parametrize("name", CASES)
def test_a_timeout_ends_it(name, level):
    inputs, attributes, outputs = CASES[name]
    domain, _, op = name.split()[0].rpartition(".")
    model, feeds = node_model(op, inputs(), attributes, outputs, 1 if domain else 23, domain, 1)
    session = load(model, level, threads=1)
    with pytest.raises(sard.Stopped, match="timeout"):
        session.run(None, feeds, sard.RunOptions(timeout=0.02))


def test_a_scan_of_many_empty_batch_entries():
    body = "b (float a) => (float c) { c = Neg(a) }"
    scan = f'y = Scan<num_scan_inputs = 1, body = {body}>("", x)'
    session = load(parse(f"g (float[N, 0] x) => (float[N, 0] y) {{ {scan} }}", 8))
    with pytest.raises(sard.Stopped, match="timeout"):
        session.run(None, {"x": ones(2**40, 0)}, sard.RunOptions(timeout=0.02))


def test_many_inputs_without_features_are_not_walked_row_by_row():
    feeds = {"none": ones(4 * LONG, 0), "one": ones(4 * LONG, 1)}
    join = node("FeatureVectorizer", ["none"] * 50_000 + ["one"], ["x"], domain="ai.onnx.ml")
    nodes = [join, node("Neg", ["x"], ["y"])]
    session = load(make_model(nodes, feeds, ["y"], opset={"": 21, "ai.onnx.ml": 1}), LEVELS[0])
    assert_same(session.run(None, feeds, sard.RunOptions(timeout=30)), [-feeds["one"]])


def test_a_long_delimiter_that_nearly_matches_everywhere():
    text = texts("a" * 8 * LONG, 1)
    parts, counts = run_op("StringSplit", [text], {"delimiter": "a" * 4 * LONG + "b"}, outputs=2)
    assert parts[0, 0] == text[0]
    assert counts == [1]
