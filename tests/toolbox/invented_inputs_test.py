"""The inputs that the command makes up, and how it lists many of them."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from decodermodels import save_decoder
from modeltext import parse
from programs import BUILD, cli, cli_error, cli_json


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(text, **weights):
    model = parse(text)
    for name, shape in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, "f"), name))
    onnx.save(model, "model.onnx")


def run(*flags):
    return cli_json("run", "model.onnx", "--random", *flags)


@pytest.mark.parametrize(
    ("shape", "body", "weight", "dims"),
    [
        (
            "n, c, h, w",
            "y = Conv<group=2>(x, k)",
            (2, 2, 3, 3),
            {"c": 4, "n": 1, "h": 224, "w": 224},
        ),
        ("n, h, w, c", "t = Transpose<perm=[0,3,1,2]>(x) y = Conv(t, k)", (1, 5, 1, 1), {"c": 5}),
        ("n, tokens, depth", "y = MatMul(x, k)", (24, 2), {"depth": 24, "tokens": 128}),
        ("?, ?", "y = Gemm<transB=1>(x, k)", (2, 9), {"x:0": 1, "x:1": 9}),
        ("n, length", "y = Add(x, k)", (1, 77), {"length": 77}),
    ],
)
def test_sizes_that_the_weights_force(shape, body, weight, dims):
    rank = ", ".join("?" * (shape.count(",") + 1))
    save(f"g (float[{shape}] x) => (float[{rank}] y) {{ {body} }}", k=weight)
    assert run()["invented"]["dims"].items() >= dims.items()


def test_masks_positions_and_indices_are_valid():
    save(
        """g (int64[n, length] ids, int64[n, length] attention_mask, int64[n, length] position_ids)
        => (float[n, length, 1] y, int64[n, length] ids, int64[n, length] attention_mask,
            int64[n, length] position_ids) { y = Gather(table, ids) }""",
        table=(10, 1),
    )
    _, ids, mask, positions = (output["values"] for output in run()["outputs"])
    assert (set(ids), set(mask), positions) == (set(range(10)), {1}, list(range(128)))


def test_a_model_with_few_positions_gets_a_shorter_input():
    save(
        """g (int64[n, length] position_ids) => (float[n, length, 1] y)
        { y = Gather(table, position_ids) }""",
        table=(77, 1),
    )
    assert run()["invented"]["dims"] == {"n": 1, "length": 64}
    error = cli_error("run", "model.onnx", "--random", "--dim", "length=78")
    assert "were invented: 'position_ids', with n=1" in error and "--dim" in error


def test_a_decoder_gets_one_step():
    save_decoder(Path())
    logits, *caches = run()["outputs"]
    assert logits["shape"][:2] == [1, 1] and {cache["shape"][2] for cache in caches} == {128}
    assert cli_json("compare", "model.onnx")["ok"]


def test_long_lists_fold():
    inputs, outputs = (", ".join(f"float[20] {name}{i}" for i in range(60)) for name in "xy")
    save(f"g ({inputs}) => ({outputs}) {{ {' '.join(f'y{i} = Neg(x{i})' for i in range(60))} }}")
    for command in (["info"], ["run", "--random"], ["bench", "--runs", 1], ["compare"]):
        printed = cli(*command, "model.onnx").stdout
        assert "59 (60)" in printed and "30" not in printed.split() and "y30" not in printed
    assert "input 'x0' ... 'x59' (60)" in cli_error("run", "model.onnx")
    assert "are: 'x0' ... 'x59' (60)" in cli_error("run", "model.onnx", "--random", "--shape=z=1")


def test_long_work_shows_on_a_terminal():
    save("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    terminal, stderr = pty.openpty()
    command = [BUILD / "cli/sard", "bench", "model.onnx", "--seconds", "100"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr) as process:
        os.close(stderr)
        shown = os.read(terminal, 1000)
        process.kill()
    os.close(terminal)
    assert shown.startswith(b"\rtiming, ")
