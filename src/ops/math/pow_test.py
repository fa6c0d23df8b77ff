import numpy as np
import pytest
from mathcheck import (
    EXACT_EXPONENTS,
    exact_powers,
    extremes,
    in_doubles,
    is_float,
    tolerance,
    types_of,
)
from opcheck import assert_same, check_op, check_op_fails, ints, run_op, sample


@pytest.mark.parametrize("base", types_of("Pow"), ids=str)
def test_every_pair_of_types(base):
    x = sample(5, 1, dtype=base)
    for exponent in types_of("Pow", "T1"):
        y = np.array([0, 1, 2, 3], exponent)
        expected = (x.astype(float) ** y.astype(float)).astype(base)
        assert_same(run_op("Pow", [x, y]), [expected], **tolerance(base))


@pytest.mark.parametrize("dtype", [t for t in types_of("Pow") if is_float(t)], ids=str)
def test_special_values(dtype):
    x, y = extremes(dtype)[:, None], extremes(dtype)
    check_op("Pow", [x, y], in_doubles(np.power, x, y), **tolerance(dtype))


@pytest.mark.parametrize("exponent", [2, 3, 0.5, -1, 1, 0, 1.7])
def test_one_exponent_for_all(exponent):
    x, y = sample(3, 37), np.float32([[[exponent]]])
    check_op("Pow", [x, y], in_doubles(np.power, x, y))


def test_integer_powers_are_exact():
    x, y = ints(3, -3, 2, -1, -1, 1, 5), ints(39, 39, 64, -3, -(2**63), -9, -1)
    check_op("Pow", [x, y], ints(3**39, -(3**39), 0, -1, 1, 1, 0))


def test_zero_has_no_negative_integer_power():
    check_op_fails("Pow", [ints(0), ints(-1)], "divided by zero")


def test_opset_1_broadcasts_at_an_axis():
    x, y = np.abs(sample(2, 3)), sample(2)
    check_op("Pow", [x, y], x ** y[:, None], {"broadcast": 1, "axis": 0}, opset=1)


@pytest.mark.parametrize("exponent", EXACT_EXPONENTS)
def test_a_power_that_is_a_float_is_exact(exponent):
    x, y = exact_powers(exponent)
    check_op("Pow", [x, np.float32(exponent)], y, rtol=0, atol=0)
    check_op("Pow", [x, np.full_like(x, exponent)], y, rtol=0, atol=0)


@pytest.mark.parametrize("exponent", [1, 4, 7, 0.125, 0.75, 1.5, 7.875])
def test_powers_that_are_multiplied_out(exponent):
    x = np.concatenate([extremes(np.dtype(np.float32)), sample(2500) * 50])
    y = np.float32(exponent)
    check_op("Pow", [x, y], in_doubles(np.power, x, y), rtol=1e-6, atol=1e-36)
