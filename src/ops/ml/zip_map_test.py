import numpy as np
import pytest
from mlcheck import (
    ML,
    check_ml,
    check_ml_fails,
    floats,
)
from opcheck import (
    check_model,
    make_model,
    node,
    sample,
)


@pytest.mark.parametrize(
    "labels", [{"classlabels_int64s": [5, 2]}, {"classlabels_strings": ["é", "a"]}]
)
def test_one_map_per_row(labels):
    (keys,) = labels.values()
    maps = [dict(zip(keys, row, strict=True)) for row in ([1, 2], [3, 4])]
    check_ml("ZipMap", [floats([[1, 2], [3, 4]])], [maps], labels)
    check_ml("ZipMap", [floats([1, 2])], [maps[:1]], labels)
    check_ml("ZipMap", [np.zeros((0, 2), np.float32)], [[]], labels)


def test_the_maps_are_an_ordinary_sequence():
    nodes = [
        node("ZipMap", ["x"], ["maps"], domain=ML, classlabels_int64s=[5, 2]),
        node("Identity", ["maps"], ["same"]),
    ]
    feeds = {"x": floats([[1, 2]])}
    model = make_model(nodes, feeds, ["maps", "same"], opset={"": 21, ML: 1})
    check_model(model, feeds, [[{5: 1, 2: 2}]] * 2)


def test_there_must_be_a_column_per_label():
    check_ml_fails("ZipMap", [sample(2, 3)], "one column per label", {"classlabels_int64s": [1, 2]})
