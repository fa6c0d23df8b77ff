"""A model whose files change while it loads is an error, and never a signal or a mixture."""

import contextlib
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from opcheck import make_model, node

import sard

WEIGHTS = 16
TRIES = 50


def write_version(folder, version, layout):
    """Each output is the largest element of one weight, and so is the version's number."""
    weights = {f"w{k}": np.full(2**18, version, np.float32) for k in range(WEIGHTS)}
    nodes = [node("ReduceMax", [name], [f"{name}_max"], keepdims=0) for name in weights]
    model = make_model(nodes, {}, [one.output[0] for one in nodes], weights)
    folder.mkdir()
    onnx.save(
        model,
        folder / "model.onnx",
        save_as_external_data=layout != "inside",
        all_tensors_to_one_file=layout == "one file",
        location="w0",
    )
    return folder


def is_open(path):
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if descriptor.readlink() == path:
                return True
    return False


def loads_under(change, tmp_path, layout):
    """Loads version 1 again and again, and calls `change` as soon as the model's file is open."""
    old, new = (write_version(tmp_path / str(version), version, layout) for version in (1, 2))
    for attempt in range(TRIES):
        served = shutil.copytree(old, tmp_path / "served")
        source = shutil.copytree(new, tmp_path / "source")
        ended, changed = threading.Event(), threading.Event()

        def watch(served=served, source=source, ended=ended, changed=changed):
            while not ended.is_set():
                if is_open(served / "model.onnx"):
                    changed.set()
                    return change(source, served)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            outcome = set(map(float, sard.InferenceSession(served / "model.onnx").run(None, {})))
        except sard.FileError as error:
            assert "changed while it was being read" in str(error), attempt
            outcome = "refused"
        finally:
            ended.set()
            watcher.join()
        shutil.rmtree(served)
        shutil.rmtree(source)
        if changed.is_set():
            yield outcome


def truncate(source, served):
    os.truncate(max(served.iterdir(), key=os.path.getsize), 0)


def overwrite_under_the_old_time(source, served):
    for file in source.iterdir():
        before = (served / file.name).stat()
        with open(served / file.name, "r+b") as target:
            target.write(file.read_bytes())
        os.utime(served / file.name, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename_over(source, served):
    for file in sorted(source.iterdir(), reverse=True):
        file.replace(served / file.name)


@pytest.mark.parametrize(
    ("change", "layout"),
    [
        (truncate, "inside"),
        (truncate, "one file"),
        (overwrite_under_the_old_time, "inside"),
        (overwrite_under_the_old_time, "one file"),
        (rename_over, "one file"),
        (rename_over, "a file each"),
    ],
)
def test_a_change_is_refused_unless_it_comes_too_late(tmp_path, change, layout):
    refusals = 0
    for outcome in loads_under(change, tmp_path, layout):
        assert outcome in ("refused", {1})
        refusals += outcome == "refused"
        if refusals == 3:
            break
    assert refusals > 0


def test_a_model_of_one_file_may_be_replaced_by_renaming(tmp_path):
    loads = loads_under(rename_over, tmp_path, "inside")
    assert [next(loads) for _ in range(3)] == [{1}] * 3
