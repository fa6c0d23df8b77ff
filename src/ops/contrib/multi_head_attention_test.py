import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves, int32, ort_results
from opcheck import sample

OP = "MultiHeadAttention"
Q, K, V, BIAS = sample(2, 3, 12), sample(2, 5, 12), sample(2, 5, 18), sample(42)
PAST = [sample(2, 3, 6, 4), sample(2, 3, 6, 4, seed=1)]


@pytest.mark.parametrize("mask", [None, int32(5, 2), int32([1, 0, 1, 1, 0], [0, 1, 1, 1, 1])])
@pytest.mark.parametrize("added", [None, sample(2, 1, 3, 5), sample(1, 3, 3, 5)])
def test_cross_attention(mask, added):
    check_contrib(OP, [Q, K, V, BIAS, mask, added], num_heads=3)
    check_contrib(OP, [Q, K, V, None, mask, added], num_heads=3, scale=0.2)


def test_keys_that_come_as_heads_take_no_bias():
    check_contrib(OP, [Q, *PAST, BIAS[:36]], num_heads=3)


@pytest.mark.parametrize("length", [1, 30])
def test_causal_with_a_past(length):
    tokens = [sample(2, length, 12, seed=seed) for seed in range(3)]
    inputs = [*tokens, BIAS[:36], None, None, *PAST]
    check_contrib(OP, inputs, outputs=3, num_heads=3, unidirectional=1)
    check_halves(OP, inputs, outputs=3, num_heads=3, unidirectional=1)
    check_contrib(OP, tokens, outputs=3, num_heads=3, unidirectional=1)


@pytest.mark.parametrize("length", [1, 3])
def test_a_past_that_is_a_buffer(length):
    tokens = [sample(2, length, 12, seed=seed) for seed in range(3)]
    others = [BIAS[:36], None, sample(2, 1, length, 2 + length)]
    y, *grown = ort_results(
        OP, [*tokens, *others, *(past[:, :, :2] for past in PAST)], 3, num_heads=3, unidirectional=1
    )
    filled = [np.pad(cache, ((0, 0), (0, 0), (0, 4 - length), (0, 0))) for cache in grown]
    check_contrib(
        OP, [*tokens, *others, *PAST, int32(2)], [y, *filled], num_heads=3, unidirectional=1
    )


def test_scores():
    tokens = [sample(2, 3, 12, seed=seed) for seed in range(3)]
    check_contrib(OP, [*tokens, None, None, sample(2, 3, 3, 9), *PAST], outputs=4, num_heads=3)


def test_packed_inputs():
    def packed(*parts):
        return np.stack([part.reshape(2, 5, 3, 4) for part in parts], 3)

    query, value = sample(2, 5, 12, seed=1), sample(2, 5, 12, seed=2)
    for bias in (None, BIAS[:36]):
        expected = ort_results(OP, [query, K, value, bias], num_heads=3)
        check_contrib(OP, [packed(query, K, value), None, None, bias], expected, num_heads=3)
        check_contrib(OP, [query, packed(K, value), None, bias], expected, num_heads=3)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([Q, K, V[:, :4]], "lengths of K and V"),
        ([Q, K, V, BIAS[1:]], "length of bias"),
        ([Q, K, V, None, int32([1, 1], [1, 1])], "does not fit"),
        ([Q, K, V, None, None, sample(1, 1, 3, 4)], "4 columns for 5 keys"),
        ([Q, K, V, None, None, None, *PAST], "past_value must have shape"),
        ([Q, K], "a packed key"),
        ([Q, K, K, None, None, None, *PAST, int32(2)], "room for 6 tokens, 5 of them new"),
    ],
)
def test_refusals(inputs, message):
    check_contrib_fails(OP, inputs, message, num_heads=3)
