import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves, int32, ort_results
from opcheck import assert_same, run_op, sample

OP = "GroupQueryAttention"
HEADS = {"num_heads": 4, "kv_num_heads": 2}
DEPTH = 32
NAMES = "query key value past_key past_value last total cos sin positions bias sinks".split()
NAMES += "key_scale value_scale query_norm key_norm query_lengths".split()
TABLES = {"cos": sample(300, 16) / 2, "sin": sample(300, 16, seed=1) / 2}
# New tokens, each sequence's length with them, and the length of the past tensors.
STEPS = {
    "prompt": (5, [5, 5], 0),
    "long prompt": (200, [200], 0),
    "token": (1, [8, 8], 7),
    "ragged token": (1, [8, 3], 7),
    "further prompt": (4, [11], 7),
    "token in a buffer": (1, [9, 4], 20),
}


def inputs_for(step, **changes):
    new, lengths, past = STEPS[step]
    batch = len(lengths)
    given = {
        "query": sample(batch, new, 4 * DEPTH),
        "key": sample(batch, new, 2 * DEPTH),
        "value": sample(batch, new, 2 * DEPTH, seed=1),
        "past_key": sample(batch, 2, past, DEPTH),
        "past_value": sample(batch, 2, past, DEPTH, seed=1),
        "last": int32(*lengths) - 1,
        "total": np.array(max(lengths), np.int32),
        **changes,
    }
    return [given.get(name) for name in NAMES[: max(map(NAMES.index, given)) + 1]]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "attributes",
    [
        {"scale": 0.1},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 3},
        {"softcap": 1.5, "local_window_size": 120},
        {"smooth_softmax": 1},
        {"smooth_softmax": 1, "local_window_size": 3},
        {"causal": 0},
    ],
    ids=str,
)
def test_steps(step, attributes):
    tables = TABLES if "do_rotary" in attributes else {}
    check_contrib(OP, inputs_for(step, **tables), outputs=3, **HEADS, **attributes)


@pytest.mark.parametrize("step", ["prompt", "ragged token", "further prompt"])
def test_optional_inputs(step):
    new, lengths, _ = STEPS[step]
    bias = sample(len(lengths), 1, new, max(lengths))
    positions = sample(len(lengths), new, dtype=np.uint8).astype(np.int64)
    half_tables = {name: table[:, :8].copy() for name, table in TABLES.items()}
    inputs = inputs_for(step, positions=positions, bias=bias, **half_tables)
    check_contrib(OP, inputs, outputs=3, do_rotary=1, local_window_size=6, **HEADS)
    check_contrib(OP, inputs_for(step, bias=bias, sinks=sample(4)), outputs=3, softcap=2.0, **HEADS)
    packed = inputs_for(step, query=np.concatenate(inputs[:3], -1), key=None, value=None, **TABLES)
    check_contrib(OP, packed, outputs=3, do_rotary=1, **HEADS)
    check_halves(OP, packed, outputs=3, do_rotary=1, **HEADS)


@pytest.mark.parametrize("stage", [1, 2])
def test_scores(stage):
    check_contrib(OP, inputs_for("token"), outputs=4, qk_output=stage, **HEADS)


def test_padding_whose_window_holds_no_key_gives_zeros():
    inputs = inputs_for("long prompt", last=int32(11))
    attributes = {"local_window_size": 8, **HEADS}
    [y] = run_op(OP, inputs, attributes, opset=1, domain="com.microsoft")
    assert y[:, :19].all() and not y[:, 19:].any()


@pytest.mark.parametrize("capacity", [4, 7])
def test_a_sliding_cache_gives_what_a_whole_one_does(capacity):
    attributes = {"do_rotary": 1, "local_window_size": 4, **HEADS}
    whole, sliding = ([np.zeros((1, 2, size, DEPTH), np.float32)] * 2 for size in (0, capacity))
    length = 0
    for new in (9, 1, 1, 1, 1, 1, 3, 1, 12, 1):
        length += new
        parts = [
            sample(1, new, heads * DEPTH, seed=length + at) for at, heads in enumerate((4, 2, 2))
        ]
        rest = [int32(length - 1), np.array(length, np.int32), *TABLES.values()]
        expected, *whole = ort_results(OP, [*parts, *whole, *rest], 3, **attributes)
        inputs, slides = [*parts, *sliding, *rest], {"sliding_window_cache": 1, **attributes}
        y, *sliding = run_op(OP, inputs, slides, outputs=3, opset=1, domain="com.microsoft")
        held = length + min(0, (capacity - length) // (capacity - 3) * (capacity - 3))
        theirs = ort_results(OP, inputs, 3, **slides)[1:]
        assert_same(
            [y, *(cache[:, :, :held] for cache in sliding)],
            [expected, *(cache[:, :, :held] for cache in theirs)],
            2e-5,
            2e-5,
        )


def test_without_caches():
    inputs = inputs_for("prompt", past_key=None, past_value=None)
    check_contrib(OP, inputs, ort_results(OP, inputs, 3, **HEADS)[0], **HEADS)


def test_normalized_heads():
    def normalized(x, weight):
        heads = x.reshape(-1, DEPTH)
        return (heads * weight / np.sqrt((heads**2).mean(1, keepdims=True) + 0.5)).reshape(x.shape)

    norms = {"query_norm": sample(DEPTH), "key_norm": sample(DEPTH, seed=1)}
    plain = inputs_for("token", **TABLES)
    plain[:2] = map(normalized, plain[:2], norms.values())
    expected = ort_results(OP, plain, 3, do_rotary=1, **HEADS)
    inputs = inputs_for("token", **TABLES, **norms)
    check_contrib(OP, inputs, expected, do_rotary=1, qk_norm_epsilon=0.5, **HEADS)


def test_padded_chunk_gives_what_the_tokens_alone_do():
    plain = inputs_for("further prompt", **TABLES)
    expected = ort_results(OP, plain, 3, do_rotary=1, **HEADS)
    padded = inputs_for("further prompt", query_lengths=int32(4), **TABLES)
    padded[:3] = [np.pad(part, ((0, 0), (0, 2), (0, 0)), "edge") for part in plain[:3]]
    attributes = {"do_rotary": 1, **HEADS}
    y, *caches = run_op(OP, padded, attributes, outputs=3, opset=1, domain="com.microsoft")
    assert_same([y[:, :4], *caches], expected)


@pytest.mark.parametrize(
    ("changes", "attributes", "message"),
    [
        ({"last": int32(7, 8)}, {}, "seqlens_k has 8"),
        ({"last": int32(7, -1)}, {}, "seqlens_k has -1"),
        ({"last": int32(7, 9), "total": int32(10)}, {}, "7 cached and 1 new"),
        ({"last": int32(7)}, {}, "size of seqlens_k"),
        ({"past_value": sample(2, 2, 6, DEPTH)}, {}, "past_value must have shape"),
        ({"bias": sample(1, 1, 1, 7)}, {}, "7 columns for 8 keys"),
        ({"query_lengths": int32(1, 2)}, {}, "query_seqlens has 2"),
        ({name: table[:7] for name, table in TABLES.items()}, {"do_rotary": 1}, "position 7"),
        ({}, {"do_rotary": 1}, "needs cos_cache"),
        ({}, {"k_quant_type": "PER_TENSOR"}, "cannot be quantized"),
        ({}, {"sliding_window_cache": 1, "local_window_size": 8}, "cannot hold a window"),
    ],
)
def test_refusals(changes, attributes, message):
    check_contrib_fails(OP, inputs_for("token", **changes), message, 3, **HEADS, **attributes)
