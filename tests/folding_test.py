"""What constant folding takes, and what it must leave to the run."""

import numpy as np
import pytest
from modeltext import FALSE, TRUE, check_runs, floats, op_types, optimized, parse
from opcheck import LEVELS, assert_same, ints, load, make_model, node, sample

import sard


def test_a_chain_of_constants_folds():
    model = parse("""g (float[2] x) => (float[2] y) <float[3] table = {3, 1, 3}> {
        distinct = Unique(table)
        negated = Neg(distinct)
        y = Add(x, negated)
    }""")
    assert op_types(optimized(model).graph) == ["Add"]
    check_runs(model, ({"x": floats(10, 20)}, [floats(9, 17)]))


@pytest.mark.parametrize(("length", "left"), [(2**10, []), (2**20, ["Expand"])])
def test_a_result_much_larger_than_its_inputs_is_not_stored(length, left):
    model = parse(f"""g (int64[1] at) => (float[1] y)
        <float[1] seven = {{7}}, int64[1] shape = {{{length}}}> {{
        filled = Expand(seven, shape)
        y = Gather(filled, at)
    }}""")
    assert op_types(optimized(model).graph) == [*left, "Gather"]
    check_runs(model, ({"at": ints(length - 1)}, [floats(7)]))


def test_a_large_result_of_a_large_constant_folds():
    table, feeds = sample(600, 700), {"at": ints(5)}
    nodes = [node("Transpose", ["table"], ["columns"]), node("Gather", ["columns", "at"], ["y"])]
    model = make_model(nodes, feeds, ["y"], {"table": table})
    assert op_types(optimized(model).graph) == ["Gather"]
    check_runs(model, (feeds, [table.T[5:6]]))


def test_a_default_that_an_input_may_override_is_no_constant():
    model = parse("g (float[1] x = {2}) => (float[1] y) { y = Neg(x) }")
    check_runs(model, ({}, [floats(-2)]), ({"x": floats(5)}, [floats(-5)]))


def test_random_values_are_drawn_on_every_run():
    model = parse("""g () => (float[64] y) {
        first = RandomUniform<shape=[64]>()
        second = RandomUniform<shape=[64]>()
        y = Sub(first, second)
    }""")
    session = load(model)
    assert not np.array_equal(session.run(None, {}), session.run(None, {}))


def test_quantized_weights_stay_quantized():
    model = parse("""g (float[2] x) => (float[2] y) <int8[2] codes = {2, -4}, float scale = {0.5}> {
        weights = DequantizeLinear(codes, scale)
        y = Mul(x, weights)
    }""")
    assert op_types(optimized(model).graph) == ["DequantizeLinear", "Mul"]
    check_runs(model, ({"x": floats(3, 3)}, [floats(3, -6)]))


def test_only_known_dimensions_fold():
    model = parse("""g (float[n, 4] x) => (int64 rows, int64 columns)
        <int64 zero = {0}, int64 one = {1}> {
        shape = Shape(x)
        rows = Gather(shape, zero)
        columns = Gather(shape, one)
    }""")
    assert op_types(optimized(model).graph).count("Gather") == 1
    check_runs(model, *(({"x": sample(n, 4)}, [np.int64(n), np.int64(4)]) for n in (1, 3)))


@pytest.mark.parametrize("level", LEVELS)
def test_a_constant_that_cannot_be_computed_fails_only_the_runs_that_need_it(level):
    model = parse("""g (bool flag) => (float[1] y) <float[1] table = {4}, int64[1] far = {9}> {
        y = If(flag) <
            then_branch = yes () => (float[1] broken) { broken = Gather(table, far) },
            else_branch = no () => (float[1] fine) { fine = Neg(table) }>
    }""")
    session = load(model, level)
    with pytest.raises(sard.RunFailed, match="index 9"):
        session.run(None, {"flag": TRUE})
    assert_same(session.run(None, {"flag": FALSE}), [floats(-4)])
