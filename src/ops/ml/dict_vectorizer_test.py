import numpy as np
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


def test_string_keys():
    mapping, vocabulary = {"a": 4, "c": 8, "unseen": 1}, ["a", "c", "b", "z"]
    types = TensorProto.STRING, TensorProto.INT64
    result = run_on_map("DictVectorizer", mapping, *types, string_vocabulary=vocabulary)
    assert_same(result, ints(4, 8, 0, 0)[None])


@pytest.mark.parametrize(
    ("value_type", "value", "expected"),
    [
        (TensorProto.STRING, "x", strings([["", "x"]])),
        (TensorProto.FLOAT, 0.5, floats([[0, 0.5]])),
        (TensorProto.DOUBLE, 0.1, np.array([[0, 0.1]])),
    ],
)
def test_integer_keys(value_type, value, expected):
    types = TensorProto.INT64, value_type
    assert_same(
        run_on_map("DictVectorizer", {9: value}, *types, int64_vocabulary=[-1, 9]), expected
    )


def test_the_vocabulary_must_be_of_the_keys_type():
    with pytest.raises(sard.SardError, match="vocabulary's keys are of type int64"):
        run_on_map(
            "DictVectorizer", {}, TensorProto.STRING, TensorProto.FLOAT, int64_vocabulary=[1]
        )
