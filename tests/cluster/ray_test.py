"""sard.ray on a local Ray."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

# Ray reads these when it is imported. The second keeps it on the loopback address.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

import ray
from ray._common.usage import usage_lib
from tablemodels import echo_matrix

import sard.ray


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, HOME=home):
        # Unless this file names a provider, Ray asks the clouds' metadata services where it runs,
        # even with its usage statistics off. So it would about TPUs, unless their number is given.
        config = Path(home, "ray_bootstrap_config.yaml")
        config.write_text("provider: {type: local}")
        with mock.patch.object(usage_lib, "get_cloud_from_metadata_requests") as ask:
            assert usage_lib.get_cluster_config_to_report(str(config)).cloud_provider == "local"
            ask.assert_not_called()
        ray.init(
            address="local",
            num_cpus=5,
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=1 << 30,
            _temp_dir=home,
        )
        ray.data.DataContext.get_current().enable_progress_bars = False
        ray.data.DataContext.get_current().wait_for_min_actors_s = 600  # so that both get work
        yield
        ray.shutdown()


def test_a_million_rows(job, parquet_folder, tmp_path):
    rows = ray.data.read_parquet(parquet_folder).repartition(16).materialize()
    actors = ray.data.ActorPoolStrategy(size=2, max_tasks_in_flight_per_actor=1)
    scored = sard.ray.score(rows, job.session, keep=["id"], num_cpus=2, compute=actors)
    scored.write_parquet(str(tmp_path / "scored"))
    job.check(tmp_path / "scored", cores=2)


def test_the_manuals_example(run_example):
    assert run_example("Ray").shape == (1_000_000, 4)


def test_a_matrix_input_does_not_read_the_kept_columns():
    rows = ray.data.from_items([{"a": 1.0, "name": "first", "b": np.nan}])
    session = sard.InferenceSession(echo_matrix(2).SerializeToString())
    [row] = sard.ray.score(rows, session, keep=["name"]).take_all()
    np.testing.assert_equal(dict(row), {"name": "first", "out0[0]": 1.0, "out0[1]": np.nan})


def test_by_default_each_result_stays_with_its_row():
    rows = ray.data.from_items([{"a": float(row), "b": -1.0} for row in range(50)])
    session = sard.InferenceSession(echo_matrix(2).SerializeToString())
    scored = sard.ray.score(rows.random_shuffle(seed=0), session, batch_size=7).take_all()
    assert sorted(tuple(row.values()) for row in scored) == [(a, -1, a, -1) for a in range(50)]
