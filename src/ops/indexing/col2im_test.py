import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints, sample
from tensors import numbered


def fold(columns, image, block, strides, dilations, pads):
    rank = len(image)
    padded = image + pads[:rank] + pads[rank:]
    counts = (padded - dilations * (block - 1) - 1) // strides + 1
    patches = columns.reshape(len(columns), -1, *block, *counts)
    canvas = np.zeros((*patches.shape[:2], *padded), columns.dtype)
    for place in np.ndindex(*block):
        starts = place * dilations
        region = map(slice, starts, starts + (counts - 1) * strides + 1, strides)
        canvas[(..., *region)] += patches[(slice(None), slice(None), *place)]
    return canvas[(..., *map(slice, pads[:rank], pads[:rank] + image))]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8, np.complex128])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_overlapping_blocks_add_up(dtype, rank):
    generator = np.random.default_rng(rank)
    image = generator.integers(5, 8, rank)
    block, strides, dilations = generator.integers(1, 3, (3, rank))
    pads = generator.integers(0, 3, 2 * rank)
    counts = (image + pads[:rank] + pads[rank:] - dilations * (block - 1) - 1) // strides + 1
    columns = sample(2, 3 * block.prod(), counts.prod(), dtype=np.int8).astype(dtype)
    attributes = {"strides": strides, "dilations": dilations, "pads": pads}
    expected = fold(columns, image, block, **attributes)
    check_op("Col2Im", [columns, image, block], expected, attributes)


def test_wrong_geometry():
    image, block = ints(3, 3), ints(2, 2)
    check_op_fails("Col2Im", [numbered(1, 4, 5), image, block], "number of blocks")
    check_op_fails("Col2Im", [numbered(1, 5, 4), image, block], "not a multiple")
    check_op_fails("Col2Im", [numbered(1, 4, 4), image, ints(4, 1)], "does not fit")
    check_op_fails("Col2Im", [numbered(1, 4, 4), image, ints(0, 2)], "positive")
    check_op_fails("Col2Im", [numbered(1, 4, 4), image, block], "strides", {"strides": [0, 1]})
