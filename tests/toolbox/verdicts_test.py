"""`sard check`, `sard compare` and `sard test`, and what `sard view` does without a browser."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from interfacemodels import SEQUENCE, affine_case, affine_model, echo_model, save
from modeltext import floats, parse
from onnx import numpy_helper
from opcheck import load, make_model, node, sample
from programs import cli, cli_error, cli_json

NOT_OK = 3


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(affine_model(), tmp_path)


def test_check_passes_a_model_with_an_unused_opset():
    onnx.save(parse("g (float[3] x) => (float[3] y) { y = Neg(x) }"), "a.onnx")
    unused = [{"domain": "local", "version": 1}]
    assert cli_json("check", "a.onnx") == {"ok": True, "problems": [], "unused_opsets": unused}
    assert "local 1" in cli("check", "a.onnx").stdout


def test_check_lists_every_problem_once():
    model = parse(
        """g (float[3] x, float[4] z, int64[3] i, bool c) => (float[3] y, float[3] nowhere)
        <float[3] w = {1, 2, 3}, float[3] v = {1, 2, 3}, float[3] short = {1, 2, 3}> {
            m = other.Mystery(x) n = other.Mystery(m) o = Relu<speed = 1>(n) fine = Neg(o)
            p = Add(x, z) q = Add(x, i) r = Add(x, typo) s = Sum(w, v, short)
            y = If(c) <then_branch = a () => (float[3] t) { t = other.Riddle(x) },
                       else_branch = b () => (float[3] e) { e = Abs(x) }>
        }""",
        other=1,
    )
    model.graph.initializer[2].float_data.pop()
    for weight in model.graph.initializer[:2]:
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="lost.bin")
    Path("a.onnx").write_bytes(model.SerializeToString())
    messages = [one["message"] for one in cli_json("check", "a.onnx", status=NOT_OK)["problems"]]
    words = [
        "lost.bin",
        "short",
        "nowhere",
        "typo",
        "speed",
        "[4]",
        "int64",
        "1): 2 nodes",
        "Riddle",
    ]
    assert len(messages) == len(words), messages
    for word, message in zip(words, messages, strict=True):
        assert word in message


def test_check_tells_a_bad_model_from_a_bad_call():
    Path("a.onnx").write_bytes(Path("model.onnx").read_bytes()[:50])
    assert "truncated" in cli("check", "a.onnx", status=NOT_OK).stdout
    assert "absent.onnx" in cli_error("check", "absent.onnx")
    assert "no pass" in cli_error("check", "model.onnx", "--disable-pass", "nothing")


def test_names_cannot_steer_the_terminal():
    name = "\x1b[2Jx"
    for path, op in (("a.onnx", "Neg"), ("b.onnx", "Exp"), ("c.onnx", name)):
        model = make_model([node(op, ["x"], [name], name=name)], {"x": sample(3)}, [name], opset=21)
        model.opset_import.add(domain=name, version=1)
        onnx.save(model, path)
    for text in (
        cli("check", "c.onnx", status=NOT_OK).stdout,
        cli("compare", "a.onnx", "b.onnx", status=NOT_OK).stdout,
        cli("tidy", "c.onnx", "-o", "d.onnx", "--fix-dim", "x:0=3", "--fold-constants").stdout,
    ):
        assert "\\x1b[2J" in text
        assert "\x1b" not in text


def save_chain(path, middle, output="y"):
    text = (
        f"g (float[n] x) => (float[n] {output}) {{ a = Neg(x) b = {middle}(a) {output} = Exp(b) }}"
    )
    onnx.save(parse(text), path)


def test_compare_finds_the_first_difference():
    save_chain("a.onnx", "Abs")
    save_chain("b.onnx", "Relu")
    np.save("x.npy", floats(-1, -2, 3))
    report = cli_json("compare", "a.onnx", "b.onnx", "-i", "x.npy", status=NOT_OK)
    assert report["first_difference"] == {
        "name": "b",
        "node": "unnamed Abs node",
        "is_gradual": False,
        "largest_difference": 3,
        "difference": "1 of 3 elements differ, the first at [2]: 3 against 0",
    }
    assert cli_json("compare", "a.onnx", "b.onnx", "-i", "x.npy", "--atol", 20)["ok"]
    save_chain("c.onnx", "Abs", output="renamed")
    assert "agrees" in cli("compare", "a.onnx", "c.onnx").stdout


def save_layers(path, dtype, fault=None):
    nodes, weights = [], {}
    for layer in range(8):
        weights[f"w{layer}"] = (sample(64, 64, seed=layer) / 4).astype(dtype)
        source = f"t{layer - 1}" if layer else "x"
        nodes.append(node("MatMul", [source, f"w{layer}"], [f"m{layer}"], name=f"dense{layer}"))
        nodes.append(node("Tanh", [f"m{layer}"], [f"t{layer}"]))
    if fault is not None:
        weights[f"w{fault}"][:4] = 0
    onnx.save(make_model(nodes, {"x": np.zeros((4, 64), dtype)}, ["t7"], weights), path)


@pytest.mark.parametrize("fault", [0, 3, 7])
def test_compare_finds_the_fault_in_a_float16_copy(fault):
    save_layers("float.onnx", np.float32)
    save_layers("half.onnx", np.float16, fault)
    found = cli_json("compare", "float.onnx", "half.onnx", status=NOT_OK)["first_difference"]
    assert (found["node"], found["is_gradual"]) == (f"node 'dense{fault}' (MatMul)", False)


def test_compare_blames_no_node_for_rounding():
    save_layers("float.onnx", np.float32)
    save_layers("half.onnx", np.float16)
    assert "as rounding does" in cli("compare", "float.onnx", "half.onnx", status=NOT_OK).stdout
    assert cli_json("compare", "float.onnx", "half.onnx", "--atol", 0.05)["ok"]


def test_compare_reports_outputs_that_are_all_nan():
    save_chain("nan.onnx", "Sqrt")
    save_chain("fine.onnx", "Abs")
    assert "all NaN in both" in cli("compare", "nan.onnx", status=NOT_OK).stdout
    assert "all NaN in the second" in cli("compare", "fine.onnx", "nan.onnx", status=NOT_OK).stdout


def test_compare_finds_a_difference_that_fetching_hides():
    """Folding the scale into the weights rounds differently, but not while `c` is fetched."""
    nodes = [
        node("Neg", ["x"], ["n"]),
        node("Conv", ["n", "w"], ["c"]),
        node("Mul", ["c", "k"], ["scaled"]),
        node("Abs", ["scaled"], ["y"]),
    ]
    weights = {"w": sample(4, 4, 1, 1), "k": floats(0.3)}
    model = make_model(nodes, {"x": sample(1, 4, 8, 8)}, ["y"], weights, opset=21, static=True)
    onnx.save(model, "a.onnx")
    exact = ["compare", "a.onnx", "--rtol", 0, "--atol", 0, "--optimize", "basic"]
    assert cli_json(*exact, status=NOT_OK)["first_difference"]["name"] == "scaled"
    assert cli_json(*exact, "--against", "optimize=basic")["ok"]
    cli(*exact, "--against", "disable-pass=fold_into_conv", status=NOT_OK)
    assert cli_json("compare", "a.onnx")["ok"]


def test_compare_says_what_rounding_gains_and_loses():
    """The fourth layer's inputs have an offset, which its weights cancel."""
    nodes, weights = [node("LayerNormalization", ["x", "one"], ["h0"])], {"one": np.ones(96, "f")}
    for index in range(7):
        w = sample(96, 96, seed=index) / 8
        weights[f"w{index}"] = w - w.mean(0)
        weights[f"b{index}"] = np.full(96, 100 if index == 3 else 0, "f")
        nodes.append(node("Add", [f"h{index}", f"b{index}"], [f"a{index}"]))
        nodes.append(node("MatMul", [f"a{index}", f"w{index}"], [f"h{index + 1}"]))
        nodes[-1].name = f"layer{index}"
    x = sample(40, 96)
    model = make_model(nodes, {"x": x}, ["h7"], weights, opset=21, static=True)
    onnx.save(model, "a.onnx")
    np.save("x.npy", x)
    command = ["compare", "a.onnx", "-i", "x.npy", "--against", "precision=fast", "--atol", 1]
    report = cli_json(*command)
    exact, fast = (load(model, precision=p).run(None, {"x": x})[0] for p in ("fp32", "fast"))
    error = abs(fast - exact).max() / abs(exact).max()
    assert report["outputs"][0]["error"] == pytest.approx(error)
    assert min(report["first_ms"], report["second_ms"]) > 0
    if error == 0:
        pytest.skip("this CPU cannot gain from rounding")
    worst, *others = report["rounded_nodes"]
    assert "layer3" in worst["node"] and worst["error"] == pytest.approx(error, 0.2)
    assert len(others) == 2 and others[0]["error"] < error / 10
    assert "layer3" in cli(*command).stdout


@pytest.mark.parametrize("setting", ["threads=1", "optimize=most", "optimize", "=", ""])
def test_compare_refuses_unknown_settings(setting):
    assert "--" in cli_error("compare", "model.onnx", "--against", setting)


def write_case(folder, model, inputs, outputs):
    data = Path(folder) / "test_data_set_0"
    data.mkdir(parents=True)
    save(model, data.parent)
    for kind, messages in (("input", inputs), ("output", outputs)):
        for index, message in enumerate(messages):
            (data / f"{kind}_{index}.pb").write_bytes(message.SerializeToString())


def test_test_data():
    feeds, outputs = affine_case()
    tensor = numpy_helper.from_array
    given, wanted = [tensor(one) for one in feeds.values()], [tensor(one) for one in outputs]
    write_case("all/in_order", affine_model(), given, wanted)
    write_case("all/named", affine_model(), [tensor(feeds[name], name) for name in "yx"], wanted)
    items = [numpy_helper.from_list([floats(1, np.nan), floats(np.inf)])]
    write_case("all/deep/sequence", echo_model(SEQUENCE), items, items)
    assert cli("test", "all").stdout == "3 passed, 0 failed\n"

    write_case("all/no_outputs", affine_model(), given, [])
    write_case("all/off", affine_model(), given, [tensor(outputs[0] + 0.5)])
    write_case("all/other_type", affine_model(), given, [tensor(outputs[0].astype(np.float64))])
    report = cli_json("test", "all", status=NOT_OK)
    reasons = [case["reason"] for case in report["cases"] if not case["passed"]]
    for word, reason in zip(
        ["no output_0", "output 'sum': 6 of 6", "double"], reasons, strict=True
    ):
        assert word in reason
    Path("all/off/data.json").write_text(json.dumps({"atol": 0.6}))
    assert cli_json("test", "all/off")["passed"] == 1
    cli("test", "all/off", "--atol", 0.1, status=NOT_OK)
    os.mkdir("empty")
    assert "has no test" in cli_error("test", "empty")


def page_data(path):
    text = Path(path).read_text().split('type="application/json">')[1]
    return json.loads(text.split("</script>")[0])


def test_view_holds_shapes_and_times():
    assert cli_json("view", "model.onnx") == {"file": "model.html", "graphs": 1, "nodes": 3}
    assert ["scaled", "float[batch, 3]"] in page_data("model.html")["graphs"][0]["types"]
    report = cli_json("view", "model.onnx", "--color-by", "time", "--optimize", "none")
    nodes = page_data("model.html")["graphs"][0]["nodes"]
    assert [one["runs_as"] for one in nodes] == [["Mul"], ["Add"], ["Sign"]]
    assert sum(one["ms"] for one in nodes) == pytest.approx(report["ms"])
    assert "overwrite" in cli_error("view", "model.onnx", "-o", "model.onnx")
