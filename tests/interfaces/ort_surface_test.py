"""ONNX Runtime's ways to hold values and run models. Each test also runs on it, as the oracle."""

import gc
import queue

import numpy as np
import onnx
import onnxruntime
import pytest
from interfacemodels import affine_case, affine_model
from modeltext import floats, parse
from opcheck import assert_same

import sard

FEEDS, (SUM, SIGN) = affine_case()


@pytest.fixture(params=[sard, onnxruntime], ids=["sard", "ort"])
def ort(request):
    return request.param


def open_session(ort, model, options=None, **keywords):
    model.ir_version = 10
    options = options or ort.SessionOptions()
    options.intra_op_num_threads = 2  # ONNX Runtime's run_async needs a pool.
    options.log_severity_level = 4
    return ort.InferenceSession(model.SerializeToString(), options, **keywords)


@pytest.fixture
def session(ort):
    return open_session(ort, affine_model())


def test_a_value_shares_its_array_and_keeps_it_alive(ort):
    array = np.arange(6, dtype=np.int32).reshape(2, 3)
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type()) == ([2, 3], "tensor(int32)")
    assert (value.element_type(), value.tensor_size_in_bytes()) == (onnx.TensorProto.INT32, 24)
    assert (value.data_ptr(), value.device_name()) == (array.ctypes.data, "cpu")
    assert value.is_tensor() and value.has_value()
    assert not value.is_tensor_sequence() and not value.is_sparse_tensor()
    value.update_inplace(array[::-1].copy())
    assert array.tolist() == [[3, 4, 5], [0, 1, 2]]
    del array
    gc.collect()
    assert np.asarray(value).tolist() == np.from_dlpack(value).tolist() == [[3, 4, 5], [0, 1, 2]]


@pytest.mark.parametrize("element", [np.float16, onnx.TensorProto.FLOAT16])
def test_a_value_from_shape_and_type(ort, element):
    value = ort.OrtValue.ortvalue_from_shape_and_type((2, 1), element)
    value.numpy()[...] = 7
    assert_same(value.numpy(), np.full((2, 1), 7, np.float16))


def test_bits_as_another_type(ort):
    bits = np.array([0x3F80, 0xC000], np.uint16)
    value = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    model = parse("g (bfloat16[2] x) => (float[2] y) { y = Cast<to = 1>(x) }")
    assert_same(open_session(ort, model).run(None, {"x": value}), [floats(1, -2)])


def test_results_as_values_feed_the_next_run(ort, session):
    feeds = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in FEEDS.items()}
    sign, total = session.run_with_ort_values(["sign", "sum"], feeds)
    assert isinstance(sign, ort.OrtValue)
    assert_same([total.numpy(), sign.numpy()], [SUM, SIGN])
    assert_same(session.run(["sum"], {"x": 0 * SUM, "y": total}), [SUM])


def test_a_sequence_as_a_value(ort):
    make = parse("g (float[2] x) => (seq(float[2]) s) { s = SequenceConstruct(x, x) }")
    count = parse("g (seq(float[2]) s) => (int64 n) { n = SequenceLength(s) }")
    x = ort.OrtValue.ortvalue_from_numpy(floats(1, 2))
    (items,) = open_session(ort, make).run_with_ort_values(None, {"x": x})
    assert items.is_tensor_sequence() and not items.is_tensor()
    assert items.data_type() == "seq(tensor(float))"
    assert open_session(ort, count).run_with_ort_values(None, {"s": items})[0].numpy() == 2


def test_a_binding_reads_and_writes_the_callers_memory(session):
    x, y, total = FEEDS["x"].copy(), FEEDS["y"].copy(), np.zeros_like(SUM)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_input("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    binding.bind_output("sign")
    binding.bind_output("sum", "cpu", 0, np.float32, total.shape, total.ctypes.data)
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    assert_same(total, SUM)
    copies = binding.copy_outputs_to_cpu()
    y += 1
    session.run_with_iobinding(binding)
    assert_same(total, SUM + 1)
    assert_same(copies, [SIGN, SUM])
    assert binding.get_outputs()[1].data_ptr() == total.ctypes.data


def test_a_binding_of_values_and_clearing_it(ort, session):
    binding = ort.IOBinding(session)
    for name, array in FEEDS.items():
        binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(array))
    binding.bind_output("sign")
    binding.clear_binding_outputs()
    total = ort.OrtValue.ortvalue_from_shape_and_type(SUM.shape, np.float32)
    binding.bind_ortvalue_output("sum", total)
    session.run_with_iobinding(binding, ort.RunOptions())
    assert_same([total.numpy(), *binding.copy_outputs_to_cpu()], [SUM, SUM])
    binding.clear_binding_inputs()
    with pytest.raises(RuntimeError, match="(?i)missing input"):
        session.run_with_iobinding(binding)


def test_run_async(session):
    answers = queue.Queue()
    session.run_async(["sign"], FEEDS, lambda *answer: answers.put(answer), "mine")
    results, user_data, message = answers.get(timeout=60)
    assert_same(results, [SIGN])
    assert (user_data, message) == ("mine", "")
    wrong = {**FEEDS, "x": np.zeros((2, 4), np.float32)}
    session.run_async(["sign"], wrong, lambda *answer: answers.put(answer), None)
    results, _, message = answers.get(timeout=60)
    assert results == [] and "x" in message


def test_lists_as_inputs(session):
    assert_same(session.run([], {name: x.tolist() for name, x in FEEDS.items()}), [SUM, SIGN])


def test_a_free_dimension_override(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    options.add_free_dimension_override_by_name("absent", 5)
    session = open_session(ort, affine_model(), options)
    assert [port.shape for port in session.get_inputs() + session.get_outputs()] == [[2, 3]] * 4
    assert_same(session.run(None, FEEDS), [SUM, SIGN])
    with pytest.raises(Exception, match="[Ee]xpected"):
        session.run(None, affine_case(3)[0])


def test_an_override_by_denotation(ort):
    model = parse("g (float[rows, columns] x) => (float[] y) { y = Transpose(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_denotation("DATA_BATCH", 4)
    session = open_session(ort, model, options)
    assert session.get_inputs()[0].shape == [4, "columns"]
    assert session.get_outputs()[0].shape == ["columns", 4]


@pytest.mark.parametrize(
    ("declared", "nodes", "shape"),
    [
        ("[]", "z = Transpose(x)", [3, "batch"]),
        ("[]", "z = Add(x, y)", ["batch", 3]),
        ("[]", "t = Transpose(w) z = MatMul(x, t)", ["batch", "words"]),
        ("[?, ?]", "z = Neg(w)", ["words", 3]),
        ("[rows, columns]", "z = Neg(x)", ["rows", 3]),
    ],
)
def test_output_shapes_are_inferred_with_the_inputs_names(ort, declared, nodes, shape):
    inputs = "float[batch, 3] x, float[batch, 3] y, float[words, 3] w"
    model = parse(f"g ({inputs}) => (float{declared} z) {{ {nodes} }}")
    assert open_session(ort, model).get_outputs()[0].shape == shape


@pytest.mark.parametrize(
    "keywords",
    [
        {"providers": [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]},
        {"providers": ["CPUExecutionProvider"], "provider_options": [{}]},
        {"disabled_optimizers": ["ConstantFolding"]},
    ],
)
def test_ways_to_name_the_provider(ort, keywords):
    session = open_session(ort, affine_model(), **keywords)
    session.disable_fallback()
    session.set_providers(["CPUExecutionProvider"])
    assert session.get_providers() == list(session.get_provider_options())
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert_same(session.run(None, FEEDS), [SUM, SIGN])


def test_tuning_is_accepted(ort):
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.execution_order = ort.ExecutionOrder.PRIORITY_BASED
    options.inter_op_num_threads, options.enable_mem_pattern = 2, False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.set_denormal_as_zero", "0")
    run_options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    run_options.logid = "request 1"
    session = open_session(ort, affine_model(), options)
    assert_same(session.run(None, FEEDS, run_options), [SUM, SIGN])
    kept = session.get_session_options()
    assert kept.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert run_options.get_run_config_entry("disable_synchronize_execution_providers") == "1"
    with pytest.raises(RuntimeError):
        options.get_session_config_entry("absent")


@pytest.mark.parametrize(
    "name",
    ["ExecutionMode", "ExecutionOrder", "GraphOptimizationLevel", "OrtAllocatorType", "OrtMemType"],
)
def test_the_enums_have_the_same_members(name):
    ours, theirs = (getattr(engine, name).__members__ for engine in (sard, onnxruntime))
    assert ours == {member: int(value) for member, value in theirs.items()}
