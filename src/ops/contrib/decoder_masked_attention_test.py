import numpy as np
from contribcheck import check_contrib, int32
from opcheck import sample

OP = "DecoderMaskedMultiHeadAttention"
TOKEN = [sample(4, 1, 96, seed=seed) for seed in range(3)]
CACHES = [sample(4, 3, 9, 32), sample(4, 3, 9, 32, seed=1)]


def test_self_attention_with_beams():
    caches = [cache * (np.arange(9) < 5)[:, None] for cache in CACHES]
    origins = (sample(2, 2, 9) > 0).astype(np.int32)
    inputs = [*TOKEN, None, None, *caches, int32(5), int32(2), origins, sample(288)]
    check_contrib(OP, inputs, outputs=3, num_heads=3, past_present_share_buffer=1)


def test_cross_attention():
    check_contrib(OP, [TOKEN[0], *CACHES], num_heads=3)
