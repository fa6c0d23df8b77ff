import itertools

import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample


def deform(x, w, offset, bias, mask, *, stride, pad, dilation, groups, offset_groups):
    """Linear interpolation is a sum over all pixels with a tent along each axis."""
    rank, outputs = x.ndim - 2, offset.shape[2:]
    offset = offset.reshape(len(x), offset_groups, -1, rank, np.prod(outputs))
    places = np.indices(outputs).reshape(rank, -1) * stride - pad
    taps = np.array(list(itertools.product(*map(range, w.shape[2:])))) * dilation
    pixels = np.indices(x.shape[2:]).reshape(rank, 1, -1)
    tents = np.maximum(0, 1 - abs((offset + places + taps[..., None])[..., None] - pixels)).prod(3)
    tents *= mask.reshape(*tents.shape[:-1], 1)
    samples = np.einsum(
        "ngtpi,ngci->ngctp", tents, x.reshape(len(x), offset_groups, -1, pixels.shape[2])
    )
    y = w.reshape(groups, len(w) // groups, -1) @ samples.reshape(
        len(x), groups, -1, places.shape[1]
    )
    return (y.reshape(len(x), len(w), -1) + bias[:, None]).reshape(len(x), len(w), *outputs)


@pytest.mark.parametrize("dtype", types_of("DeformConv"))
@pytest.mark.parametrize(
    "sizes, kernel, stride, pad, dilation, groups, offset_groups",
    [
        ((9, 8), (3, 3), 1, 1, 1, 1, 1),
        ((11,), (3,), 2, 0, 2, 2, 3),
        ((3, 4, 3), (2, 1, 2), 1, 1, 1, 2, 1),
    ],
)
def test_any_rank(dtype, sizes, kernel, stride, pad, dilation, groups, offset_groups):
    rank, taps = len(sizes), offset_groups * int(np.prod(kernel))
    outputs = [
        (n + 2 * pad - (k - 1) * dilation - 1) // stride + 1
        for n, k in zip(sizes, kernel, strict=True)
    ]
    shapes = [
        (2, 6, *sizes),
        (4, 6 // groups, *kernel),
        (2, taps * rank, *outputs),
        (4,),
        (2, taps, *outputs),
    ]
    inputs = [(np.round(sample(*shape) * 8) / 8).astype(dtype) for shape in shapes]
    geometry = {"stride": stride, "pad": pad, "dilation": dilation}
    y = in_doubles(
        lambda *a: deform(*a, **geometry, groups=groups, offset_groups=offset_groups), *inputs
    )
    attributes = {
        "strides": [stride] * rank,
        "pads": [pad] * 2 * rank,
        "dilations": [dilation] * rank,
    }
    attributes |= {"group": groups, "offset_group": offset_groups}
    check_op("DeformConv", inputs, y, attributes, **tolerance(dtype))


def test_wild_offsets_give_zero():
    offset = np.float32([[[np.nan, np.inf, -1e30, 0]]])
    inputs = [np.float32([[[1, 2, 3, 4]]]), np.float32([[[2]]]), offset]
    check_op("DeformConv", inputs, np.float32([[[0, 0, 0, 8]]]), opset=19)


def test_empty_and_errors():
    x, w, offset = sample(1, 2, 3, 3), sample(2, 2, 2, 2), sample(1, 8, 2, 2)
    check_op("DeformConv", [x[:0], w, offset[:0]], sample(0, 2, 2, 2))
    check_op_fails("DeformConv", [x, w, offset[:, :4]], "offset must have shape")
    check_op_fails("DeformConv", [x, w, offset, None, offset], "mask must have shape")
    check_op_fails("DeformConv", [x, w, offset, sample(3)], "length of B")
    check_op_fails("DeformConv", [x, w, offset], "channels", {"group": 2})
    check_op_fails("DeformConv", [x, w, offset], "offset groups", {"offset_group": 3})
