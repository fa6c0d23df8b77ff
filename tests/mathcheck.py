"""Inputs and checks that the tests of numeric operators share."""

import numpy as np
import onnx
from onnx import helper
from opcheck import NEWEST_OPSET, assert_same, check_op, run_op, sample

BROADCASTS = [
    ((), ()),
    ((5,), ()),
    ((), (2, 3)),
    ((2, 0), (1,)),
    ((3, 1), (1, 19)),
    ((2, 3, 37), (37,)),
    ((2, 1, 4, 1), (3, 1, 5)),
]


def dtype_of(name):
    """The NumPy type that ONNX calls `name`."""
    return helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(name.upper()))


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def types_of(op, variable="T", opset=NEWEST_OPSET):
    """The element types that the schema allows for a type variable."""
    constraints = onnx.defs.get_schema(op, opset).type_constraints
    (allowed,) = (c.allowed_type_strs for c in constraints if c.type_param_str == variable)
    return [dtype_of(name.removeprefix("tensor(").removesuffix(")")) for name in allowed]


def is_float(dtype):
    return "float" in np.dtype(dtype).name


def tolerance(dtype):
    """For a result that was worked out exactly and then rounded to the type."""
    relative = {"float64": 1e-12, "float16": 1e-3, "bfloat16": 8e-3}.get(np.dtype(dtype).name, 1e-5)
    return {"rtol": relative, "atol": min(relative, 1e-5)}


def extremes(dtype):
    """The values at which arithmetic in the type goes wrong."""
    if is_float(dtype):
        values = [0, -0.0, 1, -1, 0.5, -2.5, 1e-3, 30, -30, np.inf, -np.inf, np.nan]
    elif np.dtype(dtype).kind == "b":
        values = [False, True]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [0, 1, 2, 7, high, high - 1, high // 2 + 1, low, low + 1]
        values += [-1, -7] if low else []
    return np.array(values, dtype)


def in_doubles(function, *arrays):
    """Applies the function, to floats in double precision, and rounds floats back."""
    dtype = arrays[0].dtype
    with np.errstate(all="ignore"):
        if not is_float(dtype):
            return np.asarray(function(*arrays))
        result = np.asarray(function(*(array.astype(np.float64) for array in arrays)))
        return result.astype(dtype) if is_float(result.dtype) else result


def check_unary(op, function, attributes=None, *, opset=NEWEST_OPSET, variable="T"):
    """Every type, on its extremes, and on scalar, empty and ordinary tensors."""
    for dtype in types_of(op, variable, opset):
        for x in (extremes(dtype), *(sample(*s, dtype=dtype) for s in ((), (2, 0), (3, 13)))):
            actual = run_op(op, [x], attributes, opset=opset)
            assert_same(actual, [in_doubles(function, x)], **tolerance(dtype))
    expected = in_doubles(function, x)
    check_op(op, [x], expected, attributes, opset=opset, **tolerance(dtype))


def check_binary(op, function, attributes=None, *, divides=False):
    """Every numeric type, on each pair of its extremes, and in each form of broadcasting."""
    for dtype in types_of(op):
        if dtype.kind == "O":
            continue
        cases = [(extremes(dtype)[:, None], extremes(dtype))]
        cases += [(sample(*a, dtype=dtype), sample(*b, dtype=dtype, seed=1)) for a, b in BROADCASTS]
        for a, given in cases:
            b = given + (given == 0) if divides and not is_float(dtype) else given
            actual = run_op(op, [a, b], attributes)
            assert_same(actual, [in_doubles(function, a, b)], **tolerance(dtype))


def random_shape(generator, most_rank=4, sizes=(0, 1, 1, 2, 3, 3, 5, 17)):
    return tuple(int(n) for n in generator.choice(sizes, generator.integers(most_rank + 1)))


def shape_within(generator, shape):
    """A shape that broadcasts to the given one."""
    kept = shape[generator.integers(len(shape) + 1) :] if generator.random() < 0.4 else shape
    return tuple(size if generator.random() < 0.6 else 1 for size in kept)


EXACT_EXPONENTS = [*range(-9, 17), 20, 100, -100, 0.5, -0.5, 1.5, -1.5, 4.5, 0.25, 0.75, 1.125]


def exact_powers(exponent):
    """Bases whose powers are float32 numbers exactly, and those powers."""
    count, degree = float(exponent).as_integer_ratio()
    roots = np.concatenate([np.arange(1, 300) / 4, 2.0 ** np.arange(-30, 30)])
    if degree == 1:
        roots = np.concatenate([roots, -roots])
    with np.errstate(all="ignore"):
        pairs = np.stack([roots**degree, roots**count])
        exact = (pairs.astype(np.float32) == pairs) & (abs(np.log2(abs(pairs))) < 120)
    return pairs[:, exact.all(0)].astype(np.float32)
