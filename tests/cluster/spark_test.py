"""sard.spark on a local Spark."""

import os
import sys
from unittest import mock

import pytest
from onnx import TensorProto
from pyspark.sql import SparkSession
from tablemodels import echo_matrix, echo_one

import sard.spark


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.master": "local[4, 3]",  # cores, and attempts at a task
        "spark.task.cpus": "2",
        "spark.ui.enabled": "false",
        "spark.local.dir": str(tmp_path_factory.mktemp("spark")),
        "spark.sql.files.maxPartitionBytes": "4m",  # several tasks for each worker
    }
    loopback = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    with mock.patch.dict(os.environ, loopback, PYSPARK_PYTHON=sys.executable):
        session = SparkSession.builder.config(map=settings).getOrCreate()
        yield session
        session.stop()


def load(model):
    return sard.InferenceSession(model.SerializeToString())


def test_a_million_rows(spark, job, parquet_folder, tmp_path):
    rows = spark.read.parquet(parquet_folder)
    assert rows.rdd.getNumPartitions() >= 4
    sard.spark.score(rows, job.session, keep=["id"]).write.parquet(str(tmp_path / "scored"))
    job.check(tmp_path / "scored", cores=2)


def test_the_manuals_example(spark, run_example):
    assert run_example("Spark").shape == (1_000_000, 4)


@pytest.mark.parametrize("rows_per_run", [None, 1])
def test_kept_columns_stay_as_they_are(spark, rows_per_run):
    schema = "a float, tags array<string>, b float, `at.home` timestamp"
    frame = spark.sql(
        "select * from values (1f, array('x'), 2f, timestamp'2020-01-02 03:04:05'), "
        "(3f, null, 4f, null) as t(a, tags, b, `at.home`)"
    ).to(spark.createDataFrame([], schema).schema)
    scored = sard.spark.score(frame, load(echo_matrix(2, rows_per_run)), keep=["at.home", "tags"])
    assert scored.columns == ["at.home", "tags", "out0[0]", "out0[1]"]
    assert scored.collect() == [(home, tags, a, b) for a, tags, b, home in frame.collect()]


@pytest.mark.parametrize(
    ("element", "spark_type"),
    [
        ("UINT8", "smallint"),
        ("UINT64", "decimal(20,0)"),
        ("BFLOAT16", "float"),
        ("STRING", "string"),
    ],
)
def test_types_that_spark_lacks_are_widened(spark, element, spark_type):
    session = load(echo_one(getattr(TensorProto, element)))
    scored = sard.spark.score(spark.range(200, 202), session, keep=[])
    assert scored.dtypes == [("out0", spark_type)]
    assert [int(value) for (value,) in scored.collect()] == [200, 201]


def test_by_default_each_result_stays_with_its_row(spark):
    frame = spark.range(50).selectExpr("float(id) as OUT0").repartition(4)
    scored = sard.spark.score(frame, load(echo_one(TensorProto.FLOAT)))
    assert scored.columns == ["input_OUT0", "out0"]
    assert sorted(scored.collect()) == [(row, row) for row in range(50)]


def test_an_empty_frame_has_the_columns(spark, pipeline, parquet_folder):
    scored = sard.spark.score(spark.read.parquet(parquet_folder).limit(0), load(pipeline), keep=[])
    assert scored.columns == ["output_label", "output_probability_goes", "output_probability_stays"]
    assert scored.count() == 0


def test_mistakes_show_before_the_job_starts(spark, pipeline):
    with pytest.raises(sard.InvalidArgument, match="age"):
        sard.spark.score(spark.range(1), load(pipeline))
    with pytest.raises(sard.InvalidArgument, match=r"cannot keep \['name'\]"):
        sard.spark.score(spark.range(1), load(pipeline), keep=["name"])
