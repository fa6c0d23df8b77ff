import json
from pathlib import Path

import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import LEVELS, assert_same, ints, load, make_model, sample

import sard

LENGTH, WIDTH = 37, 24
LOWEST = np.finfo(np.float32).min


def encoder(x, mask, static=False, read=lambda g, x: g.Gather(x, np.int64(0), axis=1)):
    g = Builder(static=static)
    x, mask = g.input(x), g.input(mask)
    x = g.Reshape(x, ints(0, 0, WIDTH))

    def dense(x):
        return g.Add(g.MatMul(x, sample(WIDTH, WIDTH, seed=len(g.nodes)) / 4), sample(WIDTH))

    def reshaped(x, like, *rest):
        return g.Reshape(x, g.Concat(g.Shape(like, end=2), ints(*rest), axis=0))

    for _ in range(2):
        perms = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
        q, k, v = (g.Transpose(reshaped(dense(x), x, 3, 8), perm=perm) for perm in perms)
        mixed = g.MatMul(g.Softmax(g.Add(g.Mul(g.MatMul(q, k), 0.3), mask)), v)
        x = g.Add(x, dense(reshaped(g.Transpose(mixed, perm=perms[0]), x, WIDTH)))
        x = g.LayerNormalization(x, sample(WIDTH))
        x = g.Add(x, dense(g.Relu(dense(x))))
    return g, read(g, x)


def padding(*lengths, hidden=LOWEST):
    return np.float32(np.where(np.arange(LENGTH) < ints(*lengths)[:, None, None, None], 0, hidden))


def tokens_computed(g, output, folder):
    """Checks the result, and gives the rows of the first product."""
    model = make_model(g.nodes, g.feeds, [output], g.weights, g.opset, g.static)
    options = sard.SessionOptions(enable_profiling=True, profile_file_prefix=f"{folder}/p")
    session = sard.InferenceSession(model.SerializeToString(), options)
    assert_same(session.run(None, g.feeds), load(model, LEVELS[0]).run(None, g.feeds), 1e-4, 1e-4)
    events = [event["args"] for event in json.loads(Path(session.end_profiling()).read_text())]
    first = next(event for event in events if event["op_name"] == "sard.MergedLinear")
    return first["operations"] / (3 * 2 * WIDTH * WIDTH)


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("hidden", [LOWEST, -np.inf])
def test_padding_is_not_computed(static, hidden, tmp_path):
    graph = encoder(sample(3, LENGTH, WIDTH), padding(5, LENGTH, 18, hidden=hidden), static)
    assert tokens_computed(*graph, tmp_path) == 5 + LENGTH + 18


def test_a_mask_may_have_holes_biases_and_rows(tmp_path):
    mask = padding(30, 9) + sample(2, 3, LENGTH, LENGTH)
    mask[..., 0] = mask[0, ..., 4] = mask[1, 0, :20, 7] = LOWEST
    assert tokens_computed(*encoder(sample(2, LENGTH, WIDTH), mask), tmp_path) == 29 + 9


def test_the_last_token_is_computed_if_it_is_read(tmp_path):
    def last(g, x):
        return g.Slice(x, ints(-1), ints(2**63 - 1), ints(1))

    graph = encoder(sample(2, LENGTH, WIDTH), padding(5, 8), read=last)
    assert tokens_computed(*graph, tmp_path) == 6 + 9


def test_a_sequence_that_is_wholly_masked_is_computed_whole(tmp_path):
    graph = encoder(sample(2, LENGTH, WIDTH), padding(0, 8))
    assert tokens_computed(*graph, tmp_path) == LENGTH + 8


@pytest.mark.parametrize("hidden", [-3, -10000, np.nan])
def test_keys_that_may_have_a_share_are_computed(hidden, tmp_path):
    graph = encoder(sample(2, LENGTH, WIDTH), padding(5, 8, hidden=hidden))
    assert tokens_computed(*graph, tmp_path) == 2 * LENGTH


@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e30])
def test_padding_that_is_not_tame_is_computed(odd, tmp_path):
    x = sample(2, LENGTH, WIDTH)
    x[1, 20, 3] = odd
    assert tokens_computed(*encoder(x, padding(5, 8)), tmp_path) == 2 * LENGTH


def test_a_mask_may_be_shared_by_the_batch(tmp_path):
    assert tokens_computed(*encoder(sample(2, LENGTH, WIDTH), padding(5)), tmp_path) == 10


@pytest.mark.parametrize(
    "read",
    [
        lambda g, x: x,
        lambda g, x: g.ReduceMean(x, ints(1)),
        lambda g, x: g.Gather(x, np.int64(20), axis=1),
    ],
)
def test_padding_that_an_output_reads_is_computed(read, tmp_path):
    graph = encoder(sample(2, LENGTH, WIDTH), padding(5, 8), read=read)
    assert tokens_computed(*graph, tmp_path) == 2 * LENGTH


def test_one_session_takes_any_lengths_in_turn():
    g, output = encoder(sample(2, LENGTH, WIDTH), padding(5, 8))
    model = make_model(g.nodes, g.feeds, [output], g.weights, g.opset)
    packed, plain = load(model), load(model, LEVELS[0])
    for lengths in [(5, 8), (8, 5), (LENGTH, LENGTH), (1, 1), (0, 0), (36, 2)]:
        feeds = g.feeds | {"in1": padding(*lengths)}
        assert_same(packed.run(None, feeds), plain.run(None, feeds), 1e-4, 1e-4)
