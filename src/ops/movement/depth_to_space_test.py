import pytest
from opcheck import check_op, check_op_fails
from tensors import each_common_type, numbered


def to_space(x, block, mode):
    batch, depth, height, width = x.shape
    channels = depth // block**2
    if mode == "DCR":
        blocks = x.reshape(batch, block, block, channels, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(batch, channels, block, block, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, channels, height * block, width * block)


@each_common_type
@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_both_directions(dtype, mode):
    for block in (1, 2, 3, 4):
        deep = numbered(2, 2 * block**2, 3, 37, dtype=dtype)
        wide = to_space(deep, block, mode)
        attributes = {"blocksize": block, "mode": mode}
        check_op("DepthToSpace", [deep], wide, attributes)
        check_op("SpaceToDepth", [wide], deep, attributes)


def test_opset_1_and_empty():
    check_op(
        "DepthToSpace", [numbered(0, 4, 1, 2)], numbered(0, 1, 2, 4), {"blocksize": 2}, opset=1
    )


def test_wrong_block_sizes():
    x = numbered(1, 6, 2, 3)
    check_op_fails("DepthToSpace", [x], "multiple of 4", {"blocksize": 2})
    check_op_fails("SpaceToDepth", [x], "multiple of 2", {"blocksize": 2})
    check_op_fails("DepthToSpace", [x], "positive", {"blocksize": 0})
    check_op_fails("DepthToSpace", [x], "overflows", {"blocksize": 2**32})
