import json

import numpy as np
import pytest
from decodermodels import (
    buffered_attention,
    decoder,
    empty_caches,
    feeds_for,
    growing_attention,
    multi_head_attention,
    spelled_attention,
    standard_attention,
)
from opcheck import LEVELS, assert_same, load, sample

import sard


@pytest.mark.parametrize("tokens", [1, 40])
@pytest.mark.parametrize(
    "attention",
    [
        buffered_attention,
        growing_attention,
        multi_head_attention,
        spelled_attention,
        standard_attention,
    ],
)
def test_no_whole_cache_is_cast(attention, tokens, tmp_path):
    model = decoder(attention, np.float16)
    caches = [
        sample(*zeros.shape, seed=at).astype(np.float16)
        for at, zeros in enumerate(empty_caches(77))
    ]
    feeds = feeds_for(range(tokens), caches)
    options = sard.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "p"))
    session = sard.InferenceSession(model.SerializeToString(), options)
    assert_same(session.run(None, feeds), load(model, LEVELS[0]).run(None, feeds), 1e-2, 1e-2)
    with open(session.end_profiling()) as profile:
        casts = [event for event in json.load(profile) if event["args"].get("op_name") == "Cast"]
    assert casts and not [
        cast for cast in casts if f"{77 + tokens}, 16]" in str(cast) or "77, 16]" in str(cast)
    ]
