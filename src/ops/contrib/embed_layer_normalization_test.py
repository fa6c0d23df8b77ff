from contribcheck import check_contrib, check_contrib_fails, check_halves, int32
from opcheck import sample

OP = "EmbedLayerNormalization"
IDS, SEGMENT_IDS = int32([1, 8, 3], [0, 2, 2]), int32([0, 0, 1], [0, 1, 1])
WORDS, POSITIONS, SEGMENTS = sample(9, 12), sample(5, 12), sample(2, 12)
AFFINE = [sample(12), sample(12, seed=1)]
MASK = int32([1, 1, 1], [1, 0, 0])


def test_with_segments_and_mask():
    inputs = [IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, *AFFINE, MASK]
    check_contrib(OP, inputs, outputs=3, epsilon=0.01)
    check_halves(OP, inputs, outputs=2)


def test_without_segments_or_mask():
    check_contrib(OP, [IDS, None, WORDS, POSITIONS, None, *AFFINE], outputs=2)


def test_given_positions():
    for positions in (int32([4, 0, 1]), int32([4, 0, 1], [2, 2, 3])):
        check_contrib(OP, [IDS, None, WORDS, POSITIONS, None, *AFFINE, MASK, positions], outputs=2)


def test_refusals():
    check_contrib_fails(OP, [IDS, None, WORDS, POSITIONS[:1], None, *AFFINE], "out of range")
    check_contrib_fails(OP, [IDS, SEGMENT_IDS, WORDS, POSITIONS, None, *AFFINE], "together")
