"""MiniLM gives ONNX Runtime's results from C, C++ and the command line too."""

import numpy as np
import pytest
from models import model_path, relative_error, tokens
from programs import cli, run_program
from timing import load_ort


@pytest.fixture
def minilm(tmp_path):
    """The model, its input files in its order, and the output to expect."""
    path, feeds = model_path("minilm"), tokens(5, 17, 2)
    oracle = load_ort(path)
    files = [tmp_path / f"{port.name}.npy" for port in oracle.get_inputs()]
    for file in files:
        np.save(file, feeds[file.stem])
    return path, files, oracle.run(None, feeds)


@pytest.mark.parametrize("program", ["run_model_c", "run_model_cpp"])
def test_the_example_programs(minilm, program, tmp_path):
    path, files, expected = minilm
    run_program(f"examples/{program}", path, tmp_path, *files)
    assert relative_error([np.load(tmp_path / "output_0.npy")], expected) <= 1e-4


def test_the_command_line(minilm, tmp_path):
    path, files, expected = minilm
    cli("run", path, *(f"--input={file}" for file in files), "-o", tmp_path)
    assert relative_error([np.load(tmp_path / "last_hidden_state.npy")], expected) <= 1e-4
