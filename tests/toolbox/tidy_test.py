"""`sard tidy`. ONNX Runtime judges the results."""

import os
import resource
import signal

import numpy as np
import onnx
import pytest
from interfacemodels import save
from modeltext import FALSE, TRUE, floats, function, op_types, parse
from onnx import helper, numpy_helper
from opcheck import assert_same, load, run_ort, sample
from programs import BUILD, cli, cli_error, cli_json
from tidycheck import tidy_twice

SARD = str(BUILD / "cli/sard")
X = {"x": floats(1, -2, 3)}
UNKNOWN_FIELD = b"\xa2\x38\x03odd"  # number 900


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tidied(model, *flags, feeds=()):
    """The model after `sard tidy`, which must give the same outputs for each of the feeds."""
    onnx.save(model, "in.onnx")
    result = onnx.load(tidy_twice("in.onnx", ".", *flags)[0])
    for one in feeds:
        expected = run_ort(model, one)
        assert_same(run_ort(result, one), expected)
        assert_same(load(result).run(None, one), expected)
    return result


def notes(*flags):
    return "\n".join(cli_json("tidy", "in.onnx", "-o", "noted.onnx", *flags)["notes"])


def names(items):
    return [item.name for item in items]


def domains(model):
    return [opset.domain for opset in model.opset_import]


def shapes(ports):
    return [
        [dim.dim_param or dim.dim_value or None for dim in port.type.tensor_type.shape.dim]
        for port in ports
    ]


def test_dead_nodes_and_weights_go_from_every_graph():
    model = parse("""
        g (float[3] x, bool c, float spare, float knob) => (float[3] y)
        <float[3] used = {1, 2, 3}, float[3] dead = {4, 5, 6}, float knob = {1}, float[3] gone> {
            gone = Mul(x, dead)
            only_for_dead = Neg(x)
            captured = Add(x, used)
            y = If(c) <
                then_branch = a () => (float[3] t) { u = Abs(only_for_dead) t = Relu(captured) },
                else_branch = b () => (float[3] e) {
                    k = Constant<value_float = 2.0>() e = Mul(x, k) }>
        }""")
    feeds = [{**X, "c": c, "spare": np.array(0, np.float32)} for c in (TRUE, FALSE)]
    graph = tidied(model, feeds=feeds).graph
    assert op_types(graph) == ["Add", "If"]
    assert [op_types(attribute.g) for attribute in graph.node[1].attribute] == [["Relu"], ["Mul"]]
    assert names(graph.initializer) == ["used", "knob"]
    assert names(graph.input) == ["x", "c", "spare", "knob"]
    assert "gone" not in names(graph.value_info)


def test_opsets_are_judged_by_subgraphs_and_functions_too():
    text = """
        g (float[3] x, bool c) => (float[3] y) {
            y = If(c) <then_branch = a () => (float[3] t) { t = com.microsoft.Gelu(x) },
                       else_branch = b () => (float[3] e) { e = local.f(x) }>
        }
        <domain: "local", opset_import: ["ai.onnx.ml": 3, "idle": 1]>
        f (a) => (b) { b = ai.onnx.ml.Binarizer(a) }"""
    imports = {"ai.onnx.ml": 3, "com.microsoft": 1, "ai.onnx.preview.training": 1, "idle": 7}
    model = parse(text, **imports)
    result = tidied(model, feeds=[{**X, "c": TRUE}, {**X, "c": FALSE}])
    model.graph.node.append(helper.make_node("Unheard", ["x"], ["dead"], domain="idle"))
    assert tidied(model) == result
    assert domains(result) == ["", "local", "ai.onnx.ml", "com.microsoft"]
    assert domains(result.functions[0]) == ["ai.onnx.ml"]


def test_one_opset_always_stays():
    assert domains(tidied(parse("g (float[3] x) => (float[3] x) {}"), feeds=[X])) == [""]
    only_ml = parse(
        "g (float[3] x) => (float[3] y) { y = ai.onnx.ml.Binarizer(x) }", **{"ai.onnx.ml": 1}
    )
    assert domains(tidied(only_ml, feeds=[X])) == ["ai.onnx.ml"]


def test_every_kind_of_constant_becomes_an_initializer():
    model = parse("""
        g () => (int64 a, int64[2] b, float c, float[2] d, string e, string[2] f, double[1] h) {
            a = Constant<value_int = -3>()
            b = Constant<value_ints = [1, 2]>()
            c = Constant<value_float = 0.5>()
            d = Constant<value_floats = [1.5, 2.5]>()
            e = Constant<value_string = "one">()
            f = Constant<value_strings = ["", "two"]>()
            h = Constant<value = double[1] {7}>()
        }""")
    model.graph.node[0].doc_string = "a note"
    graph = tidied(model, feeds=[{}]).graph
    assert (op_types(graph), graph.initializer[0].doc_string) == ([], "a note")


def test_ir_3_lists_its_weights_as_inputs():
    model = parse(
        """g (float[3] x, float[1] dead) => (float[3] y) <float[1] dead = {1}> {
            k = Constant<value = float[1] {2}>() y = Mul(x, k) }""",
        opset=8,
    )
    model.ir_version = 3
    result = tidied(model, feeds=[X])
    assert (result.ir_version, names(result.graph.input)) == (3, ["x", "k"])


def test_metadata_unknown_operators_and_unknown_fields_survive():
    model = parse(
        """g (float[3] x) => (float[3] y) <float[3] w = {1, 2, 3}, float[3] m> {
            m = other.Mystery<level = 3>(x, w) y = local.f(m) }"""
        + function("f (a) => (b) { b = Neg(a) }"),
        other=5,
    )
    del model.functions[0].opset_import[1]  # unused
    graph = model.graph
    graph.node.append(helper.make_node("Log", ["y"], [], domain="other"))
    helper.set_model_props(model, {"z": "1", "a": "2"})
    graph.quantization_annotation.add(tensor_name="m").quant_parameter_tensor_names.add(
        key="SCALE_TENSOR", value="scale"
    )
    graph.initializer.append(numpy_helper.from_array(floats(2), "scale"))
    for message in (
        model, model.opset_import[0], model.functions[0], model.functions[0].node[0], graph,
        graph.node[0], graph.node[0].attribute[0], graph.initializer[0], graph.input[0],
        graph.input[0].type.tensor_type.shape.dim[0], graph.value_info[0],
    ):  # fmt: skip
        message.MergeFromString(UNKNOWN_FIELD)
    expected = model.SerializeToString()
    assert expected.count(UNKNOWN_FIELD) == 11
    graph.node.append(helper.make_node("Abs", ["x"], ["dead"]))
    assert tidied(model, "--fold-constants").SerializeToString() == expected
    assert "Mystery" in notes("--fold-constants")


def save_with_external_data():
    model = parse("g (float[2000] x) => (float[2000] y) { s = Add(x, w) y = Mul(s, k) }")
    weights = [
        numpy_helper.from_array(sample(2000, seed=len(name)), name) for name in ("dead", "w")
    ]
    model.graph.initializer.extend(weights)
    value = numpy_helper.from_array(sample(2000, seed=9))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["k"], value=value))
    feeds = {"x": sample(2000)}
    expected = run_ort(model, feeds)
    onnx.save(
        model, "in.onnx", save_as_external_data=True, location="b.onnx.data", convert_attribute=True
    )
    return feeds, expected


def test_external_data_moves_with_the_model(tmp_path):
    feeds, expected = save_with_external_data()
    path, report = tidy_twice("in.onnx", ".")
    os.remove("b.onnx.data")
    assert_same(run_ort(onnx.load(path), feeds), expected)
    assert os.path.getsize(path) < 1000
    assert 16000 <= os.path.getsize(report["files"][1]) < 24000


def test_the_input_is_overwritten_only_on_request(tmp_path):
    feeds, expected = save_with_external_data()
    os.symlink("in.onnx", "link.onnx")
    os.chmod("in.onnx", 0o640)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for target in ("in.onnx", "./link.onnx", "b.onnx.data", "b.onnx"):
        assert "would overwrite the input" in cli_error("tidy", "in.onnx", "-o", target)
    assert "--in-place" in cli_error("tidy", "in.onnx")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert cli_json("tidy", "link.onnx", "--in-place")["changed"]
    assert names(onnx.load("in.onnx").graph.initializer) == ["w", "k"]
    assert_same(run_ort(onnx.load("in.onnx"), feeds), expected)
    assert os.stat("in.onnx").st_mode & 0o777 == 0o640
    assert cli_json("tidy", "in.onnx", "--in-place")["files"] == []


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    save_with_external_data()
    (tmp_path / "out.onnx").write_text("old")
    cli("tidy", "in.onnx", "-o", "out.onnx", status=1, preexec_fn=limit_files)
    assert (tmp_path / "out.onnx").read_text() == "old"
    assert sorted(os.listdir()) == ["b.onnx.data", "in.onnx", "out.onnx"]


def test_external_data_cannot_fetch_files_from_outside(tmp_path):
    save_with_external_data()
    model = onnx.load("in.onnx", load_external_data=False)
    model.graph.initializer[1].external_data[0].value = "../b.onnx.data"
    os.mkdir("inner")
    (tmp_path / "inner/in.onnx").write_bytes(model.SerializeToString())
    assert "outside the model's folder" in cli_error("tidy", "inner/in.onnx", "-o", "out.onnx")


def test_inlining():
    model = parse(
        """g (float[3] x, bool c) => (float[3] y) {
            t = local.outer<slope = 0.5>(x, c) u = local.outer(t, c) y = local.bounded(u) }"""
        + function("""outer <slope: float = 0.25> (a, c) => (b) {
            t = local.leaky<rate: float = @slope>(a)
            b = If(c) <then_branch = p () => (float[3] x) { x = Add(t, a) },
                       else_branch = q () => (float[3] y) { y = local.leaky(t) }> }""")
        + function("leaky <rate> (a) => (b) { b = LeakyRelu<alpha: float = @rate>(a) }")
        + function("bounded (a, low) => (b, c) { c = Neg(a) b = Clip(c, low) }")
    )
    expected = [load(model).run(None, {**X, "c": c}) for c in (TRUE, FALSE)]
    result = tidied(model, "--inline-functions")
    assert (len(result.functions), domains(result)) == (0, [""])
    assert op_types(result.graph) == ["LeakyRelu", "If", "LeakyRelu", "If", "Neg", "Clip"]
    assert_same([run_ort(result, {**X, "c": c}) for c in (TRUE, FALSE)], expected)


def test_a_function_of_another_opset_stays():
    model = parse(
        "g (float[3] x) => (float[3] y) { n = Neg(x) y = local.f(n) }"
        + function("f (a) => (b) { b = Abs(a) }", opset=18)
    )
    assert op_types(tidied(model, "--inline-functions", feeds=[X]).graph) == ["Neg", "f"]
    assert "another opset" in notes("--inline-functions")


def test_recursion_is_refused(tmp_path):
    text = "g (float[3] x) => (float[3] y) { y = local.f(x) }"
    path = save(parse(text + function("f (a) => (b) { b = local.f(a) }")), tmp_path)
    assert "recursive" in cli_error("tidy", path, "-o", "out.onnx", "--inline-functions")


def test_folding_leaves_what_may_change_or_would_grow():
    model = parse("""
        g (float[3] x, float knob) => (float[3] y, float[3] noise, float[1000, 1000] big, float k)
        <float[3] w = {1, 2, 3}, float knob = {1}, int64[2] size = {1000, 1000}> {
            r = Sqrt(w) n = Neg(r) s = Shape(x) f = Reshape(n, s) y = Add(x, f)
            noise = RandomNormalLike(w) big = ConstantOfShape(size) k = Neg(knob)
        }""")
    result = tidied(model, "--fold-constants")
    assert op_types(result.graph) == ["Add", "RandomNormalLike", "ConstantOfShape", "Neg"]
    assert names(result.graph.initializer) == ["w", "knob", "size", "f"]
    assert_same(run_ort(result, X)[0], run_ort(model, X)[0])


def test_folding_does_not_trust_a_declared_shape():
    text = """g (float[3] x) => (int64[1] s) <float[5] m> { m = other.Mystery(x) s = Shape(m) }"""
    assert op_types(tidied(parse(text, other=1), "--fold-constants").graph) == ["Mystery", "Shape"]


def test_fixing_and_freeing_dimensions():
    model = parse("""g (float[batch, 3] x) => (float[?, 3] y) <float[batch, 3] m> {
        m = Relu(x) y = Concat<axis = 0>(m, m) }""")
    fixed = tidied(model, "--fix-dim", "x:0=2", feeds=[{"x": sample(2, 3)}])
    assert shapes([*fixed.graph.input, *fixed.graph.output]) == [[2, 3], [4, 3]]
    freed = tidied(fixed, "--free-dim", "x:1=width")
    assert shapes([*freed.graph.input, *freed.graph.output]) == [[2, "width"], [4, "width"]]
    onnx.checker.check_model(freed, full_check=True)
    assert run_ort(freed, {"x": sample(2, 5)})[0].shape == (4, 5)
    onnx.save(model, "in.onnx")
    assert "[8, 3]" in cli("tidy", "in.onnx", "-o", "out.onnx", "--fix-dim", "batch=4").stdout
    assert shapes(onnx.load("out.onnx").graph.value_info) == [[4, 3]]
    assert "'bach'" in cli_error("tidy", "in.onnx", "-o", "out.onnx", "--fix-dim", "bach=4")


def test_a_freed_dimension_that_a_reshape_holds_is_pointed_out():
    text = "g (float[1, 4] x) => (float[1, 4] y) <int64[2] s = {1, 4}> { y = Reshape(x, s) }"
    onnx.save(parse(text), "in.onnx")
    assert "Reshape" in notes("--free-dim", "x:0=batch")


def test_cutting():
    model = parse("""g (float[n, 4] x, float[n, 2] z, float other) => (float[n, 2] y) {
        a = Neg(x) l, r = Split<axis = 1, num_outputs = 2>(a)
        s = Add(l, r) t = Mul(s, z) y = Add(t, other) }""")
    result = tidied(model, "--from", "l", "--to", "t")
    assert (names(result.graph.input), names(result.graph.output)) == (["l", "x", "z"], ["t"])
    assert shapes(result.graph.input)[0] == ["n", 2]
    assert shapes(result.graph.output)[0] == [None, 2]  # The two inputs' n need not be equal.
    x, left, z = sample(3, 4), sample(3, 2, seed=1), sample(3, 2, seed=2)
    assert_same(run_ort(result, {"l": left, "x": x, "z": z}), [(left - x[:, 2:]) * z])
    assert "'q' is no value" in cli_error("tidy", "in.onnx", "-o", "out.onnx", "--to", "q")


def test_cutting_away_an_unknown_operator():
    model = parse("g (float[3] x) => (float[3] y) { m = other.Mystery(x) y = Neg(m) }", other=1)
    result = tidied(model, "--from", "m", "--declare", "m=float[n]")
    assert domains(result) == [""]
    assert_same(run_ort(result, {"m": X["x"]}), [-X["x"]])
    assert "--declare" in cli_error("tidy", "in.onnx", "-o", "out.onnx", "--from", "m")


def test_damaged_files_get_an_error_and_no_crash(tmp_path):
    text = "g (float[n] x) => (float[n] y) { k = Constant<value_ints = [1]>() y = local.f(x, k) }"
    whole = parse(text + function("f (a, k) => (b) { b = Tile(a, k) }")).SerializeToString()
    generator = np.random.default_rng(0)
    flags = ["-o", "out.onnx", "--inline-functions", "--fold-constants"]
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[generator.integers(len(whole))] = generator.integers(256)
        (tmp_path / "in.onnx").write_bytes(damaged)
        for command in (["tidy", *flags], ["check"], ["view"]):
            status = os.spawnv(os.P_WAIT, SARD, [SARD, *command, "in.onnx", "--json"])
            assert status in (0, 1, 3)
