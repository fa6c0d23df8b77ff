"""The Python interface, as ONNX Runtime's users spell it."""

import ast
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from interfacemodels import WEIGHT, affine_case, affine_model, save
from opcheck import assert_same, load, make_model, node
from programs import ROOT

import sard


@pytest.fixture(scope="module")
def session():
    return load(affine_model())


@pytest.mark.parametrize("spell", [str, lambda path: path, lambda path: path.read_bytes()])
def test_loads_paths_and_bytes(tmp_path, spell):
    path = save(affine_model(), tmp_path, "modèle.onnx")
    session = sard.InferenceSession(spell(path), providers=["CPUExecutionProvider"])
    path.write_bytes(b"overwritten")
    feeds, expected = affine_case()
    assert_same(session.run(None, feeds), expected)


def test_describes_the_model(session):
    assert session.get_inputs() == [
        sard.NodeArg(name, "tensor(float)", ["batch", 3]) for name in "xy"
    ]
    assert [output.name for output in session.get_outputs()] == ["sum", "sign"]
    assert session.get_overridable_initializers() == [sard.NodeArg("w", "tensor(float)", [3])]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.graph_name) == ("tests", "test")
    assert meta.custom_metadata_map == {"labels": "cat,dog"}
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_outputs_come_in_the_order_asked_for(session):
    feeds, (total, sign) = affine_case()
    assert_same(session.run(["sign", "sum"], feeds), [sign, total])
    assert_same(session.run(output_names=("sign",), input_feed=feeds, run_options=None), [sign])
    assert_same(session.run([], types.MappingProxyType(feeds)), [total, sign])


def test_an_override_lasts_for_one_run(session):
    feeds, expected = affine_case()
    assert_same(session.run(["sum"], {**feeds, "w": 0 * WEIGHT}), [feeds["y"]])
    assert_same(session.run(None, feeds), expected)


def test_results_belong_to_the_caller():
    session = load(affine_model())
    feeds, expected = affine_case(1000)
    first = session.run(None, feeds)
    session.run(None, {"x": feeds["y"], "y": feeds["x"]})[0][:] = 7
    del session
    assert_same(first, expected)
    assert first[0].flags.writeable


def test_many_threads_with_mixed_shapes_and_failures(session):
    def work(batch):
        feeds, expected = affine_case(batch)
        for _ in range(50):
            with pytest.raises(sard.RunFailed):
                session.run(None, {"x": feeds["x"], "y": np.zeros((batch + 1, 3), np.float32)})
            assert np.array_equal(session.run(None, feeds)[0], expected[0])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, [2, 3, 17, 400, 5, 30_000]))


def test_a_run_releases_the_gil():
    """With switching off, another thread can get the lock only if `run` gives it up."""
    x = np.ones(1 << 18, np.float32)
    session = load(make_model([node("Sin", ["x"], ["y"])], {"x": x}, ["y"]), threads=1)
    go, went = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and went.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        for _ in range(5000):
            if not went:
                session.run(None, {"x": x})
        assert went
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize("level", list(sard.GraphOptimizationLevel))
@pytest.mark.parametrize("threads", [0, 1, 3])
def test_every_level_and_thread_count(level, threads):
    feeds, expected = affine_case()
    assert_same(load(affine_model(), level, threads).run(None, feeds), expected)


@pytest.mark.parametrize("precision", ["fp32", "fast", "bf16", "fp16"])
def test_every_precision_loads_on_any_hardware(precision):
    options = sard.SessionOptions(precision=precision)
    session = sard.InferenceSession(affine_model().SerializeToString(), options)
    feeds, expected = affine_case()
    assert_same(session.run(None, feeds), expected)


def test_an_unknown_precision_is_refused():
    options = sard.SessionOptions(precision="int8")
    with pytest.raises(sard.InvalidArgument, match="'int8'.*'bf16'"):
        sard.InferenceSession(affine_model().SerializeToString(), options)


def test_extra_outputs_follow_the_models_own():
    options = sard.SessionOptions(extra_outputs=["scaled"])
    session = sard.InferenceSession(affine_model().SerializeToString(), options)
    feeds, expected = affine_case()
    assert_same(session.run(None, feeds), [*expected, feeds["x"] * WEIGHT])


@pytest.mark.parametrize(
    ("disabled", "left"), [([], ["Add"]), (["fold_constants"], ["Neg", "Add"])]
)
def test_the_optimized_model_shows_which_passes_ran(tmp_path, disabled, left):
    nodes = [node("Neg", ["w"], ["n"]), node("Add", ["x", "n"], ["y"])]
    model = make_model(nodes, {"x": WEIGHT}, ["y"], {"w": WEIGHT})
    options = sard.SessionOptions(disabled_passes=disabled)
    options.optimized_model_filepath = tmp_path / "optimized.onnx"
    sard.InferenceSession(model.SerializeToString(), options)
    assert [n.op_type for n in onnx.load(tmp_path / "optimized.onnx").graph.node] == left


def test_a_missing_provider_warns_and_the_cpu_takes_over():
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not available"):
        session = sard.InferenceSession(
            affine_model().SerializeToString(), providers=[("CUDAExecutionProvider", {})]
        )
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_lists_its_operators():
    sign = next(entry for entry in sard.operators() if entry.name == "Sign")
    assert (sign.domain, sign.since, sign.signature) == ("", 9, "input:T -> output:T")
    assert "int64" in sign.types["T"]


def test_the_package_and_the_library_have_one_version():
    assert f'\nversion = "{sard.__version__}"\n' in (ROOT / "pyproject.toml").read_text()


def test_the_stubs_match_the_native_module():
    stub = ast.parse((ROOT / "python/sard/_native.pyi").read_text())
    scopes = [(stub, sard._native)]
    scopes += [
        (item, getattr(sard._native, item.name))
        for item in stub.body
        if isinstance(item, ast.ClassDef)
    ]
    for tree, native in scopes:
        declared = {
            item.name for item in tree.body if isinstance(item, ast.FunctionDef | ast.ClassDef)
        }
        assert declared - {"__init__"} == {
            name for name in vars(native) if not name.startswith("__")
        }


def test_one_element_may_stand_for_a_scalar():
    """sherpa-onnx gives Silero's detector its sampling rate so."""
    model = make_model([node("Neg", ["x"], ["y"])], {"x": np.array(1)}, ["y"], static=True)
    session = sard.InferenceSession(model.SerializeToString())
    assert session.run(None, {"x": np.array([7])})[0].tolist() == -7
    with pytest.raises(sard.InvalidArgument, match="wrong shape"):
        session.run(None, {"x": np.array([7, 8])})
