import ml_dtypes
import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails
from opcheck import check_model, ints, make_model, node, run_ort, sample

OP = "GatherBlockQuantized"
INDICES = ints([2, -1], [0, 2])


def levels(*shape, dtype=np.uint8):
    info = ml_dtypes.iinfo(dtype)
    return np.random.default_rng(shape).integers(info.min, info.max + 1, shape).astype(dtype)


def check_table(data, indices, scales, zeros=None, **attributes):
    """ORT takes 4-bit tensors only as weights."""
    weights = {"data": data, "scales": scales} | ({} if zeros is None else {"zeros": zeros})
    names = ["data", "indices", *list(weights)[1:]]
    nodes = [node(OP, names, ["y"], domain="com.microsoft", block_size=16, **attributes)]
    feeds = {"indices": indices}
    model = make_model(nodes, feeds, ["y"], weights, {"": 21, "com.microsoft": 1})
    check_model(model, feeds, run_ort, rtol=1e-3 if scales.dtype == np.float16 else 1e-6)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_bytes(bits, dtype):
    data, scales = levels(5, 48 * bits // 8), sample(5, 3, dtype=dtype)
    for zeros in (None, levels(5, -(-3 * bits // 8))):
        check_table(data, INDICES.astype(np.int32), scales, zeros, bits=bits)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize("gather_axis", [0, 1, -1])
@pytest.mark.parametrize(("axis", "blocks"), [(1, (3, 2, 19)), (2, (3, 17, 2))])
def test_nibbles_along_any_axes(dtype, gather_axis, axis, blocks):
    data, axes = levels(3, 17, 19, dtype=dtype), {"gather_axis": gather_axis, "quantize_axis": axis}
    for zeros in (None, levels(*blocks, dtype=dtype)):
        check_table(data, INDICES, sample(*blocks), zeros, **axes)


def test_an_index_out_of_range_gives_zeros():
    check_table(levels(5, 16), ints(5, 1, -6), sample(5, 2))


def test_small_floats_with_one_scale():
    data = sample(5, 300, dtype=ml_dtypes.float8_e4m3fn)
    expected = data.astype(np.float32)[INDICES] * 3
    check_contrib(OP, [data, INDICES, np.full((1, 1), 3, np.float32)], expected, block_size=0)


def test_refusals():
    data = levels(5, 16)
    check_contrib_fails(OP, [data, INDICES, sample(5, 1)], "scales and of blocks", block_size=16)
    check_contrib_fails(OP, [data, INDICES, sample(4, 2)], "scales", block_size=16)
    check_contrib_fails(OP, [data, INDICES, sample(5, 1), levels(5, 2)], "zero_points must have")
    check_contrib_fails(OP, [data, INDICES, sample(5, 1)], "2, 4 or 8", bits=3)
