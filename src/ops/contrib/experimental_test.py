import numpy as np
import pytest
from modeltext import op_types, optimized
from opcheck import check_op, check_op_fails, ints, node_model, run_ort, sample

IMAGES = sample(2, 3, 5, 6)
CASES = [
    ("Affine", {"alpha": 0.5, "beta": -3.0}),
    ("Affine", {}),
    ("Scale", {"scale": 1.5}),
    ("ScaledTanh", {"alpha": 2.0, "beta": 0.25}),
    ("ParametricSoftplus", {"alpha": 2.0, "beta": 60.0}),
    ("ThresholdedRelu", {"alpha": 0.5}),
    ("ImageScaler", {"scale": 0.25, "bias": [1.0, -2.0, 3.0]}),
    ("Crop", {"border": [1, 2, 3, 0]}),
    ("Crop", {"border": [2, 1, 0, 0], "scale": [3, 4]}),
    ("MeanVarianceNormalization", {"across_channels": 0, "normalize_variance": 1}),
    ("MeanVarianceNormalization", {"across_channels": 1, "normalize_variance": 1}),
    ("MeanVarianceNormalization", {"across_channels": 0, "normalize_variance": 0}),
]


@pytest.mark.parametrize("op, attributes", CASES)
def test_follows_ort(op, attributes):
    check_op(op, [IMAGES], run_ort, attributes, opset=8)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_floats(dtype):
    x = np.arange(8, dtype=dtype).reshape(1, 2, 2, 2)
    y = x / 2 + np.array([1, -1], dtype)[:, None, None]
    check_op("ImageScaler", [x], y, {"scale": 0.5, "bias": [1.0, -1.0]}, opset=8)
    check_op("ImageScaler", [x], x / 2, {"scale": 0.5}, opset=8)


def test_dynamic_slice():
    check_op("DynamicSlice", [IMAGES, ints(1, -2), ints(9, 3)], IMAGES[1:, -2:], opset=9)
    check_op("DynamicSlice", [IMAGES, ints(1), ints(-1), ints(3)], IMAGES[..., 1:-1], opset=9)


def test_a_saved_model_has_todays_operators():
    model, _ = node_model("Crop", [IMAGES], {"border": [1, 1, 1, 1]}, 1, 8, "")
    assert [op.split(".")[-1] for op in op_types(optimized(model).graph)] == ["Pad"]


def test_errors():
    for op, attributes, message in (
        ("Crop", {"border": [1, 1]}, "4 entries"),
        ("Crop", {"border": [1, -1, 0, 0]}, "negative"),
        ("Crop", {"border": [4, 0, 3, 0]}, "negative length"),
        ("Crop", {"border": [0, 0, 0, 0], "scale": [2, 0]}, "2 positive entries"),
        ("Crop", {"border": [3, 0, 0, 0], "scale": [2, 4]}, "Reshape"),
        ("ImageScaler", {"bias": [1.0, 2.0]}, "broadcast"),
        ("ScaledTanh", {"beta": 1.0}, "alpha"),
    ):
        check_op_fails(op, [IMAGES], message, attributes, opset=8)
    check_op_fails("ImageScaler", [sample(3, 4, 4)], "height, width", opset=8)
