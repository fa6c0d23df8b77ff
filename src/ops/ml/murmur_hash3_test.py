import numpy as np
import pytest
from mlcheck import (
    FEATURE_TYPES,
    check_microsoft,
    strings,
)
from opcheck import (
    run_ort,
    sample,
)


def test_published_values():
    texts = strings(["", "Hello, world!", "The quick brown fox jumps over the lazy dog"])
    expected = np.array([0, 0xC0363E43, 0x2E4FF723], np.uint32)
    check_microsoft("MurmurHash3", [texts], expected)
    check_microsoft("MurmurHash3", [texts], expected.view(np.int32), {"positive": 0})


@pytest.mark.parametrize("dtype", [*FEATURE_TYPES, np.uint32, np.uint64])
def test_numbers_hash_their_bytes(dtype):
    check_microsoft("MurmurHash3", [sample(2, 3, dtype=dtype)], run_ort, {"seed": 42})


def test_every_tail_length():
    texts = strings(["é" + "x" * length for length in range(8)])
    check_microsoft("MurmurHash3", [texts], run_ort, {"seed": 7})
