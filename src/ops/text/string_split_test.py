import numpy as np
import pytest
from opcheck import check_op, ints
from tensors import INT64_MAX

TEXTS = ["a,b,,c", "  two  words ", ",", "", " ", "x\u3000y\tz", "é, ,è,"]


@pytest.mark.parametrize("delimiter", ["", ",", ", ", " "])
@pytest.mark.parametrize("most", [-1, 0, 1, INT64_MAX])
def test_matches_python(delimiter, most):
    parts = [text.split(delimiter or None, most) for text in TEXTS]
    counts = ints(*map(len, parts))
    padded = np.array([row + [""] * (counts.max() - len(row)) for row in parts], object)
    attributes = {"delimiter": delimiter, "maxsplit": most}
    check_op("StringSplit", [np.array(TEXTS, object)], [padded, counts], attributes)


def test_scalar_and_empty():
    check_op("StringSplit", [np.array("a b", object)], [np.array(["a", "b"]), np.int64(2)])
    check_op("StringSplit", [np.array([], object)], [np.empty((0, 0), object), ints()])
