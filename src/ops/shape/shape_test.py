import itertools

from opcheck import check_op, ints
from tensors import INT64_MAX, INT64_MIN, each_type, numbered


@each_type
def test_any_type(dtype):
    check_op("Shape", [numbered(2, 0, 5, dtype=dtype)], ints(2, 0, 5))


def test_scalar():
    check_op("Shape", [numbered()], ints(), opset=1)


def test_bounds_clamp_as_in_python():
    x = numbered(2, 3, 4)
    for start, end in itertools.product((INT64_MIN, -2, 0, 1, INT64_MAX), repeat=2):
        check_op("Shape", [x], ints(*x.shape[start:end]), {"start": start, "end": end})
