import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints
from tensors import INT64_MAX

NGRAMS = [(1,), (2,), (1, 2), (2, 2), (3, 1), (1, 2, 3), (2, 2, 2)]
ATTRIBUTES = {
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 0,
    "ngram_counts": [0, 2, 8],
    "ngram_indexes": [6, 5, 4, 3, 2, 1, 0],
}
POOL = [token for ngram in NGRAMS for token in ngram]


def occurrences(row, ngram, skips):
    steps = range(1, skips + 2) if len(ngram) > 1 else [1]
    return sum(
        tuple(row[at::step][: len(ngram)]) == ngram for step in steps for at in range(len(row))
    )


@pytest.mark.parametrize("skips", [0, 2])
@pytest.mark.parametrize(("shortest", "longest"), [(1, 3), (2, 2)])
def test_counts(skips, shortest, longest):
    x = np.random.default_rng(0).integers(0, 4, (3, 40))
    counts = [
        [occurrences(row, n, skips) * (shortest <= len(n) <= longest) for n in NGRAMS[::-1]]
        for row in x
    ]
    attributes = ATTRIBUTES | {
        "min_gram_length": shortest,
        "max_gram_length": longest,
        "max_skip_count": skips,
    }
    check_op("TfIdfVectorizer", [x], np.float32(counts), attributes | {"pool_int64s": POOL})
    words = np.array(["other", "a", "seven b", "a rather long word"], object)
    attributes["pool_strings"] = words[POOL].tolist()
    check_op("TfIdfVectorizer", [words[x]], np.float32(counts), attributes)


@pytest.mark.parametrize(("mode", "expected"), [("TF", [2, 0]), ("IDF", [3, 0]), ("TFIDF", [6, 0])])
def test_weights(mode, expected):
    attributes = ATTRIBUTES | {
        "mode": mode,
        "ngram_counts": [0],
        "ngram_indexes": [0, 1],
        "pool_int64s": [7, 8],
        "weights": [3.0, 5.0],
    }
    check_op("TfIdfVectorizer", [np.int32([7, 9, 7])], np.float32(expected), attributes)


def test_empty_rows_count_nothing():
    attributes = ATTRIBUTES | {"pool_int64s": POOL, "max_skip_count": INT64_MAX}
    check_op("TfIdfVectorizer", [np.zeros((2, 0), np.int64)], np.zeros((2, 7), "f"), attributes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ngram_counts": [0, 99]}, "ascending positions"),
        ({"ngram_counts": [0, 1]}, "whole 2-grams"),
        ({"ngram_indexes": [0]}, "more n-grams"),
        ({"ngram_indexes": [-1] * 7}, "negative"),
        ({"weights": [1.0]}, "weights has 1"),
        ({"min_gram_length": 0}, "between 1 and"),
    ],
)
def test_inconsistent_attributes(change, message):
    check_op_fails(
        "TfIdfVectorizer", [ints(1)], message, ATTRIBUTES | {"pool_int64s": POOL} | change
    )
