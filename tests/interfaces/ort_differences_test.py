"""Where Sard's side of ONNX Runtime's interface refuses, or promises more."""

import copy
import gc
import multiprocessing
import queue
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from interfacemodels import WEIGHT, affine_case, affine_model, save
from modeltext import floats, parse
from opcheck import assert_same, load, make_model, node
from programs import cli_error, cli_json

import sard
from sard import OrtValue

FEEDS, (SUM, SIGN) = affine_case()
MODEL = affine_model().SerializeToString()


def bound_inputs(session):
    binding = session.io_binding()
    for name, array in FEEDS.items():
        binding.bind_cpu_input(name, array)
    return binding


def test_a_view_outlives_its_value_and_session():
    view = sard.InferenceSession(MODEL).run_with_ort_values(["sum"], FEEDS)[0].numpy()
    gc.collect()
    sard.InferenceSession(MODEL).run(None, {"x": SUM, "y": SUM})
    assert_same(view, SUM)


def test_a_read_only_array_is_never_written():
    frozen = np.frombuffer(bytes(8), np.float32)
    OrtValue.ortvalue_from_numpy(frozen).update_inplace(floats(1, 2))
    assert not frozen.any()


@pytest.mark.parametrize(
    "array",
    [np.array(["a", "é"], object), np.array([1, -2], ml_dtypes.int4), SUM.T, SUM[:0], floats(1)[0]],
)
def test_a_value_holds_any_array(array):
    assert_same(OrtValue.ortvalue_from_numpy(array).numpy(), np.asarray(array))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: OrtValue.ortvalue_from_numpy(SUM, "cuda", 0), "no device 'cuda'"),
        (lambda: OrtValue.ortvalue_from_numpy(SUM).update_inplace(SUM[:1]), r"shape \[1, 3\]"),
        (lambda: OrtValue.ortvalue_from_numpy(SUM).update_inplace(SUM > 0), r"tensor\(bool\)"),
        (lambda: OrtValue.ortvalue_from_numpy_with_onnx_type(SUM, 16), "not as wide"),
        (lambda: OrtValue.ortvalue_from_numpy_with_onnx_type(SUM, 22), "narrower than a byte"),
        (lambda: OrtValue.ortvalue_from_shape_and_type([-1], np.float32), "negative"),
        (lambda: OrtValue.ortvalue_from_shape_and_type([1], 99), "not an element type"),
        (lambda: sard.SessionOptions().add_free_dimension_override_by_name("n", -1), "0 or more"),
        (lambda: sard.SessionOptions().add_initializer("w", None), "as an OrtValue"),
        (lambda: sard.InferenceSession(MODEL, None, [3]), "a provider is a name"),
        (lambda: sard.InferenceSession(MODEL, None, ["a", "b"], [{}]), "one dict for each"),
        (lambda: sard.InferenceSession(b"\x14\0\0\0ORTM\0\0"), r"\.ort format; use the \.onnx"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(sard.SardError, match=message):
        mistake()


def test_a_wrong_output_binding_overwrites_nothing():
    session = sard.InferenceSession(MODEL)
    binding = bound_inputs(session)
    with pytest.raises(sard.InvalidArgument, match="no output is bound"):
        session.run_with_iobinding(binding)
    total = np.zeros_like(SUM)
    binding.bind_ortvalue_output("sum", OrtValue.ortvalue_from_numpy(total))
    binding.bind_ortvalue_output("sign", OrtValue.ortvalue_from_numpy(floats(0)))
    with pytest.raises(sard.InvalidArgument, match=r"'sign' is .* \[1\], and cannot take .*2, 3"):
        session.run_with_iobinding(binding)
    assert not total.any()
    binding.bind_output("sign")
    with pytest.raises(sard.InvalidArgument, match="'sign' has no value"):
        binding.get_outputs()


def test_one_value_may_be_bound_as_input_and_output():
    session = sard.InferenceSession(MODEL)
    binding, state = bound_inputs(session), OrtValue.ortvalue_from_numpy(0 * SUM)
    binding.bind_ortvalue_input("y", state)
    binding.bind_ortvalue_output("sum", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert_same(state.numpy(), 3 * FEEDS["x"] * WEIGHT)


def test_describing_outputs_does_not_make_the_passes_trust_names():
    """Were the two `n` taken for one size, the Expand would change nothing."""
    nodes = "s = Shape(y) z = Expand(x, s)"
    session = load(parse(f"g (float[n] x, float[n] y) => (float[] z) {{ {nodes} }}"))
    assert session.get_outputs()[0].shape == ["n"]
    assert_same(session.run(None, {"x": [1], "y": [0, 0]}), [floats(1, 1)])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("session.set_denormal_as_zero", "1"),
        ("optimization.enable_gelu_approximation", "1"),
        ("session.save_model_format", "ORT"),
    ],
)
def test_an_entry_that_would_change_results_is_refused(key, value):
    with pytest.raises(sard.Unsupported, match=f"{key}={value}"):
        sard.SessionOptions().add_session_config_entry(key, value)


def test_the_entry_for_external_data_is_honoured(tmp_path):
    model = make_model([node("Neg", ["w"], ["y"])], {}, ["y"], {"w": WEIGHT})
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    options = sard.SessionOptions()
    plain = copy.copy(options)
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    content = (tmp_path / "m.onnx").read_bytes()
    assert_same(sard.InferenceSession(content, options).run(None, {}), [-WEIGHT])
    with pytest.raises(sard.SardError, match="folder"):
        sard.InferenceSession(content, plain)


def test_the_entry_against_the_cpu_is_honoured():
    options = sard.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    with pytest.raises(sard.InvalidArgument, match="only the CPU"), pytest.warns(match="CUDA"):
        sard.InferenceSession(MODEL, options, ["CUDAExecutionProvider"])


def test_the_ort_format_is_not_written(tmp_path):
    with pytest.raises(sard.Unsupported, match=r"\.ort format"):
        sard.InferenceSession(
            MODEL, sard.SessionOptions(optimized_model_filepath=tmp_path / "m.ort")
        )


def test_a_callbacks_exception_is_shown(monkeypatch):
    shown = queue.Queue()
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: shown.put(kind))
    sard.InferenceSession(MODEL).run_async(None, FEEDS, lambda *_: 1 / 0, None)
    assert shown.get(timeout=60) is ZeroDivisionError


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_run_async_works_after_a_fork():
    session = sard.InferenceSession(MODEL)

    def run_and_wait():
        answers = queue.Queue()
        session.run_async(None, FEEDS, lambda results, *_: answers.put(results), None)
        assert_same(answers.get(timeout=30), [SUM, SIGN])

    run_and_wait()
    child = multiprocessing.get_context("fork").Process(target=run_and_wait)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_the_command_line_fixes_a_dimension(tmp_path):
    command = ["run", save(affine_model(), tmp_path), "--random", "--precision", "bf16"]
    assert cli_json(*command, "--fix-dim", "batch=4")["outputs"][0]["shape"] == [4, 3]
    assert "expected float[4, 3]" in cli_error(*command, "--fix-dim=batch=4", "--shape=x=2x3")
    assert "no input has a dimension named 'n'" in cli_error(*command, "--fix-dim", "n=4")
    assert "--fix-dim NAME=SIZE" in cli_error(*command, "--fix-dim", "batch")


def test_changing_a_ports_shape_changes_no_later_answer():
    session = load(parse("g (float[N] x) => (float[N] y) { y = Neg(x) }"))
    for ports in (session.get_inputs, session.get_outputs):
        ports()[0].shape[0] = 1
        assert ports()[0].shape == ["N"]


def test_copies_of_a_bound_sequence_share_no_memory():
    session = load(parse("g (float[N] x) => (seq(float) y) { y = SequenceConstruct(x) }"))
    binding = session.io_binding()
    binding.bind_cpu_input("x", np.zeros(1000, np.float32))
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    binding.copy_outputs_to_cpu()[0][0][:] = 1
    assert not binding.copy_outputs_to_cpu()[0][0].any()
