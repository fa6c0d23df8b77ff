"""SARD_VULKAN_TRACE."""

import re

import pytest
from gpucheck import check_gpu, counts
from modeltext import parse
from opcheck import sample

MODEL = parse("g (float[n, 8] x) => (y) { s = Softmax(x) y = Tanh(s) }")


@pytest.mark.parametrize("runs", [1, 12], ids=["one shape", "more shapes than recordings"])
def test_each_run_lists_its_transfers_and_dispatches(runs, monkeypatch, capfd):
    monkeypatch.setenv("SARD_VULKAN_TRACE", "1")
    session = check_gpu(MODEL, *({"x": sample(rows + 1, 8)} for rows in range(runs)))
    printed = capfd.readouterr()
    assert "Validation" not in printed.out
    laps = [re.fullmatch(r" *(\d+\.\d) us  (\w+).*", line) for line in printed.err.splitlines()]
    assert [lap[2] for lap in laps] == ["transfer", "normalize", "elementwise", "transfer"] * runs
    assert counts(session, "dispatches") == (2 * runs,)
    assert any(float(lap[1]) > 0 for lap in laps)


def test_nothing_is_written_unless_it_is_asked_for(capfd):
    check_gpu(MODEL, {"x": sample(2, 8)})
    assert tuple(capfd.readouterr()) == ("", "")
