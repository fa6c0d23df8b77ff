"""Scores a Spark DataFrame. Needs the extra `sard[spark]`."""

from collections.abc import Iterator, Sequence

try:
    import pyarrow as pa
    from pyspark import TaskContext, cloudpickle
    from pyspark.sql import DataFrame
    from pyspark.sql.pandas.types import from_arrow_schema
    from pyspark.sql.types import StructField, StructType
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
    keep: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
) -> DataFrame:
    """Each row's columns, or those in `keep`, followed by what `session.run_table` gives for it.

    Each Python worker loads the model once, and runs it on `spark.task.cpus` cores.
    """
    scorer = BatchScorer(session, keep, columns, outputs)
    sample = _score_a_sample(frame, scorer).schema
    kept = list(frame.schema) if keep is None else [frame.schema[name] for name in keep]
    results = pa.schema(
        field.with_type(_WIDER.get(field.type, field.type)) for field in list(sample)[len(kept) :]
    )
    renamed = [
        StructField(name, field.dataType, field.nullable, field.metadata)
        for name, field in zip(sample.names, kept, strict=False)
    ]
    schema = StructType([*renamed, *from_arrow_schema(results)])
    kept_count = len(kept)
    # A worker keeps a broadcast's value from task to task, and so the session within it.
    shared = frame.sparkSession.sparkContext.broadcast(_Cloudpickled(scorer))
    names = frame.columns

    def score_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        cores = TaskContext.get().cpus()
        for batch in batches:
            scored = shared.value.score(pa.Table.from_batches([batch]).rename_columns(names), cores)
            widened = pa.schema([*list(scored.schema)[:kept_count], *results])
            yield from scored.cast(widened).to_batches()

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
