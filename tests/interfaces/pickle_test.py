"""A session pickles by content, with its options."""

import copy
import multiprocessing
import os
import pickle
import pydoc
import tracemalloc

import numpy as np
import onnx
import pytest
from interfacemodels import affine_case, affine_model, save
from opcheck import assert_same, make_model, node

import sard

FEEDS, RESULTS = affine_case()


def again(session):
    return pickle.loads(pickle.dumps(session))


def test_the_copy_needs_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = sard.InferenceSession(save(affine_model(), tmp_path).name)
    monkeypatch.chdir("/")
    pickled = pickle.dumps(session)
    (tmp_path / "model.onnx").unlink()
    arrived = pickle.loads(pickled)
    for other in (arrived, again(arrived), copy.deepcopy(arrived)):
        assert_same(other.run(None, FEEDS), RESULTS)
        assert other.get_inputs() == session.get_inputs()


def test_bytes_that_change_later_do_not_reach_the_copy():
    content = bytearray(affine_model().SerializeToString())
    session = sard.InferenceSession(content)
    content[:] = bytes(len(content))
    assert_same(again(session).run(None, FEEDS), RESULTS)


def test_the_options_are_those_of_the_load(tmp_path):
    written = tmp_path / "optimized.onnx"
    options = sard.SessionOptions(extra_outputs=["scaled"], optimized_model_filepath=written)
    options.add_free_dimension_override_by_name("batch", 2)
    options.intra_op_num_threads = 3
    session = sard.InferenceSession(affine_model().SerializeToString(), options)
    options.extra_outputs.clear()
    options.intra_op_num_threads = 1
    written.unlink()
    other = again(session)
    assert other.get_outputs()[-1] == sard.NodeArg("scaled", "tensor(float)", [2, 3])
    assert other.get_session_options().intra_op_num_threads == 3
    assert not written.exists()


def twice(x):
    return 2 * x


class Labelled(sard.InferenceSession):
    def __init__(self, label):
        options = sard.SessionOptions()
        options.register_op("mine", "Twice", twice)
        nodes = [node("Twice", ["x"], ["y"], domain="mine")]
        model = make_model(nodes, {"x": FEEDS["x"]}, ["y"], opset={"": 21, "mine": 1})
        super().__init__(model.SerializeToString(), options)
        self.label = label


def test_subclasses_and_python_operators():
    other = again(Labelled("cat"))
    assert (type(other), other.label) == (Labelled, "cat")
    assert_same(other.run(None, {"x": FEEDS["x"]}), [2 * FEEDS["x"]])


def test_a_new_process(tmp_path):
    session = sard.InferenceSession(save(affine_model(), tmp_path))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_same(pool.apply(session.run, (None, FEEDS)), RESULTS)


def overwrite(path):
    """With content of the same size, and under the old time."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"Add", b"Sub"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "message"), [(overwrite, "has changed"), (os.remove, "cannot be read again")]
)
def test_a_file_that_has_changed_is_refused(tmp_path, change, message):
    for _ in range(20):  # Most of these happen within one tick of the file system's clock.
        path = save(affine_model(), tmp_path)
        session = sard.InferenceSession(path)
        change(path)
        with pytest.raises(sard.FileError, match=f"model.onnx' {message}"):
            pickle.dumps(session)
        assert_same(session.run(None, FEEDS), RESULTS)


def test_no_copy_of_a_file_is_kept(tmp_path):
    weights = {"w": np.ones(2_000_000, np.float32)}
    model = make_model([node("Add", ["x", "w"], ["y"])], {"x": weights["w"]}, ["y"], weights)
    onnx.save(model, tmp_path / "model.onnx")
    tracemalloc.start()
    session = sard.InferenceSession(tmp_path / "model.onnx")
    assert len(pickle.dumps(session)) > 8_000_000
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000


class Written:
    """Pickles as an object of the named class, with this state or these arguments."""

    def __init__(self, class_name, state=None, arguments=None):
        self.cls, self.state, self.arguments = pydoc.locate(class_name), state, arguments

    def __reduce__(self):
        if self.arguments is not None:
            return self.cls, self.arguments
        return blank, (self.cls,), self.state


def blank(cls):
    return cls.__new__(cls)


@pytest.mark.parametrize(("domain", "name"), [("mine", "Twice"), ("com.microsoft", "Unique")])
def test_a_pickle_of_release_0_1_0_opens(domain, name):
    """That release had no built-in Unique in this domain."""
    operator = {
        "domain": domain,
        "name": name,
        "function": twice,
        "output_types": (),
        "pure": False,
        "replaces_builtin": False,
    }
    fields = {
        "intra_op_num_threads": 2,
        "memory_limit": 2**30,
        "graph_optimization_level": Written("sard.options.GraphOptimizationLevel", arguments=(99,)),
        "precision": "bf16",
        "disabled_passes": [
            "fold_constants",
            "pair_products",
            "round_products",
            "choose_integer_layouts",
        ],
        "external_data_folder": "",
        "optimized_model_filepath": "",
        "extra_outputs": ["sum"],
        "enable_profiling": False,
        "profile_file_prefix": "sard_profile",
        "inter_op_num_threads": 0,
        "execution_mode": Written("sard.ort_tuning.ExecutionMode", arguments=(0,)),
        "execution_order": Written("sard.ort_tuning.ExecutionOrder", arguments=(0,)),
        "enable_cpu_mem_arena": True,
        "enable_mem_pattern": True,
        "enable_mem_reuse": True,
        "use_deterministic_compute": False,
        "use_per_session_threads": True,
        "log_severity_level": -1,
        "log_verbosity_level": 0,
        "logid": "",
        "_custom_ops": (Written("sard.custom_ops.PythonOp", operator),),
        "_fixed_dims": {"batch": 2},
        "_denoted_dims": {},
        "_config_entries": {"session.intra_op.allow_spinning": "0"},
    }
    x, w = np.float32([1, 2]), np.float32([10, 20])
    nodes = [node("Add", ["x", "w"], ["sum"]), node(name, ["sum"], ["y"], domain=domain)]
    model = make_model(nodes, {"x": x}, ["y"], {"w": w}, opset={"": 21, domain: 1})
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "w.bin")
    model.graph.initializer[0].ClearField("raw_data")
    content = (model.SerializeToString(), {"w.bin": w.tobytes()})
    recipe = {
        "origin": Written("sard.origin.Origin", arguments=content),
        "options": Written("sard.options.SessionOptions", (None, fields)),
        "providers": {"CPUExecutionProvider": {}},
    }
    port = Written("sard.session.NodeArg", {"name": "x", "type": "tensor(float)", "shape": [2]})
    state = {"_recipe": Written("sard.session._Recipe", recipe), "_input_args": [port]}

    session = again(Written("sard.session.InferenceSession", state))
    assert_same(session.run(None, {"x": x}), [2 * (x + w), x + w])
    assert session.get_inputs() == [sard.NodeArg("x", "tensor(float)", [2])]
    options = session.get_session_options()
    assert options.memory_limit == 2**30
    assert (options.precision, options.disabled_passes) == ("fp32", ["fold_constants"])
