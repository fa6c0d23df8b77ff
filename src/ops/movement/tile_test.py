import numpy as np
from opcheck import check_op, check_op_fails, ints
from tensors import numbered, random_cases


def test_matches_numpy():
    for generator, x in random_cases(36, lowest_rank=0):
        repeats = generator.choice([0, 1, 1, 1, 2, 2, 3, 3], x.ndim)
        check_op("Tile", [x, repeats], np.asarray(np.tile(x, repeats), x.dtype))


def test_opset_1_repeats_along_one_axis():
    x = numbered(2, 3)
    check_op("Tile", [x, np.float32(2), np.float32(1)], np.tile(x, (1, 2)), opset=1)


def test_the_highest_rank():
    x = numbered(*[2, 1] * 8, dtype=np.uint8)
    check_op("Tile", [x, ints(*[1, 2] * 8)], np.tile(x, [1, 2] * 8))


def test_wrong_repeats():
    check_op_fails("Tile", [numbered(2, 3), ints(2)], "rank 2")
    check_op_fails("Tile", [numbered(2), ints(-1)], "negative")
    check_op_fails("Tile", [numbered(2), ints(2**62)], "overflows")
