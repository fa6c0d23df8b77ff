import numpy as np
import pytest
from mlcheck import (
    check_ml,
    check_ml_fails,
    floats,
    strings,
)
from onnx import numpy_helper
from opcheck import (
    ints,
)

SAMPLES = {
    dtype: np.array([3, 1, 2, 9]).astype(dtype)
    for dtype in (np.int16, np.int32, np.int64, np.float32, np.float64)
} | {str: strings(["a word of some length", "", "é", "other"])}


@pytest.mark.parametrize("key_type", SAMPLES)
@pytest.mark.parametrize("value_type", SAMPLES)
def test_every_pair_of_types(key_type, value_type):
    keys, values = SAMPLES[key_type], SAMPLES[value_type][::-1]
    tensors = {"keys_tensor": keys[:3], "values_tensor": values[:3], "default_tensor": values[3:]}
    attributes = {name: numpy_helper.from_array(array) for name, array in tensors.items()}
    picks = [[2, 3], [0, 1]]
    check_ml("LabelEncoder", [keys[picks]], values[picks], attributes, opset=4)


def test_float_keys_match_by_value_and_the_last_counts():
    other_nan = np.array([0xFFC00123], np.uint32).view(np.float32)[0]
    attributes = {"keys_floats": [np.nan, 0.0, 1.0, 1.0], "values_strings": ["n", "z", "a", "b"]}
    x = floats([other_nan, -0.0, 1, 2])
    check_ml("LabelEncoder", [x], strings(["n", "z", "b", "_Unused"]), attributes, opset=2)


def test_many_keys():
    keys = (np.arange(5000) << 32).tolist()
    attributes = {"keys_int64s": keys, "values_int64s": range(5000)}
    check_ml("LabelEncoder", [ints(*keys, 1)], ints(*range(5000), -1), attributes)


def test_version_1_numbers_its_classes():
    attributes = {"classes_strings": ["x", "y"]}
    check_ml("LabelEncoder", [strings(["y", "q"])], ints(1, -1), attributes, opset=1)
    check_ml("LabelEncoder", [ints(1, 2)], strings(["y", "_Unused"]), attributes, opset=1)


def test_category_mapper_goes_both_ways():
    table = {"cats_strings": ["x", "y"], "cats_int64s": [10, 20]}
    check_ml("CategoryMapper", [strings(["y", "q"])], ints(20, 7), table | {"default_int64": 7})
    check_ml("CategoryMapper", [ints(10, 0)], strings(["x", "?"]), table | {"default_string": "?"})


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"keys_int64s": [1], "values_floats": [1.0, 2.0]}, "1 keys, but 2 values"),
        ({"keys_strings": ["a"], "values_floats": [1.0]}, "keys are of type string"),
        ({"keys_int64s": [1]}, "values_strings or"),
        ({"keys_int64s": [1], "values_floats": [1.0], "values_int64s": [1]}, "only one of"),
    ],
)
def test_refusals(attributes, message):
    check_ml_fails("LabelEncoder", [ints(1)], message, attributes)
