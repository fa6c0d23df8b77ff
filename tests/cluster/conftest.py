"""A million rows, and a pipeline that tells what each worker did with them."""

import collections
import inspect
import os
import re
import signal
from pathlib import Path

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet
import pytest
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sard

ROWS = 1_000_000
FILES = 8
FEATURES = ["age", "visits", "city"]


@pytest.fixture(scope="session")
def customers():
    generator = np.random.default_rng(0)
    return pa.table(
        {
            "id": np.arange(ROWS),
            "age": generator.uniform(18, 90, ROWS).astype(np.float32),
            "visits": generator.poisson(4, ROWS),
            "city": generator.choice(["Köln", "Lagos", "Lima"], ROWS),
        }
    )


@pytest.fixture(scope="session")
def parquet_folder(customers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("customers")
    for part in range(FILES):
        rows = customers.slice(part * ROWS // FILES, ROWS // FILES)
        pyarrow.parquet.write_table(rows, folder / f"{part}.parquet")
    return str(folder)


@pytest.fixture(scope="session")
def pipeline(customers):
    rows = customers.select(FEATURES).slice(0, 2000).to_pandas().astype({"city": object})
    labels = np.where(rows.age / 10 + rows.visits + 2 * (rows.city == "Lima") > 10, "stays", "goes")
    columns = make_column_transformer(
        (StandardScaler(), ["age", "visits"]), (OneHotEncoder(), ["city"])
    )
    forest = RandomForestClassifier(20, max_depth=6, random_state=0)
    return to_onnx(make_pipeline(columns, forest).fit(rows, labels), rows[:1])


class WatchedJob:
    """The pipeline with two more nodes. One is folded, and so runs once in each load. The other
    runs with each batch, and can kill the first worker that comes to its third."""

    def __init__(self, pipeline, customers, folder, kills):
        self.log, self.victim = folder / "log", folder / "victim"
        self.expected = sard.InferenceSession(pipeline.SerializeToString()).run_table(customers)
        model = onnx.ModelProto()
        model.CopyFrom(pipeline)
        for node in model.graph.node:
            node.input[:] = ["seen" if name == "age" else name for name in node.input]
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(0), "zero"))
        model.graph.node.insert(
            0, onnx.helper.make_node("Load", ["zero"], ["loaded"], domain="watch")
        )
        model.graph.node.insert(
            1, onnx.helper.make_node("Batch", ["age", "loaded"], ["seen"], domain="watch")
        )
        model.opset_import.append(onnx.helper.make_opsetid("watch", 1))
        log, victim = self.log, self.victim

        def note(event):
            with open(log, "a") as file:
                file.write(f"{os.getpid()} {event}\n")

        def load(zero):
            note("load")
            return zero

        def batch(age, _):
            if len(age) == 0:
                return age
            count = log.read_text().splitlines().count(f"{os.getpid()} batch")
            if count == 0:
                callers = (caller.frame.f_locals for caller in inspect.stack(0))
                session = next(names["session"] for names in callers if "session" in names)
                note(f"threads={session.get_session_options().intra_op_num_threads}")
            note("batch")
            if kills and count == 2:
                try:
                    os.symlink(str(os.getpid()), victim)
                except FileExistsError:
                    return age
                os.kill(os.getpid(), signal.SIGKILL)
            return age

        options = sard.SessionOptions()
        options.register_op("watch", "Load", load, pure=True)
        options.register_op("watch", "Batch", batch)
        self.kills = kills
        self.session = sard.InferenceSession(model.SerializeToString(), options)
        self.log.write_text("")

    def check(self, result_folder, cores):
        result = pyarrow.parquet.read_table(result_folder).sort_by("id")
        assert result.column_names == ["id", *self.expected]
        np.testing.assert_array_equal(result["id"], np.arange(ROWS))
        for name, column in self.expected.items():
            assert np.array_equal(result[name].to_numpy(), column), name

        workers = collections.defaultdict(collections.Counter)
        for line in self.log.read_text().splitlines():
            process, event = line.split()
            workers[process][event] += 1
        assert str(os.getpid()) not in workers
        for events in workers.values():
            assert events["load"] == events[f"threads={cores}"] == 1
        if self.kills:
            assert workers.pop(str(Path.readlink(self.victim)))["batch"] == 3
        assert len(workers) == 2


@pytest.fixture(params=["undisturbed", "a worker is killed"])
def job(request, pipeline, customers, tmp_path):
    return WatchedJob(pipeline, customers, tmp_path, request.param != "undisturbed")


@pytest.fixture
def run_example(pipeline, parquet_folder, tmp_path):
    """Runs the code under a heading of docs/deploying.md, and returns the table that it writes."""
    (tmp_path / "churn.onnx").write_bytes(pipeline.SerializeToString())
    (tmp_path / "customers").symlink_to(parquet_folder)

    def run(heading):
        page = (Path(__file__).parents[2] / "docs/deploying.md").read_text()
        [code] = re.findall(rf"^## {heading}\n\n```python\n(.*?)^```$", page, re.M | re.S)
        for name in ("churn.onnx", "customers", "scored"):  # The workers are in another folder.
            code = code.replace(f'"{name}"', repr(str(tmp_path / name)))
        exec(code, {})
        return pyarrow.parquet.read_table(tmp_path / "scored")

    return run
