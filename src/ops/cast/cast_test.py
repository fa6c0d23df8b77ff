import ml_dtypes
import numpy as np
import pytest
from mathcheck import dtype_of, extremes, is_float, onnx_type, types_of
from opcheck import assert_same, check_op, check_op_fails, run_op, sample

NUMBERS = [dtype for dtype in types_of("Cast", "T1") if dtype.kind != "O"]
INTEGERS = [dtype for dtype in NUMBERS if "int" in dtype.name]
EXPONENT = dtype_of("float8e8m0")
NARROW = [t for t in NUMBERS if is_float(t) and t.itemsize < 4]
ROUNDED = [dtype for dtype in NARROW if dtype != EXPONENT]


def cast(x, dtype, **attributes):
    return run_op("Cast", [x], {"to": onnx_type(dtype), **attributes})[0]


def text(*strings):
    return np.array(strings, object)


def every_value(dtype):
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits).astype(f"u{dtype.itemsize}")
    return codes.view(dtype)


def rounding_edges(dtype, wide):
    """The type's finite values in order, and just below, at and just above each midpoint."""
    with np.errstate(invalid="ignore"):
        values = every_value(dtype).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    middles = ((values[1:] + values[:-1]) / 2).astype(wide)
    return (
        values,
        np.nextafter(middles, wide(-np.inf)),
        middles,
        np.nextafter(middles, wide(np.inf)),
    )


def assert_identical(actual, expected):
    """Equal, in the signs of zeros too."""
    assert actual.dtype == expected.dtype
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(
        np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
    )


@pytest.mark.parametrize("source", NUMBERS, ids=str)
def test_every_pair_of_types_keeps_one(source):
    x = np.ones((2, 3), np.float32)
    for target in NUMBERS:
        assert_same(cast(x.astype(source), target), x.astype(target), 0, 0)


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_widening_every_narrow_float(dtype):
    x = every_value(dtype)
    for wide in (np.float32, np.float64):
        with np.errstate(invalid="ignore"):
            assert_identical(cast(x, wide), x.astype(wide))


@pytest.mark.parametrize("dtype", ROUNDED, ids=str)
def test_narrowing_at_every_rounding_edge(dtype):
    beyond = float(ml_dtypes.finfo(dtype).max) * np.linspace(1, 1.25, 1025)
    specials = [0, -0.0, 1e-45, -1e-45, np.inf, -np.inf]
    with np.errstate(over="ignore"):
        x = np.concatenate([*rounding_edges(dtype, np.float32), beyond, -beyond, specials])
        x = x.astype(np.float32)
        assert_identical(cast(x, dtype, saturate=0), x.astype(dtype))


@pytest.mark.parametrize("dtype", ROUNDED, ids=str)
def test_doubles_are_rounded_once(dtype):
    values, below, _, above = rounding_edges(dtype, np.float64)
    assert_same(cast(below, dtype), values[:-1].astype(dtype), 0, 0)
    assert_same(cast(above, dtype), values[1:].astype(dtype), 0, 0)


@pytest.mark.parametrize("dtype", [t for t in ROUNDED if "float8" in t.name], ids=str)
def test_saturation(dtype):
    top = float(ml_dtypes.finfo(dtype).max)
    x = np.float32([1e9, -1e9, np.inf, -np.inf, np.nan])
    assert_same(cast(x, dtype), np.array([top, -top, top, -top, np.nan], dtype))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("up", [1, 2, 2, 2, 0.5]), ("down", [1, 1, 1, 1, 0.25]), ("nearest", [1, 1, 2, 2, 0.25])],
)
def test_rounding_to_a_power_of_two(mode, expected):
    x = np.float32([1, 1.25, 1.5, 1.75, 0.3])
    assert_same(cast(x, EXPONENT, round_mode=mode), np.array(expected, EXPONENT))


def test_powers_of_two_out_of_range():
    x = np.float32([0, np.inf, np.nan])
    assert cast(x, EXPONENT).view(np.uint8).tolist() == [0, 254, 255]
    assert cast(x, EXPONENT, saturate=0).view(np.uint8).tolist() == [255, 255, 255]


@pytest.mark.parametrize("source", [t for t in INTEGERS if t.kind in "iu"], ids=str)
def test_integers_wrap_around(source):
    x = extremes(source)
    for target in INTEGERS:
        low, count = ml_dtypes.iinfo(target).min, 2 ** ml_dtypes.iinfo(target).bits
        assert cast(x, target).tolist() == [(int(n) - low) % count + low for n in x]
    assert_same(cast(x, bool), x != 0)
    assert_same(cast(x, np.float32), x.astype(np.float32), 0, 0)


@pytest.mark.parametrize("source", [np.float16, np.float32, np.float64])
def test_floats_lose_their_fraction(source):
    x = np.array([0.75, -0.75, 2.5, -7.5, -0.0, np.nan, np.inf, -np.inf], source)
    for target in (np.int32, np.int64):
        limits = np.iinfo(target)
        assert cast(x, target).tolist() == [0, 0, 2, -7, 0, 0, limits.max, limits.min]
    assert_same(cast(x, bool), x != 0)


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "uint2"])
def test_floats_beyond_a_narrow_integer_become_zero(name):
    limits, x = ml_dtypes.iinfo(dtype_of(name)), np.arange(-40, 40, 0.5, np.float32)
    expected = [int(n) if limits.min <= int(n) <= limits.max else 0 for n in x]
    assert cast(x, dtype_of(name)).tolist() == expected


def test_floats_reach_the_top_of_unsigned_types():
    assert cast(np.float32([2**63 + 2**40, 2**70]), np.uint64).tolist() == [
        2**63 + 2**40,
        2**64 - 1,
    ]
    assert cast(np.float64([2**32 - 1]), np.uint32).tolist() == [2**32 - 1]


def test_work_that_is_split():
    x = sample(70001) * 100
    for dtype in (np.int8, np.int64, np.float16, np.float64):
        assert_same(cast(x, dtype), x.astype(np.int64 if dtype is np.int8 else dtype).astype(dtype))


def test_numbers_to_text():
    x = np.float32([0.1, -3, np.inf, -np.inf, np.nan])
    assert_same(cast(x, object), text("0.1", "-3", "INF", "-INF", "NaN"))
    assert_same(cast(np.uint64([2**64 - 1]), object), text(str(2**64 - 1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.uint64, bool])
def test_text_keeps_every_digit(dtype):
    x = np.concatenate([extremes(dtype), sample(50, dtype=dtype)])
    assert_same(cast(cast(x, object), dtype), x, 0, 0)


def test_text_to_numbers():
    x = text("1E3", " +2.5 ", "-inf", "+INF", "nan", "1e999", "-1e-999", ".5")
    assert_identical(
        cast(x, float), np.array([1e3, 2.5, -np.inf, np.inf, np.nan, np.inf, -0.0, 0.5])
    )
    assert cast(text("100.5", "-7", "1e2"), np.int32).tolist() == [100, -7, 100]


@pytest.mark.parametrize("word", ["", "one", "1,5", "1 2", "+-1"])
def test_text_that_is_no_number(word):
    check_op_fails("Cast", [text(word)], "is not a number", {"to": 1})


def test_opset_1_names_the_type():
    check_op("Cast", [np.float32([1.5])], np.int32([1]), {"to": "INT32"}, opset=1)
    check_op_fails("Cast", [sample(1)], "not an element type", {"to": "REAL"}, opset=1)


def test_cast_like():
    check_op("CastLike", [sample(2, 3), np.float16([])], sample(2, 3).astype(np.float16))
