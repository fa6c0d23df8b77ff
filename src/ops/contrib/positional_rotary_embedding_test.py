import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves
from opcheck import ints, sample

OP = "RotaryEmbedding"
TABLES = [sample(9, 4), sample(9, 4, seed=1)]


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [ints(5), ints([8, 0, 1], [2, 2, 7])], ids=["start", "each"])
def test_layouts(interleaved, positions):
    for x in (sample(2, 3, 24), sample(2, 5, 3, 8)):
        check_contrib(OP, [x, positions, *TABLES], interleaved=interleaved)
    part = {"num_heads": 2, "rotary_embedding_dim": 8, "interleaved": interleaved}
    check_contrib(OP, [sample(2, 3, 24), positions, *TABLES], **part)
    check_halves(OP, [sample(2, 2, 3, 12), positions, *TABLES], **part)


def test_scale_has_no_effect():
    check_contrib(OP, [sample(2, 3, 24), ints(5), *TABLES], scale=0.5)


def test_refusals():
    check_contrib_fails(OP, [sample(2, 3, 24), ints(7), *TABLES], "position 9 is out of range")
    check_contrib_fails(OP, [sample(2, 3, 20), ints(0), *TABLES], "heads of 8")
    check_contrib_fails(OP, [sample(2, 1, 3, 6), ints(0), *TABLES], "too many")
    check_contrib_fails(OP, [sample(2, 3, 24), ints(0, 1, 2), *TABLES], "position_ids")
