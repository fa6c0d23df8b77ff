"""What sard.ray and sard.spark send to their workers."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sard import tables
from sard.errors import InvalidArgument
from sard.session import InferenceSession


class BatchScorer:
    """Scores Arrow tables. A pickled copy loads the model when it gets its first one."""

    def __init__(
        self,
        session: InferenceSession,
        keep: Sequence[str] | None,
        columns: Sequence[str] | None,
        outputs: Sequence[str] | None,
    ) -> None:
        if not isinstance(session, InferenceSession):
            raise TypeError(f"expected a sard.InferenceSession, not {type(session).__name__}")
        if any(isinstance(names, str) for names in (keep, columns, outputs)):
            raise TypeError("keep, columns and outputs must be lists of names")
        self._session: InferenceSession | None = session
        self._recipe = session._recipe
        self._keep = None if keep is None else list(keep)
        self._columns, self._outputs = columns, outputs

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_session": None}

    def score(self, table: pa.Table, cores: int = 0) -> pa.Table:
        """`cores` is the number of threads, unless the session's options name one."""
        if self._session is None:
            threads = self._recipe.options.intra_op_num_threads or cores
            options = dataclasses.replace(self._recipe.options, intra_op_num_threads=threads)
            self._session = InferenceSession.__new__(InferenceSession)
            self._session._load_again(dataclasses.replace(self._recipe, options=options))
        listed = self._keep or []
        if missing := [name for name in listed if name not in table.column_names]:
            raise InvalidArgument(f"cannot keep {missing}: the columns are {table.column_names}")
        results = tables.run_table(self._session, table, self._columns, self._outputs, listed)
        if both := [name for name in listed if name in results]:
            raise InvalidArgument(f"cannot keep {both}: the model's results have those names")
        if self._keep is None:
            kept = table.rename_columns(_apart_from(list(results), table.column_names))
        else:
            kept = table.select(listed)
        return pa.table(
            [*kept.columns, *map(_to_arrow, results.values())], [*kept.column_names, *results]
        )


def _apart_from(results: list[str], names: list[str]) -> list[str]:
    """Puts `input_` before the names that results have too. Spark's names ignore case."""
    clashing = {name.lower() for name in results}
    taken = clashing | {name.lower() for name in names}
    renamed = []
    for name in names:
        if name.lower() in clashing:
            while name.lower() in taken:
                name = f"input_{name}"
            taken.add(name.lower())
        renamed.append(name)
    return renamed


def _to_arrow(column: tables.Array) -> pa.Array:
    if column.dtype.kind == "O":
        return pa.array(column, pa.string())
    if "float" in column.dtype.name and column.dtype.itemsize < 4:
        return pa.array(column.astype(np.float32))
    if "int" in column.dtype.name and column.dtype.kind not in "iu":  # narrower than a byte
        return pa.array(column.astype(np.int8))
    return pa.array(column)
