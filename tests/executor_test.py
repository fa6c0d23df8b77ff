"""Plans, the arena and shared memory, as a caller sees them."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from modeltext import parse
from opcheck import LEVELS, assert_same, ints, load, make_model, node, sample
from tensors import numbered

import sard

each_level = pytest.mark.parametrize("level", LEVELS)


def check_in_turn(text, level, cases):
    """One session runs the cases forwards and backwards. No run disturbs an input or a result."""
    session = load(parse(text), level)
    results = []
    for feeds, expected in cases + cases[::-1]:
        given = {name: array.copy() for name, array in feeds.items()}
        results.append((session.run(None, given), expected))
        assert_same(list(given.values()), list(feeds.values()), rtol=0, atol=0)
        for array in given.values():
            array[...] = 0
    for actual, expected in results:
        assert_same(actual, expected)


@each_level
def test_shapes_may_grow_shrink_and_vanish(level):
    text = """g (float[n, m] x) => (float[?, ?] y, float[?] sums) {
        t = Transpose(x)
        joined = Concat<axis=1>(t, t)
        y = Relu(joined)
        axes = Constant<value_ints=[1]>()
        sums = ReduceSum<keepdims=0>(y, axes)
    }"""
    cases = []
    for shape in ((2, 3), (3, 2), (0, 4), (300, 200), (4, 0), (1, 1), (2, 3)):
        x = sample(*shape, dtype=np.int8).astype(np.float32)
        y = np.maximum(np.hstack([x.T, x.T]), 0)
        cases.append(({"x": x}, [y, y.sum(1)]))
    check_in_turn(text, level, cases)


@each_level
def test_values_that_follow_from_shapes_follow_their_changes(level):
    text = """g (float[n, m] x) => (float[?, ?] y, int64[2] shape)
        <int64 zero = {0}, int64 one = {1}> {
        shape = Shape(x)
        width = Gather(shape, one)
        steps = Range(zero, width, one)
        ramp = Cast<to=1>(steps)
        y = Add(x, ramp)
    }"""
    xs = [sample(*shape) for shape in ((2, 3), (5, 3), (5, 4), (4, 5))]
    cases = [({"x": x}, [x + np.arange(x.shape[1], dtype="f"), ints(*x.shape)]) for x in xs]
    check_in_turn(text, level, cases)


@each_level
def test_a_shape_given_as_data_is_noticed_even_in_the_same_array(level):
    text = """g (float[6] x, int64[2] shape) => (float[?, ?] y, float[?, ?] fixed)
        <float[6] table = {1, 2, 3, 4, 5, 6}> {
        positive = Abs(shape)
        view = Reshape(x, positive)
        y = Transpose(view)
        fixed = Reshape(table, shape)
    }"""
    session, x, shape = load(parse(text), level), sample(6), ints(0, 0)
    for shape[:] in ((2, 3), (3, 2), (3, 2), (1, 6)):
        actual = session.run(None, {"x": x, "shape": shape})
        assert_same(actual, [x.reshape(shape).T, numbered(*shape)])


@each_level
def test_shapes_that_depend_on_data(level):
    text = """g (float[n] x) => (float[?, ?] y, int64 count) <float zero = {0}> {
        before = Neg(x)
        mask = Greater(x, zero)
        places = NonZero(mask)
        count = Size(places)
        chosen = Gather(before, places)
        distinct = Unique(chosen)
        column = Transpose(chosen)
        product = Mul(column, distinct)
        total = ReduceSum(before)
        y = Add(product, total)
    }"""
    cases = []
    for values in ([1, -2, 3], [2, 2, 2], [-1, -1, -1], [5, -2, 4], [], range(-40, 50)):
        x = np.float32(values)
        chosen = -x[x > 0]
        y = np.outer(chosen, np.unique(chosen)) - x.sum()
        cases.append(({"x": x}, [y, np.int64(len(chosen))]))
    check_in_turn(text, level, cases)


@each_level
def test_in_place_operators_spare_inputs_constants_and_values_that_are_still_needed(level):
    text = """g (float[n] x) => (float[?] a, float[?, ?] b, float[?] c, float[?] d)
        <int64[1] first = {0}, float[1] nine = {9}, float[2] table = {1, 2}, int64[1] one = {1}> {
        view = Identity(x)
        written = ScatterElements(view, first, nine)
        a = Neg(written)
        shared = Abs(x)
        alias = Unsqueeze(shared, first)
        negated = Neg(shared)
        b = Sub(alias, negated)
        head = Slice(x, first, one)
        changed = ScatterElements<reduction="add">(table, first, head)
        c = Add(changed, table)
        twice = Neg(x)
        squared = Mul(twice, twice)
        d = Relu(squared)
    }"""
    cases = [
        ({"x": x}, [-np.float32([9, *x[1:]]), 2 * abs(x)[None], np.float32([2 + x[0], 4]), x * x])
        for x in (sample(5), sample(5, seed=1), sample(1), sample(70_000))
    ]
    check_in_turn(text, level, cases)


@each_level
def test_strings_pass_between_steps(level):
    text = """g (string[n] x) => (string[?, ?] y) <int64[1] first = {0}> {
        doubled = StringConcat(x, x)
        row = Unsqueeze(doubled, first)
        y = Concat<axis=0>(row, row)
    }"""
    xs = [numbered(length, dtype=object) for length in (3, 0, 50)]
    check_in_turn(text, level, [({"x": x}, [np.stack([x + x] * 2)]) for x in xs])


@each_level
def test_every_result_is_the_callers_own(level):
    x, table = numbered(1, 2), numbered(2)
    nodes = [
        node("Neg", ["x"], ["y"]),
        node("Flatten", ["y"], ["view"], axis=2),
        node("Identity", ["x"], ["same"]),
        node("Shape", ["x"], ["shape"]),
        node("Neg", ["table"], ["folded"]),
    ]
    names = ["x", "same", "table", "folded", "shape", "y", "y", "view"]
    expected = [x, x, table, -table, ints(1, 2), -x, -x, -x.T]
    session = load(make_model(nodes, {"x": x}, names, {"table": table}), level)
    for _ in range(3):
        results = session.run(None, {"x": x})
        assert_same(results, expected)
        for left, right in itertools.combinations([x, *results], 2):
            assert not np.shares_memory(left, right)
        for result in results:
            result[...] = 77
    results = session.run(None, {"x": x})
    del session
    assert_same(results, expected)


FALLIBLE = """g (float[n] x, int64[k] shape, int64[j] indices) => (float[?] y) {
    negated = Neg(x)
    wide = Expand(negated, shape)
    chosen = Gather(wide, indices)
    y = Relu(chosen)
}"""


@each_level
def test_a_model_stays_usable_after_any_failure(level):
    session = load(parse(FALLIBLE), level)
    good = {"x": np.float32([-1, 2]), "shape": ints(2), "indices": ints(1, 0)}
    failures = [
        ({"shape": ints(3)}, sard.RunFailed, "Expand.*do not broadcast"),
        ({"indices": ints(1, 2)}, sard.RunFailed, "Gather.*index 2"),
        ({"shape": ints(2**50, 2)}, sard.OutOfMemory, "out of memory"),
        ({"x": ints(1, 2)}, sard.InvalidArgument, "'x'"),
    ]
    for change, error, message in failures:
        for _ in range(2):
            with pytest.raises(error, match=message):
                session.run(None, good | change)
        assert_same(session.run(None, good), [np.float32([0, 1])])


@pytest.mark.parametrize("threads", [1, 3])
def test_many_threads_run_one_model_with_their_own_shapes_and_failures(threads):
    session = load(parse(FALLIBLE), threads=threads)

    def work(seed):
        generator = np.random.default_rng(seed)
        for length in generator.choice([1, 7, 300, 70_000], 25):
            x, indices = sample(length, seed=seed), generator.integers(0, length, length)
            feeds = {"x": x, "shape": ints(length), "indices": indices}
            assert np.array_equal(session.run(None, feeds)[0], np.maximum(-x[indices], 0))
            if length == 7:
                with pytest.raises(sard.RunFailed):
                    session.run(None, feeds | {"indices": ints(7)})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
