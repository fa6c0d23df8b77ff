"""How Python's objects become values, and back."""

import tracemalloc

import numpy as np
import pytest
from interfacemodels import MAP, OPTIONAL, SEQUENCE, echo_model, tensor_type
from onnx import TensorProto, helper
from opcheck import assert_same, load, make_model, node, sample

import sard

NUMERIC_TYPES = sorted(
    set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING}
)


def echo(type_proto, value):
    return load(echo_model(type_proto)).run(None, {"value": value})[0]


@pytest.mark.parametrize("element", NUMERIC_TYPES, ids=TensorProto.DataType.Name)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3), (40, 50)])
def test_every_element_type_comes_back_as_it_went(element, shape):
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape) % 2
    array = np.asarray(numbers).astype(helper.tensor_dtype_to_np_dtype(element))
    result = echo(tensor_type(element), array)
    assert (result.dtype, result.shape, result.tobytes()) == (array.dtype, shape, array.tobytes())
    assert not np.shares_memory(result, array)


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda x: x.T,
        lambda x: x[::-1, ::2],
        lambda x: np.broadcast_to(x[0], (5, 6)),
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1),
        lambda x: x[0, 0],
    ],
    ids=["transposed", "strided", "broadcast", "big-endian", "unaligned", "scalar"],
)
def test_any_memory_layout_works(rearrange):
    array = rearrange(sample(4, 6))
    assert_same(echo(tensor_type(TensorProto.FLOAT), array), np.asarray(array, np.float32), 0, 0)


def test_contiguous_inputs_are_not_copied():
    session = load(make_model([node("Shape", ["x"], ["y"])], {"x": sample(1, 1)}, ["y"]))

    def numpy_allocates(x):
        tracemalloc.start()
        session.run(None, {"x": x})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    x = np.ones((1000, 1000), np.float32)
    assert numpy_allocates(x) < x.nbytes / 100
    assert numpy_allocates(x.T) >= x.nbytes
    # Nor does the engine copy them: no machine has the memory for these elements.
    vast = np.lib.stride_tricks.as_strided(x, (1 << 24, 1 << 20), (4 << 20, 4))
    assert session.run(None, {"x": vast})[0].tolist() == [1 << 24, 1 << 20]


def test_inputs_are_never_written():
    x = sample(64, 64)
    before = x.copy()
    model = make_model([node("Neg", ["x"], ["n"]), node("Relu", ["n"], ["y"])], {"x": x}, ["y"])
    load(model).run(None, {"x": x})
    assert np.array_equal(x, before)


@pytest.mark.parametrize("make", [list, np.array, lambda texts: np.array(texts, object)])
def test_strings(make):
    texts = ["", "naïve", "a\0b", "日本語"]
    assert echo(tensor_type(TensorProto.STRING), make(texts)).tolist() == texts


def test_bytes_that_are_not_utf8_survive():
    text = echo(tensor_type(TensorProto.STRING), [b"\xff!"])[0]
    assert (
        echo(tensor_type(TensorProto.STRING), [text])[0].encode(errors="surrogateescape")
        == b"\xff!"
    )


def test_lists_take_the_inputs_type_but_are_never_truncated():
    assert_same(echo(tensor_type(TensorProto.FLOAT), [[1, 2.5]]), np.float32([[1, 2.5]]))
    assert_same(echo(tensor_type(TensorProto.INT32), 7), np.int32(7))
    with pytest.raises(sard.InvalidArgument, match="expected int32.*got double"):
        echo(tensor_type(TensorProto.INT32), [1.5])
    with pytest.raises(sard.InvalidArgument, match="input 'value'.*300"):
        echo(tensor_type(TensorProto.INT8), [300])
    assert_same(echo(tensor_type(TensorProto.UINT8), [np.int64(255)]), np.uint8([255]))
    for wrapping in ([np.int64(300)], [np.int64(-1)], [np.array([2**32 + 5])]):
        with pytest.raises(sard.InvalidArgument, match="input 'value'"):
            echo(tensor_type(TensorProto.UINT8), wrapping)


@pytest.mark.parametrize(
    ("type_proto", "value"),
    [
        (SEQUENCE, [sample(2), sample(3, 400)]),
        (SEQUENCE, []),
        (MAP, {"b": 1.5, "a": -2.0}),
        (MAP, {}),
        (helper.make_sequence_type_proto(MAP), [{"a": 1.0}, {"b": 2.0}, {}]),
        (OPTIONAL, sample(2)),
        (OPTIONAL, None),
        (helper.make_optional_type_proto(SEQUENCE), [sample(2)]),
    ],
)
def test_sequences_maps_and_optionals(type_proto, value):
    assert_same(echo(type_proto, value), value)


def test_an_optional_input_may_be_left_out():
    assert load(echo_model(OPTIONAL)).run(None, {}) == [None]
