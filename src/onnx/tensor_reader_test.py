import numpy as np
import pytest
from modeltext import check_refused, check_runs, field, floats, optimized
from onnx import GraphProto, ModelProto, SparseTensorProto, TensorProto, helper, numpy_helper
from opcheck import assert_same, ints, load, make_model, node

import sard

TYPES = [name for name, number in TensorProto.DataType.items() if number != TensorProto.UNDEFINED]


def holding(tensor):
    model = make_model([], {}, ["w"])
    model.graph.initializer.append(tensor)
    return model


def elements(name, count):
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    if name == "STRING":
        return np.array(["", "é", "a\0b", "long" * 9, "x"][:count], object)
    if name.startswith("COMPLEX"):
        return (np.arange(count) * (1 - 2j)).astype(dtype)
    if name == "FLOAT8E8M0":
        return floats(1, 2, 0.5, 8, 4)[:count].astype(dtype)
    return np.array([1, -2, 0, -1, 1][:count], np.int64).astype(dtype)


def content(array):
    return array.dtype, array.shape, array.tolist()


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("shape", [(5,), (2, 2), (), (0, 3)])
def test_every_type_raw_in_its_field_and_written_back(name, shape):
    want = elements(name, int(np.prod(shape))).reshape(shape)
    listed = helper.make_tensor("w", TensorProto.DataType.Value(name), shape, want.ravel())
    for tensor in (numpy_helper.from_array(want, "w"), listed):
        assert content(load(holding(tensor)).run(None, {})[0]) == content(want)
    [written] = optimized(holding(listed)).graph.initializer
    assert content(numpy_helper.to_array(written)) == content(want)


def test_any_nonzero_byte_is_true():
    tensor = TensorProto(name="w", data_type=TensorProto.BOOL, dims=[3], raw_data=b"\0\2\xff")
    assert load(holding(tensor)).run(None, {})[0].tobytes() == b"\0\1\1"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "needs 12 bytes of data, but has 8"),
        ({"dims": [1], "float_data": [1, 2]}, "needs 4 bytes of data, but has 8"),
        ({"dims": [2**40]}, "but has 0"),
        ({"dims": [2], "data_type": TensorProto.INT64, "int64_data": [1]}, "needs 2 entries"),
        ({"dims": [2], "data_type": TensorProto.STRING, "string_data": [b""]}, "needs 2 strings"),
        ({"dims": [1], "data_type": TensorProto.STRING, "raw_data": b"x"}, "cannot be stored"),
        ({"dims": [-1, -1], "float_data": [1]}, "negative"),
        ({"dims": [2**32, 2**32]}, "overflow|too large"),
        ({"dims": [1] * 17, "float_data": [1]}, "16"),
        ({"data_type": 99}, "99"),
    ],
)
def test_wrong_tensors(fields, message):
    tensor = TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields})
    check_refused(holding(tensor), f"tensor 'w'.*({message})", sard.SardError)


def sparse_model(values, indices, as_attribute=False):
    tensor = helper.make_sparse_tensor(
        numpy_helper.from_array(values, "w"), numpy_helper.from_array(indices), [2, 3]
    )
    if as_attribute:
        return make_model([node("Constant", [], ["w"], sparse_value=tensor)], {}, ["w"])
    model = make_model([node("Identity", ["w"], ["y"])], {}, ["y"])
    model.graph.sparse_initializer.append(tensor)
    return model


@pytest.mark.parametrize("indices", [ints(1, 5), np.array([[0, 1], [1, 2]])])
@pytest.mark.parametrize("as_attribute", [False, True])
def test_sparse_tensors(indices, as_attribute):
    want = floats([0, 7, 0], [0, 0, 8])
    check_runs(sparse_model(floats(7, 8), indices, as_attribute), ({}, [want]))
    texts = np.array([["", "a", ""], ["", "", "b"]], object)
    check_runs(sparse_model(np.array(["a", "b"], object), indices, as_attribute), ({}, [texts]))
    check_runs(sparse_model(floats(), indices[:0], as_attribute), ({}, [0 * want]))


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        (ints(6), "out of range"),
        (ints(-1), "out of range"),
        (np.array([[0, 3]]), "out of range"),
        (ints(0, 1), "cannot have indices"),
    ],
)
def test_wrong_sparse_indices(indices, message):
    check_refused(sparse_model(floats(7), indices), message)


def test_a_tensor_that_its_attribute_does_not_select_is_not_read():
    model = make_model([node("Constant", [], ["y"], value_floats=[3.0])], {}, ["y"])
    unselected = sparse_model(floats(7), ints(0)).graph.sparse_initializer[0]
    unselected.dims[:] = [2**25, 2**25]
    model.graph.node[0].attribute[0].sparse_tensor.CopyFrom(unselected)
    check_runs(model, ({}, [floats(3)]))


@pytest.mark.parametrize("repeated", ["values", "indices"])
def test_only_the_last_of_a_sparse_tensors_repeated_fields_is_read(repeated):
    model = sparse_model(floats(7), ints(4))
    without_data = TensorProto(data_type=TensorProto.INT64, dims=[9])
    sparse = SparseTensorProto(**{repeated: without_data}).SerializeToString()
    sparse += model.graph.sparse_initializer.pop().SerializeToString()
    graph = model.graph.SerializeToString()
    graph += field(GraphProto.SPARSE_INITIALIZER_FIELD_NUMBER, sparse)
    model.ClearField("graph")
    content = model.SerializeToString() + field(ModelProto.GRAPH_FIELD_NUMBER, graph)
    assert_same(sard.InferenceSession(content).run(None, {}), [floats([0, 0, 0], [0, 7, 0])])
