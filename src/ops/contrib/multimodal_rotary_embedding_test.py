import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves
from opcheck import sample

OP = "MRotaryEmbedding"
POSITIONS = sample(3, 2, 5, dtype=np.uint8).astype(np.int64)
TABLES = [sample(256, 8) / 2, sample(256, 8, seed=1) / 2]


@pytest.mark.parametrize("layout", [0, 1])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((2, 5, 48), {"num_heads": 3}),
        ((2, 3, 5, 16), {"interleaved": 1}),
        ((2, 5, 48), {"num_heads": 2, "rotary_embedding_dim": 16}),
        ((2, 3, 5, 16), {"scale": 0.5}),
    ],
    ids=str,
)
def test_layouts(layout, shape, attributes):
    inputs = [sample(*shape), POSITIONS, *TABLES]
    check_contrib(OP, inputs, mrope_section=[4, 2, 2], mrope_layout=layout, **attributes)
    check_halves(OP, inputs, mrope_section=[3, 3, 2], mrope_layout=layout, **attributes)


def test_refusals():
    inputs = [sample(2, 3, 5, 16), POSITIONS, *TABLES]
    check_contrib_fails(OP, inputs, "three numbers", mrope_section=[4, 4])
    check_contrib_fails(OP, inputs, "add up", mrope_section=[4, 2, 1], rotary_embedding_dim=16)
