"""What must hold of every result of `sard tidy`."""

import filecmp
from pathlib import Path

import onnx
from programs import cli_json


def tidy_twice(path, folder, *flags):
    """The tidied file and the report. It passes ONNX's checker, and is tidy already."""
    once, twice = (Path(folder) / name / "model.onnx" for name in ("once", "twice"))
    once.parent.mkdir(exist_ok=True)
    twice.parent.mkdir(exist_ok=True)
    report = cli_json("tidy", path, "-o", once, *flags)
    again = cli_json("tidy", once, "-o", twice, *flags)
    assert not again["changed"]
    for first, second in zip(report["files"], again["files"], strict=True):
        assert filecmp.cmp(first, second, shallow=False)
        Path(second).unlink()
    onnx.checker.check_model(once)
    return once, report
