"""Every attention path keeps the fp32 contract on hostile data, on each instruction set.

An output is close to the exact one relative to its own terms, is NaN or infinite exactly where that
is, and has the same bits on any number of threads.
"""

import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from fusioncheck import Builder
from onnx import TensorProto, helper, numpy_helper
from opcheck import LEVELS, load, make_model, node, node_model

CASES = 60
BATCH, HEADS = 2, 2
LOWEST = np.finfo(np.float32).min
FILLS = [-np.inf, -np.inf, LOWEST, -3.3895e38, -1e9, -65504, -1e4]


@dataclass
class Problem:
    """Arrays are [batch, head, row, column], or broadcast to that."""

    q: np.ndarray
    k: np.ndarray
    v: np.ndarray
    terms: object = True  # the keys that count at all
    kept: object = True  # the scores that the bias does not replace
    bias: object = 0.0
    sinks: object = -np.inf
    cap: float = 0.0
    zeroes_nan: bool = False

    def exact(self):
        """The result in doubles, and how far float arithmetic may stray from it."""
        q, k, v = (x.repeat(HEADS // x.shape[1], 1).astype(float) for x in (self.q, self.k, self.v))
        scale = q.shape[3] ** -0.5
        scores = np.einsum("bhqd,bhkd->bhqk", q, k) * scale
        slack = 1e-6 * np.nan_to_num(abs(q) @ abs(k).swapaxes(2, 3) * scale, posinf=0)

        def masked(x):
            x = self.cap * np.tanh(x / self.cap) if self.cap else x
            # Adding a large bias rounds a score away, and models rely on that.
            x = np.where(self.kept, x, 0).astype(np.float32) + np.float32(self.bias)
            return np.where(self.terms, x.astype(float), -np.inf)

        def weights(x, others):
            peak = np.maximum(others.max(3, keepdims=True), self.sinks)
            total = np.exp(others - peak).sum(3, keepdims=True) + np.exp(self.sinks - peak)
            return np.minimum(np.exp(x - peak) / total, 1)

        low, middle, high = masked(scores - slack), masked(scores), masked(scores + slack)
        shares = weights(middle, middle)
        shares[shares < 2e-38] = 0
        if self.zeroes_nan:
            shares[np.isnan(shares)] = 0
        products = shares[..., None] * v[:, :, None]
        y = np.where(np.broadcast_to(self.terms, shares.shape)[..., None], products, 0).sum(3)
        spread = np.nan_to_num(weights(high, low) - weights(low, high)) + 2e-5 * shares + 1e-37
        spread = np.where(self.terms, np.nan_to_num(spread), 0)
        return y, spread @ np.nan_to_num(abs(v), posinf=0)


class Dice:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def problem(self, shared=True, same_depths=False):
        # One or two queries take the row kernel, and more than eight the block kernel.
        queries = self.pick(1, 2, 9, 19, 53)
        keys = queries + self.pick(0, 0, 5, 37, 140)
        depth, key_heads = self.pick(4, 8, 19), self.pick(1, HEADS) if shared else HEADS
        value_depth = depth if same_depths else self.pick(3, 16)
        return Problem(
            self.tensor(HEADS, queries, depth, [300, -9999]),
            self.tensor(key_heads, keys, depth, [300, -9999, 3e4, 1e30]),
            self.tensor(key_heads, keys, value_depth, [1e6, -9999, 1e30, 3e38]),
        )

    def tensor(self, heads, rows, columns, outliers):
        x = self.random.normal(size=(BATCH, heads, rows, columns)).astype(np.float32)
        x = self.pick(x, x, x, np.round(2 * x), x * (x > 0.5), 0 * x)
        for _ in range(self.pick(0, 1, 3)):
            # The last rows are those that masks usually hide.
            row = self.pick(self.random.integers(rows), rows - 1, slice(-3, None))
            place = self.pick(0, 1), self.random.integers(heads), row, self.pick(0, -1, slice(None))
            x[place] = self.pick(*outliers, np.nan, np.nan, np.inf, -np.inf)
        return x

    def pattern(self, problem):
        """Causal, banded, padded at either end, full of holes, or with rows that see nothing."""
        keys, queries = problem.k.shape[2], problem.q.shape[2]
        key, own = np.arange(keys), np.arange(keys - queries, keys)[:, None]
        ends = self.random.integers(0, keys + 1, (BATCH, 1, 1, 1))
        causal, holes = key <= own, self.random.random((BATCH, HEADS, queries, keys)) < 0.7
        options = [causal, causal & (key > own - 7), key < ends, causal & (key >= ends), holes]
        seen = self.pick(*options, (key < ends) & (own < ends))
        return seen.reshape((1,) * (4 - seen.ndim) + seen.shape)

    def bias(self, problem, rows=1):
        seen = self.pattern(problem)
        shape = (*seen.shape[:2], max(seen.shape[2], rows), seen.shape[3])
        shown = self.pick(0, 0, 1) * self.random.normal(size=shape)
        return np.where(seen, shown, self.pick(*FILLS)).astype(np.float32)


def merged(x):
    return x.swapaxes(1, 2).reshape(BATCH, x.shape[2], -1)


def window(problem, first, lengths, before, causal):
    """`first` is the first query's position, and `before` is negative for no bound."""
    key = np.arange(problem.k.shape[2])
    own = np.reshape(first, (-1, 1, 1, 1)) + np.arange(problem.q.shape[2])[:, None]
    seen = (key < np.reshape(lengths, (-1, 1, 1, 1))) & ((key <= own) | (not causal))
    return seen & ((key >= own - before) | (before < 0))


def spelled_out(dice):
    p, g = dice.problem(), Builder()
    q, k, v = map(g.input, (p.q, p.k, p.v))
    if p.k.shape[1] == 1:
        k, v = (g.Expand(g.Unsqueeze(x, [2]), [1, 1, HEADS, 1, 1]) for x in (k, v))
        k, v = (g.Reshape(x, [BATCH, HEADS, p.k.shape[2], -1]) for x in (k, v))
    scores = g.Div(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), p.q.shape[3] ** 0.5)
    form = dice.pick("adds", "adds", "keeps", "hides", "none")
    if form == "adds":
        p.bias = dice.bias(p)
        scores = g.Add(scores, g.input(p.bias))
    elif form != "none":
        p.kept, fill = dice.pattern(p), np.float32(dice.pick(*FILLS))
        p.bias = np.where(p.kept, 0, fill)
        choices = (scores, fill) if form == "keeps" else (fill, scores)
        scores = g.Where(g.input(p.kept ^ (form == "hides")), *choices)
    weights = g.Softmax(scores)
    p.zeroes_nan = dice.pick(False, True)
    y = g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights) if p.zeroes_nan else weights, v)
    return p, make_model(g.nodes, g.feeds, [y], g.weights, g.opset, static=True), g.feeds


def attention(dice):
    p = dice.problem()
    queries, keys = p.q.shape[2], p.k.shape[2]
    causal, before, p.cap = dice.pick(0, 1), dice.pick(-1, -1, 6), dice.pick(0.0, 0.0, 5.0)
    mask = dice.pick(None, dice.pattern(p), dice.bias(p), dice.bias(p))
    if dice.pick(False, True):
        lengths = dice.random.integers(0, keys + 1, BATCH)
        inputs = [p.q, p.k, p.v, mask, None, None, lengths]
    else:
        lengths, past = np.array(keys), keys - queries
        inputs = [p.q, p.k[:, :, past:], p.v[:, :, past:], mask, p.k[:, :, :past], p.v[:, :, :past]]
    if mask is not None:
        p.bias = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
    p.terms = window(p, lengths - queries, lengths, before, causal) & (p.bias != -np.inf)
    attributes = {"is_causal": causal, "left_window_size": before, "softcap": p.cap}
    return p, *node_model("Attention", inputs, attributes, dice.pick(1, 3, 4), 25, "")


def flex_attention(dice):
    p, attributes = dice.problem(), {}
    if dice.pick(False, True):
        seen = dice.pattern(p)
        # A score that leaves score_mod as minus infinity hides its key, whatever made it so.
        with np.errstate(invalid="ignore"):
            p.terms = seen & (p.q.astype(float) @ p.k.swapaxes(2, 3) != -np.inf)
        ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy"]
        constants = {"seen": seen, "hidden": np.array(-np.inf, np.float32)}
        weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
        hiding = [node("Where", ["seen", "x", "hidden"], ["y"])]
        attributes["score_mod"] = helper.make_graph(hiding, "score_mod", *ends, weights)
    return p, *node_model("FlexAttention", [p.q, p.k, p.v], attributes, 1, 1, "ai.onnx.preview")


def multi_head_attention(dice):
    p = dice.problem(shared=False)
    queries, keys = p.q.shape[2], p.k.shape[2]
    past, causal, padding, bias = keys - queries, dice.pick(0, 1), None, None
    if dice.pick(False, True):
        p.bias = bias = dice.bias(p, queries)
    else:
        padding = dice.random.integers(0, keys + 1, BATCH).astype(np.int32)
        p.bias = np.where(window(p, 0, padding, -1, False), 0, -1e4)
    p.terms = window(p, past, keys, -1, causal) & (p.bias != -np.inf)
    inputs = [*map(merged, (p.q, p.k[:, :, past:], p.v[:, :, past:])), None, padding, bias]
    inputs += [p.k[:, :, :past], p.v[:, :, :past]]
    attributes = {"num_heads": HEADS, "unidirectional": causal}
    outputs = dice.pick(1, 3, 4)
    return p, *node_model("MultiHeadAttention", inputs, attributes, outputs, 1, "com.microsoft")


def group_query_attention(dice):
    p = dice.problem(same_depths=True)
    queries, keys = p.q.shape[2], p.k.shape[2]
    # A prompt is followed by padding, and later tokens by what is left in the buffer.
    lengths = dice.random.integers(1 if keys == queries else queries, keys + 1, BATCH)
    first = np.maximum(lengths - queries, 0)
    fresh = [
        np.stack([x[b, :, at : at + queries] for b, at in enumerate(first)]) for x in (p.k, p.v)
    ]
    size, p.cap = dice.pick(-1, 4), dice.pick(0.0, 0.0, 5.0)
    bias = dice.pick(None, dice.bias(p, queries))
    sinks = dice.pick(None, np.float32([0.5, 3]))
    p.bias = 0.0 if bias is None else bias
    p.sinks = -np.inf if sinks is None else sinks.reshape(-1, 1, 1)
    p.terms = window(p, first, lengths, size - 1, True) & (p.bias != -np.inf)
    inputs = [*map(merged, (p.q, *fresh)), p.k, p.v, np.int32(lengths - 1), np.int32(keys)]
    inputs += [None, None, None, bias, sinks]
    attributes = {"num_heads": HEADS, "kv_num_heads": p.k.shape[1], "local_window_size": size}
    attributes["softcap"] = p.cap
    outputs = dice.pick(1, 3, 4)
    return p, *node_model("GroupQueryAttention", inputs, attributes, outputs, 1, "com.microsoft")


def check(operator, seed):
    problem, model, feeds = operator(Dice(seed))
    y, threaded = (load(model, LEVELS[-1], threads).run(None, feeds)[0] for threads in (1, 3))
    case = f"{operator.__name__}, seed {seed}"
    np.testing.assert_array_equal(y, threaded, case)
    with np.errstate(all="ignore"):
        exact, allowed = (merged(x) if y.ndim == 3 else x for x in problem.exact())
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(y[~finite], exact[~finite], case)
    assert (abs(y[finite] - exact[finite]) <= allowed[finite]).all(), case


@pytest.mark.parametrize("isa", ["portable", "sse4", "avx2", "avx512", "neon"])
def test_every_operator(isa):
    environment = {**os.environ, "SARD_ISA": isa, "PYTHONPATH": os.pathsep.join(sys.path)}
    run = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True
    )
    if "this CPU runs only" in run.stderr:
        pytest.skip(f"this CPU cannot run {isa}")
    assert run.returncode == 0, run.stderr


if __name__ == "__main__":
    operators = spelled_out, attention, flex_attention, multi_head_attention, group_query_attention
    for seed in range(CASES):
        for operator in operators:
            check(operator, seed)
