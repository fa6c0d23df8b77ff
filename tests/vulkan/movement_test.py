"""The kernels that rearrange elements."""

import numpy as np
import pytest
from gpucheck import check_gpu_op, load_gpu, run_cpu
from modeltext import floats
from opcheck import LEVELS, assert_same, ints, node_model, sample

import sard

CASES = {
    "transpose": ("Transpose", (2, 3, 4, 5), [], {"perm": [2, 0, 3, 1]}),
    "transpose of rows": ("Transpose", (3, 5, 8), [], {"perm": [1, 0, 2]}),
    "slice": ("Slice", (5, 6, 8), [ints(-2, 1), ints(-99, 7), ints(0, 2), ints(-2, 3)], {}),
    "slice of rows": ("Slice", (5, 12), [ints(1, 4), ints(4, 12)], {}),
    "empty slice": ("Slice", (5, 3), [ints(2), ints(2)], {}),
    "expand": ("Expand", (3, 1), [ints(2, 3, 5)], {}),
    "tile": ("Tile", (2, 3), [ints(3, 2)], {}),
    "depth to space": ("DepthToSpace", (2, 8, 3, 2), [], {"blocksize": 2, "mode": "CRD"}),
    "space to depth": ("SpaceToDepth", (1, 2, 4, 6), [], {"blocksize": 2}),
    "reshape": ("Reshape", (2, 6), [ints(3, -1)], {}),
    "flatten": ("Flatten", (2, 3, 4), [], {"axis": 2}),
    "squeeze": ("Squeeze", (2, 1, 4), [ints(1)], {}),
    "unsqueeze": ("Unsqueeze", (2, 4), [ints(0, 3)], {}),
    "identity": ("Identity", (3,), [], {}),
    "gather": ("Gather", (3, 7, 2), [ints(6, -7, 0, 2).reshape(2, 2)], {"axis": 1}),
    "gather by int32": ("Gather", (4, 3), [np.int32(-1)], {}),
    "gather elements": ("GatherElements", (3, 10), [sample(2, 7, dtype=np.int64)], {"axis": -1}),
    "gather nd": ("GatherND", (2, 10, 11, 3), [sample(2, 5, 2, dtype=np.int64)], {"batch_dims": 1}),
    "pad with zeros": ("Pad", (2, 3, 4), [ints(0, 2, -1, 1, 0, 3)], {}),
    "pad with nothing": ("Pad", (2, 3), [ints(0, 0, 0, 0)], {}),
    "reflect": ("Pad", (3, 4), [ints(2, 7, 1, -1)], {"mode": "reflect"}),
    "edge": ("Pad", (3, 4), [ints(2, 1), None, ints(-1)], {"mode": "edge"}),
    "wrap": ("Pad", (3, 4), [ints(4, 0, 1, 9)], {"mode": "wrap"}),
    "nearest": ("Resize", (1, 2, 3, 5), [None, floats(1, 1, 2.5, 0.6)], {}),
    "running sum": ("CumSum", (3, 9, 2), [np.int64(1)], {}),
    "running sum from the end": ("CumSum", (3, 9), [np.int64(-1)], {"exclusive": 1, "reverse": 1}),
}


def data(shape, dtype):
    values = sample(*shape, dtype=dtype)
    return values * (2**33 + 1) if dtype == np.int64 else values


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("case", CASES)
def test_against_the_cpu(case, dtype):
    op, shape, others, attributes = CASES[case]
    inputs = [data(shape, dtype), *others]
    check_gpu_op(op, inputs, attributes, graph_optimization_level=LEVELS[0])


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16])
def test_narrow_types(dtype):
    check_gpu_op("Transpose", [sample(3, 5, dtype=dtype)])
    check_gpu_op("Slice", [sample(3, 5, dtype=dtype), ints(1, 1), ints(3, 4)])


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_pieces_and_filling(dtype):
    pieces = [data((3, length, 2), dtype) for length in (2, 0, 5)]
    check_gpu_op("Concat", pieces, {"axis": -2})
    check_gpu_op("Split", [pieces[2], ints(1, 0, 4)], {"axis": 1}, outputs=3)
    check_gpu_op("Pad", [pieces[0], ints(1, 0, 1, 0, 2, 0), dtype(-(2**40))])
    check_gpu_op("Pad", [pieces[1], ints(1, 1, 1, 0, 2, 0), dtype(3)])


def test_old_forms():
    check_gpu_op("Pad", [sample(2, 3)], {"pads": [1, 0, 0, 2], "value": 1.5}, opset=2)
    check_gpu_op("Upsample", [sample(1, 2, 3, 3), floats(1, 1, 2, 3)], {"mode": "linear"}, opset=9)


@pytest.mark.parametrize(
    "attributes",
    [
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        {"mode": "cubic", "antialias": 1},
    ],
)
def test_interpolation(attributes):
    check_gpu_op("Resize", [sample(2, 3, 9, 4), None, None, ints(2, 3, 4, 11)], attributes)


@pytest.mark.parametrize("index", [4, -5, 2**32, 2**32 + 1, -(2**32)])
def test_a_wrong_index_gets_the_error_of_the_cpu(index):
    model, feeds = node_model("Gather", [sample(4, 3), ints(1, 2)], {}, 1, 21, "")
    session = load_gpu(model)
    with pytest.raises(sard.RunFailed, match=f"Gather.*index {index} is out of range"):
        session.run(None, {**feeds, "in1": ints(1, index)})
    assert_same(session.run(None, feeds), run_cpu(model, feeds))


def test_a_reflection_reaches_what_is_cropped():
    check_gpu_op("Pad", [sample(5, 6, 2), ints(4, -2, 0, -3, 5, 0)], {"mode": "reflect"}, fed=1)
