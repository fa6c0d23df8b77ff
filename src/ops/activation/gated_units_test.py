import math

import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample

erf = np.vectorize(math.erf, otypes=[float])
GATES = [
    ("SwiGLU", {}, lambda a: a / (1 + np.exp(-a))),
    ("SwiGLU", {"alpha": 0.5}, lambda a: a / (1 + np.exp(-a / 2))),
    ("GeGLU", {}, lambda a: a / 2 * (1 + erf(a / math.sqrt(2)))),
    (
        "GeGLU",
        {"approximate": "tanh"},
        lambda a: a / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (a + 0.044715 * a**3))),
    ),
]


@pytest.mark.parametrize(("op", "attributes", "gate"), GATES)
def test_every_type(op, attributes, gate):
    for dtype in types_of(op):
        a, b = sample(3, 701, dtype=dtype), sample(3, 701, dtype=dtype, seed=1)
        expected = in_doubles(lambda a, b: gate(a) * b, a, b)
        check_op(op, [a, b], expected, attributes, **tolerance(dtype))


def test_nothing_is_broadcast():
    check_op_fails("SwiGLU", [sample(2, 3), sample(1, 3)], "same shape")
