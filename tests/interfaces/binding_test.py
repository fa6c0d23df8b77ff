"""Runs that name their outputs, and put them into the caller's memory."""

import numpy as np
import pytest
from modeltext import floats, parse
from opcheck import LEVELS, assert_same, ints, load, make_model, node

import sard

HEADS = """g (float[n] x, float[m] z, int64[1] at) => (float[n] a, float[1] b) {
    a = Neg(x)
    b = Gather(z, at)
}"""


@pytest.fixture(params=LEVELS)
def session_for(request):
    return lambda text: load(parse(text), request.param)


def test_only_the_named_outputs_are_computed_and_need_their_inputs(session_for):
    session, x = session_for(HEADS), floats(1, 2)
    for _ in range(2):
        assert_same(session.run(["a"], {"x": x, "z": x, "at": ints(9)}), [-x])
        assert_same(session.run(["a"], {"x": x}), [-x])
        assert_same(session.run(["b"], {"z": x, "at": ints(1)}), [floats(2)])
        assert_same(session.run(None, {"x": x, "z": -x, "at": ints(0)}), [-x, floats(-1)])
    with pytest.raises(sard.InvalidArgument, match=r"missing input 'at' \(int64\[1\]\)$"):
        session.run(["b"], {"z": x})
    with pytest.raises(sard.InvalidArgument, match="input 'z' has the wrong type"):
        session.run(["a"], {"x": x, "z": ints(1)})


def test_a_shape_that_changed_while_its_output_was_not_wanted_is_noticed(session_for):
    session = session_for(
        """g (float[n] x, int64[2] shape) => (float[n] a, float[?, ?] b) {
            a = Neg(x)
            sizes = Abs(shape)
            b = Reshape(a, sizes)
        }"""
    )
    x = floats(1, 2, 3, 4)
    assert_same(session.run(["b"], {"x": x[:2], "shape": ints(2, 1)}), [-x[:2, None]])
    assert_same(session.run(["a"], {"x": x}), [-x])
    assert_same(session.run(["b"], {"x": x, "shape": ints(2, 2)}), [-x.reshape(2, 2)])


@pytest.mark.parametrize("run", ["run", "run_with_ort_values"])
def test_an_output_that_is_named_twice_is_two_arrays(session_for, run):
    x = np.ones(1000, np.float32)
    first, second = map(np.asarray, getattr(session_for(HEADS), run)(["a", "a"], {"x": x}))
    first[:] = 0
    assert_same(second, -x)


def test_the_memory_is_returned_beside_new_values(session_for):
    into = np.zeros(2, np.float32)
    feeds = {"x": floats(1, 2), "z": floats(5), "at": ints(0)}
    b, a = session_for(HEADS).run_into({"b": None, "a": into}, feeds)
    assert a is into
    assert_same([a, b], [floats(-1, -2), floats(5)])


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("a = Identity(y) b = Identity(x)", lambda x, y: (y, x)),
        ("a = Add(x, y) b = Sub(x, y)", lambda x, y: (x + y, x - y)),
        ("a = MatMul(x, y) b = Transpose(y)", lambda x, y: (x @ y, y.T)),
        ("a = Neg(x) b = Identity(a)", lambda x, y: (-x, -x)),
        (
            "s = SequenceConstruct(x) a = Neg(y) b = ConcatFromSequence<axis = 0>(s)",
            lambda x, y: (-y, x),
        ),
    ],
)
def test_outputs_may_lie_over_the_inputs(session_for, nodes, expected):
    ports = "(float[2, 2] x, float[2, 2] y) => (float[2, 2] a, float[2, 2] b)"
    session = session_for(f"g {ports} {{ {nodes} }}")
    x, y = floats([1, 2], [3, 4]), floats([5, 7], [11, 13])
    # These own their elements, which the engine could otherwise share instead of copying.
    values = [sard.OrtValue.ortvalue_from_shape_and_type([2, 2], np.float32) for _ in "xy"]
    for value, array in zip(values, (x, y), strict=True):
        value.update_inplace(array)
    session.run_into(dict(zip("ab", values, strict=True)), dict(zip("xy", values, strict=True)))
    assert_same([value.numpy() for value in values], list(expected(x, y)))


def test_an_output_that_is_shifted_against_its_input(session_for):
    line = np.arange(101, dtype=np.float32)
    session_for(HEADS).run_into({"a": line[1:]}, {"x": line[:-1]})
    assert_same(line[1:], -np.arange(100, dtype=np.float32))


@pytest.mark.parametrize(("order", "expected"), [("ab", [5, -2]), ("ba", [-1, -2])])
def test_of_outputs_that_overlap_the_later_one_is_left(session_for, order, expected):
    into = np.zeros(2, np.float32)
    places = {name: {"a": into, "b": into[:1]}[name] for name in order}
    session_for(HEADS).run_into(places, {"x": floats(1, 2), "z": floats(5), "at": ints(0)})
    assert into.tolist() == expected


def test_a_cache_is_updated_where_it_lies():
    cache, step = np.zeros((1, 2**20, 1), np.float32), np.ones((1, 1, 1), np.float32)
    feeds = {"past": cache, "step": step, "at": ints(0)}
    model = make_model([node("TensorScatter", list(feeds), ["present"])], feeds, ["present"])
    session = sard.InferenceSession(model.SerializeToString(), memory_limit=cache.nbytes // 4)
    for at in range(3):
        session.run_into({"present": cache}, feeds | {"step": step * (at + 1), "at": ints(at)})
    assert cache.ravel()[:4].tolist() == [1, 2, 3, 0]


def test_only_an_overwritable_input_is_written(session_for):
    session = session_for("g (float[n] x) => (float[1] y) { t = Neg(x) y = ReduceMax(t) }")
    for writable, names, after in [(False, ["x"], 1), (True, [], 1), (True, ["x"], -1)] * 2:
        x = floats(1, 2)
        x.setflags(write=writable)
        assert session.run_into({"y": None}, {"x": x}, overwritable=names) == [-1]
        assert x[0] == after


def test_an_output_whose_shape_depends_on_data_is_copied_if_it_fits(session_for):
    session = session_for("g (float[n] x) => (int64[1, m] y) { y = NonZero(x) }")
    into = np.zeros((1, 2), np.int64)
    assert session.run_into({"y": into}, {"x": floats(0, 3, 4)})[0].tolist() == [[1, 2]]
    with pytest.raises(sard.InvalidArgument, match=r"'y' .* cannot take .* \[1, 3\]"):
        session.run_into({"y": into}, {"x": floats(2, 3, 4)})


@pytest.mark.parametrize(
    ("place", "message"),
    [
        (np.zeros(2), r"is tensor\(double\) of shape \[2\], and cannot take tensor\(float\)"),
        (np.zeros((1, 2), np.float32), r"of shape \[1, 2\], and cannot take"),
        (np.zeros(4, np.float32)[::2], "C-contiguous"),
        (np.frombuffer(bytes(8), np.float32), "writable"),
        (np.zeros(2, ">f4"), "native byte order"),
        ([0, 0], "must be bound to"),
    ],
)
def test_memory_that_cannot_take_the_output_is_refused_untouched(session_for, place, message):
    with pytest.raises(sard.InvalidArgument, match=message):
        session_for(HEADS).run_into({"a": place}, {"x": floats(1, 2)})
    assert not np.any(place)


def test_a_sequence_cannot_have_memory(session_for):
    session = session_for("g (float[n] x) => (seq(float) y) { y = SequenceConstruct(x) }")
    with pytest.raises(sard.InvalidArgument, match="'y' is a sequence .* only a tensor"):
        session.run_into({"y": floats(0)}, {"x": floats(1)})
