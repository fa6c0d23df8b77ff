"""Scores a Spark DataFrame. Needs the extra `sard[spark]`."""

from collections.abc import Iterator, Sequence

try:
    import pyarrow as pa
    from pyspark import TaskContext, cloudpickle
    from pyspark.sql import DataFrame
    from pyspark.sql.pandas.types import from_arrow_schema
    from pyspark.sql.types import StructType
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; pip install 'pyspark[sql]'", name=error.name) from None

from sard.batch_scorer import BatchScorer
from sard.errors import SardError
from sard.session import InferenceSession

# Spark has no unsigned types.
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
}


def score(
    frame: DataFrame,
    session: InferenceSession,
    *,
    keep: Sequence[str] = (),
    columns: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
) -> DataFrame:
    """The columns in `keep`, followed by those that `session.run_table` gives for each row.

    Each Python worker loads the model once, and runs it on `spark.task.cpus` cores.
    """
    scorer = BatchScorer(session, keep, columns, outputs)
    results = pa.schema(
        field.with_type(_WIDER.get(field.type, field.type))
        for field in list(_score_a_sample(frame, scorer).schema)[len(keep) :]
    )
    schema = StructType([*(frame.schema[name] for name in keep), *from_arrow_schema(results)])
    # A worker keeps a broadcast's value from task to task, and so the session within it.
    shared = frame.sparkSession.sparkContext.broadcast(_Cloudpickled(scorer))
    names = frame.columns

    def score_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        cores = TaskContext.get().cpus()
        for batch in batches:
            scored = shared.value.score(pa.Table.from_batches([batch]).rename_columns(names), cores)
            yield from scored.cast(pa.schema([*scored.select(keep).schema, *results])).to_batches()

    # mapInArrow would read a name with a dot as a path into a struct.
    numbered = frame.toDF(*(f"c{index}" for index in range(len(names))))
    return numbered.mapInArrow(score_batches, schema)


def _score_a_sample(frame: DataFrame, scorer: BatchScorer) -> pa.Table:
    """Spark needs the results' columns beforehand. Most models show them without a row."""
    no_rows = frame.sparkSession.createDataFrame([], frame.schema).limit(0).toArrow()
    try:
        return scorer.score(no_rows)
    except SardError:
        if frame.isStreaming:
            raise
    return scorer.score(frame.limit(1).toArrow())


class _Cloudpickled:
    """Unpickles as its content. A broadcast by itself could not carry an operator's lambda."""

    def __init__(self, content: object) -> None:
        self._content = content

    def __reduce__(self) -> tuple[object, ...]:
        return cloudpickle.loads, (cloudpickle.dumps(self._content),)
