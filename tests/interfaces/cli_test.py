"""The `sard` command."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from interfacemodels import (
    MAP,
    OPTIONAL,
    SEQUENCE,
    WEIGHT,
    affine_case,
    affine_model,
    echo_model,
    save,
    tensor_type,
)
from onnx import TensorProto, helper, numpy_helper
from opcheck import assert_same, make_model, node, sample
from programs import cli, cli_error, cli_json

import sard

FEEDS, EXPECTED = affine_case()


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """affine_model, with its inputs in x.npy and y.pb, in the current folder."""
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", FEEDS["x"])
    onnx.save_tensor(numpy_helper.from_array(FEEDS["y"]), "y.pb")
    return save(affine_model(), tmp_path)


def save_echo(array, folder):
    element = (
        TensorProto.STRING
        if array.dtype.kind in "US"
        else helper.np_dtype_to_tensor_dtype(array.dtype.newbyteorder("="))
    )
    return save(echo_model(tensor_type(element)), folder)


@pytest.mark.parametrize("command", ["run", "info", "bench", "ops"])
def test_help(command):
    assert command in cli("--help").stdout
    assert "--json" in cli(command, "--help").stdout


def test_usage_errors_have_their_own_status(model):
    assert "run" in cli(status=2).stderr
    assert "MODEL" in cli("run", status=2).stderr
    assert "--fast" in cli("run", model, "--fast", status=2).stderr
    assert "most" in cli("run", model, "--optimize", "most", status=2).stderr
    assert "bf16" in cli("run", model, "--precision", "int8", status=2).stderr


def test_python_starts_it_too():
    output = subprocess.check_output([sys.executable, "-m", "sard", "--version"], text=True)
    assert output.strip() == sard.__version__


@pytest.mark.parametrize("inputs", [("x.npy", "y.pb"), ("y=y.pb", "x=x.npy"), ("y.pb", "x=x.npy")])
def test_run_reports_values(model, inputs):
    report = cli_json("run", "-i", inputs[0], "-i", inputs[1], model)
    assert report["outputs"] == [
        {"name": name, "type": "tensor(float)", "shape": [2, 3], "values": array.ravel().tolist()}
        for name, array in zip(["sum", "sign"], EXPECTED, strict=True)
    ]


def test_run_prints_the_first_values(tmp_path):
    array = np.float32([0.1, np.nan, -np.inf, 3, 4, 5, 6, 7, 8])
    np.save("a.npy", array)
    assert cli("run", save_echo(array, tmp_path), "-i", "a.npy").stdout == (
        "value: tensor(float) [9]\n  0.1, NaN, -Infinity, 3.0, 4.0, 5.0, 6.0, 7.0, ...\n"
    )


def test_run_writes_files(model):
    cli("run", model, "-i", "x.npy", "-i", "y.pb", "-o", "out/npy")
    assert_same([np.load("out/npy/sum.npy"), np.load("out/npy/sign.npy")], EXPECTED)
    report = cli_json("run", model, "-i", "x.npy", "-i", "y.pb", "-o", "out", "--format", "pb")
    tensor = onnx.load_tensor(report["outputs"][0]["file"])
    assert tensor.name == "sum"
    assert_same(numpy_helper.to_array(tensor), EXPECTED[0])


def test_fetch_and_the_optimized_model(model):
    report = cli_json(
        "run", model, "-i", "x.npy", "-i", "y.pb", "--fetch", "scaled", "--save-optimized", "o.onnx"
    )
    assert report["outputs"][2]["values"] == (FEEDS["x"] * WEIGHT).ravel().tolist()
    assert [output.name for output in onnx.load("o.onnx").graph.output] == ["sum", "sign", "scaled"]


def test_reports_overwrite_no_input(model, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "overwrite" in cli_error("run", model, "--random", "--save-optimized", model)
    assert "overwrite" in cli_error("bench", model, "--trace", model)
    assert "overwrite" in cli_error("bench", model, "-i", "x.npy", "--trace", "./x.npy")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("flags", "nodes"),
    [
        ([], 1),
        (["--optimize", "basic"], 1),
        (["--optimize", "none"], 2),
        (["--disable-pass", "fold_constants"], 2),
    ],
)
def test_optimization_flags(tmp_path, flags, nodes):
    graph = [node("Neg", ["w"], ["n"]), node("Add", ["x", "n"], ["y"])]
    path = save(make_model(graph, {"x": WEIGHT}, ["y"], {"w": WEIGHT}), tmp_path)
    cli("run", path, "--random", "--save-optimized", "o.onnx", *flags)
    assert len(onnx.load("o.onnx").graph.node) == nodes


@pytest.mark.parametrize(
    "array",
    [
        *(sample(2, 3, dtype=code) for code in "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 ? c8 c16".split()),
        np.asfortranarray(sample(2, 3, 4)),
        sample(5).astype(">f8"),
        (sample(5) * (1 + 2j)).astype(">c8"),
        np.array(2.5, np.float32),
        sample(0, 3),
        np.array([["a", ""], ["naïve", "日本😀"]]),
        np.array(["ab", "é"], ">U3"),
        np.array([b"ab", b"c"]),
    ],
    ids=lambda array: f"{array.dtype.str}{list(array.shape)}",
)
def test_npy_files_come_back_as_they_went(tmp_path, array):
    np.save("a.npy", array)
    cli("run", save_echo(array, tmp_path), "-i", "a.npy", "-o", ".")
    result = np.load("value.npy")
    expected = array.astype(str) if array.dtype.kind == "S" else array
    assert (result.dtype.kind, result.shape) == (expected.dtype.kind, expected.shape)
    assert result.tolist() == expected.tolist()


def test_wrong_npy_files(model, tmp_path):
    whole = (tmp_path / "x.npy").read_bytes()
    np.save("objects.npy", np.array([{}], object))
    np.save("records.npy", np.zeros(2, "i4,f4"))
    np.save("dates.npy", np.zeros(2, "datetime64[s]"))
    for name, content in {
        "text": b"1,2,3",
        "short": whole[:-1],
        "header": whole[:40],
        "negative": whole.replace(b"(2, 3)", b"(-2,3)"),
        "vast": whole.replace(b"(2, 3), }" + b" " * 19, b"(9223372036854775807, 3), } "),
    }.items():
        (tmp_path / f"{name}.npy").write_bytes(content)
    for name, message in {
        "objects": "pickled objects",
        "records": "records",
        "dates": "no type for its elements",
        "text": "not in NumPy's format",
        "short": "truncated",
        "header": "truncated",
        "negative": "malformed",
        "vast": "overflow",
        "absent": "No such file",
    }.items():
        error = cli_error("run", model, "-i", f"{name}.npy", "--random")
        assert message in error
        assert f"{name}.npy" in error


def test_types_that_numpy_lacks_go_to_pb(tmp_path):
    array = np.array([1.5, -2], ml_dtypes.bfloat16)
    onnx.save_tensor(numpy_helper.from_array(array), "a.pb")
    path = save(echo_model(tensor_type(TensorProto.BFLOAT16)), tmp_path)
    assert cli_json("run", path, "-i", "a.pb")["outputs"][0]["values"] == [1.5, -2]
    cli("run", path, "-i", "a.pb", "-o", ".")
    assert_same(numpy_helper.to_array(onnx.load_tensor("value.pb")), array)
    assert "use .pb" in cli_error("run", path, "-i", "a.pb", "-o", ".", "--format", "npy")


ONE_TWO = {"shape": [2], "values": [1, 2]}


@pytest.mark.parametrize(
    ("type_proto", "message", "expected"),
    [
        (SEQUENCE, numpy_helper.from_list([WEIGHT[:2]] * 2), {"length": 2, "items": [ONE_TWO] * 2}),
        (
            MAP,
            numpy_helper.from_dict({b"a": np.array(0.5, np.float32)}),
            {"length": 1, "keys": ["a"], "values": [0.5]},
        ),
        (OPTIONAL, numpy_helper.from_optional(WEIGHT[:2]), ONE_TWO),
        (OPTIONAL, numpy_helper.from_optional(None), {}),
    ],
    ids=["sequence", "map", "optional", "none"],
)
def test_sequences_maps_and_optionals(tmp_path, type_proto, message, expected):
    path = save(echo_model(type_proto), tmp_path)
    (tmp_path / "a.pb").write_bytes(message.SerializeToString())
    assert "written to ./value.pb" in cli("run", path, "-i", "a.pb", "-o", ".").stdout
    output = cli_json("run", path, "-i", "value.pb")["outputs"][0]
    assert {key: output[key] for key in output.keys() - {"name", "type"}} == expected
    assert cli("run", path, "--random").stdout.startswith(f"value: {output['type']}")


def test_random_inputs(model):
    def total(*flags):
        return cli_json("run", model, "--random", *flags)["outputs"][0]

    assert total()["shape"] == [1, 3]
    assert total("--dim", "batch=5")["shape"] == [5, 3]
    assert total("--shape", "x=4x3")["shape"] == [4, 3]
    assert total() == total("--seed", "0") != total("--seed", "1")
    assert cli_json("bench", model, "-i", "x.npy", "--runs", 1)["inputs"][1] == {
        "name": "y",
        "shape": [2, 3],
    }


@pytest.mark.parametrize(
    "element", TensorProto.DataType.values()[1:], ids=TensorProto.DataType.Name
)
def test_random_inputs_of_every_type(tmp_path, element):
    path = save(echo_model(tensor_type(element, [2, 3])), tmp_path)
    assert len(cli_json("run", path, "--random")["outputs"][0]["values"]) == 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "missing input 'x' (tensor(float)), 'y' (tensor(float)); give files with -i"),
        (["-i", "z=x.npy"], "unknown input 'z'"),
        (["-i", "x=x.npy", "-i", "x=x.npy"], "'x' is given twice"),
        (["-i", "x.npy"] * 3, "no input left"),
        (["--dim", "batch=2"], "need --random"),
        (["--random", "--dim", "rows=2"], "no input has a dimension named 'rows'"),
        (["--random", "--dim", "batch"], "NAME=SIZE"),
        (["--random", "--shape", "x=2xtwo"], "'two' is not the size"),
        (["--random", "--shape", "x=2x4"], "expected float[batch, 3], but got float[2, 4]"),
        (["--random", "--dim", f"batch={2**45}"], "out of memory"),
        (["--random", "--threads=-2"], "thread count"),
        (["--random", "-o", "x.npy"], "x.npy"),
    ],
)
def test_wrong_arguments(model, flags, message):
    assert message in cli_error("run", model, *flags)


def test_errors_in_json():
    report = cli_json("info", "absent.onnx", status=1)
    assert "absent.onnx" in report["error"]
    assert report["status"] == 5


def test_names_steer_neither_the_terminal_nor_the_files(tmp_path):
    path = save(echo_model(tensor_type(TensorProto.FLOAT, [1]), "../\x1b[2J"), tmp_path)
    for result in cli("info", path), cli("run", path, "--random", "-o", "out"):
        assert "../\\x1b[2J" in result.stdout
    assert "\x1b" not in cli_error("run", path)
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["_..___2J.npy"]


def test_info(model):
    report = cli_json("info", model)
    assert report["inputs"][0] == {"name": "x", "type": "tensor(float)", "shape": ["batch", 3]}
    assert report["overridable_initializers"][0]["name"] == "w"
    assert report["opsets"] == {"ai.onnx": 21}
    assert report["nodes"] == {"Add": 1, "Mul": 1, "Sign": 1}
    assert report["metadata"] == {"labels": "cat,dog"}
    assert report["header"]["ir_version"] == 10
    assert "  sum   tensor(float)  [batch, 3]\n" in cli("info", model).stdout


def test_info_describes_a_model_that_cannot_run(tmp_path):
    foreign = make_model(
        [node("Foo", ["x"], ["y"], domain="a.b")], {"x": WEIGHT}, ["y"], opset={"a.b": 1}
    )
    assert cli_json("info", save(foreign, tmp_path))["nodes"] == {"a.b.Foo": 1}


def test_bench(model):
    report = cli_json("bench", model, "--runs", 20, "--threads", 2, "--dim", "batch=7")
    assert (report["runs"], report["threads"]) == (20, 2)
    assert report["inputs"] == [{"name": name, "shape": [7, 3]} for name in "xy"]
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"] <= report["max_ms"]
    assert "median" in cli("bench", model, "--seconds", 0.01).stdout
    assert "positive" in cli_error("bench", model, "--seconds", 0)


def test_ops():
    listed = cli_json("ops")["operators"]
    assert [(row["name"], row["since"]) for row in listed] == [
        (op.name, op.since) for op in sard.operators()
    ]
    assert len(cli("ops").stdout.splitlines()) == 1 + len(
        {(row["domain"], row["name"]) for row in listed}
    )
    assert "attribute axis" in cli("ops", "Concat").stdout
    assert "no operator named 'Foo'" in cli_error("ops", "Foo")


def test_nothing_overwrites_the_models_external_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_model([node("Add", ["x", "w"], ["y"])], {"x": WEIGHT}, ["y"], {"w": WEIGHT})
    onnx.save(model, "m.onnx", save_as_external_data=True, location="y.npy", size_threshold=0)
    (tmp_path / "rows.csv").write_text("x\n1\n")
    for command in (
        ["run", "m.onnx", "--random", "-o", "."],
        ["run", "m.onnx", "--random", "--save-optimized", "y.npy"],
        ["bench", "m.onnx", "--runs", "1", "--trace", "y.npy"],
        ["score", "m.onnx", "rows.csv", "-o", "y.npy"],
    ):
        assert "would overwrite the input" in cli_error(*command)
    assert (tmp_path / "y.npy").read_bytes() == WEIGHT.tobytes()
