import pytest
from mlcheck import (
    floats,
    run_on_map,
    strings,
)
from onnx import TensorProto
from opcheck import (
    assert_same,
    ints,
)

import sard


def cast_map(mapping, **attributes):
    texts = any(isinstance(value, str) for value in mapping.values())
    value_type = TensorProto.STRING if texts else TensorProto.FLOAT
    return run_on_map("CastMap", mapping, TensorProto.INT64, value_type, **attributes)


def test_dense_values_follow_their_keys():
    assert_same(cast_map({7: 1.5, -2: 2.5, 3: -4.0}), floats([[2.5, -4, 1.5]]))
    assert_same(cast_map({1: -1.75, 0: 2.5}, cast_to="TO_INT64"), ints(2, -1)[None])
    assert_same(cast_map({1: "0.25", 0: "3"}), floats([[3, 0.25]]))
    assert_same(cast_map({1: 0.25}, cast_to="TO_STRING"), strings([["0.25"]]))
    assert_same(cast_map({}), floats([[]]))


def test_sparse_keys_are_positions():
    assert_same(cast_map({3: 1.0, 1: 2.0}, map_form="SPARSE", max_map=5), floats([[0, 2, 0, 1, 0]]))


@pytest.mark.parametrize("key", [-1, 5])
def test_a_sparse_key_must_fit(key):
    with pytest.raises(sard.SardError, match=f"key {key} is not between"):
        cast_map({key: 1.0}, map_form="SPARSE", max_map=5)
