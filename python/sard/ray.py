"""Scores a Ray dataset. Needs the extra `sard[ray]`."""

from collections.abc import Sequence
from typing import Any

try:
    import pyarrow as pa
    import ray.data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; pip install 'ray[data]'", name=error.name) from None

from sard.batch_scorer import BatchScorer
from sard.session import InferenceSession


def score(
    dataset: ray.data.Dataset,
    session: InferenceSession,
    *,
    keep: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    **map_batches_options: Any,
) -> ray.data.Dataset:
    """Each row's columns, or those in `keep`, followed by what `session.run_table` gives for it.

    Further keywords, such as `num_cpus`, `compute` and `batch_size`, go to `Dataset.map_batches`.
    Each actor loads the model once, and runs it on its `num_cpus` cores, by default one.
    """
    scorer = ray.put(BatchScorer(session, keep, columns, outputs))
    options = {"num_cpus": 1, "batch_size": 8192, **map_batches_options}
    return dataset.map_batches(
        SardScore, fn_constructor_args=(scorer,), batch_format="pyarrow", **options
    )


class SardScore:
    """The actor, under the name that Ray's progress and statistics show."""

    def __init__(self, scorer: ray.ObjectRef) -> None:
        self._scorer: BatchScorer = ray.get(scorer)
        self._cores = max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))

    def __call__(self, batch: pa.Table) -> pa.Table:
        return self._scorer.score(batch, self._cores)
