"""Takes the columns of pandas, Arrow and plain tables, and converts them without loss."""

import decimal
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from sard import _native
from sard.errors import InvalidArgument

Array = npt.NDArray[Any]


def run_table(
    session: _native.Session,
    table: Any,
    columns: Sequence[object] | None,
    outputs: Sequence[str] | None,
    spare: Sequence[str] = (),
) -> dict[str, Array]:
    """An input that takes all the columns does not take the `spare` ones."""
    if isinstance(columns, str) or isinstance(outputs, str):
        raise TypeError("columns and outputs must be lists of names")
    names, sources = _columns_of(table)
    listed = [] if columns is None else [str(name) for name in columns]
    inputs, single_rows, by_position = session._plan_table(
        names, listed, [names.index(name) for name in spare]
    )
    feeds: dict[str, Array] = {}
    rows = None
    for input_name, dtype, row_dims, positions in inputs:
        parts = []
        # An input of one column that was found by its name is no matrix.
        is_matrix = len(positions) > 1 or (len(inputs) == 1 and (by_position or bool(listed)))
        for position in positions:
            try:
                if is_matrix and dtype.kind != "O":
                    _refuse_categorical(sources[position])
                parts.append(_converted(_as_array(sources[position]), dtype))
            except ValueError as error:
                raise InvalidArgument(f"column '{names[position]}': {error}") from None
            rows = len(parts[-1]) if rows is None else rows
            if len(parts[-1]) != rows:
                length = len(parts[-1])
                raise InvalidArgument(f"column '{names[position]}' has {length} rows, not {rows}")
        feeds[input_name] = np.stack(parts, axis=1).reshape(len(parts[0]), *row_dims)
    wanted = list(outputs or [])
    if not single_rows or not rows:
        return _run(session, feeds, wanted, rows or 0)
    results = [
        _run(session, {name: feed[row : row + 1] for name, feed in feeds.items()}, wanted, 1)
        for row in range(rows)
    ]
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def _run(
    session: _native.Session, feeds: dict[str, Array], outputs: list[str], rows: int
) -> dict[str, Array]:
    return {
        name: np.ascontiguousarray(column)
        for tensor, names in session._run_table(feeds, outputs, rows)
        for name, column in zip(names, tensor.reshape(rows, len(names)).T, strict=True)
    }


def _columns_of(table: Any) -> tuple[list[str], list[Any]]:
    if hasattr(table, "column_names"):
        pairs = list(zip(table.column_names, table.columns, strict=True))
    elif isinstance(table, Mapping) or hasattr(table, "columns") and hasattr(table, "items"):
        pairs = list(table.items())
    else:
        raise TypeError(
            f"expected a pandas or Arrow table or a dict of columns, not {type(table).__name__}"
        )
    return [str(name) for name, _ in pairs], [column for _, column in pairs]


def _refuse_categorical(column: Any) -> None:
    dtype = getattr(column, "dtype", None)
    arrow_type = getattr(column, "type", None) if dtype is None else None
    is_dictionary = hasattr(getattr(dtype, "pyarrow_dtype", arrow_type), "index_type")
    if is_dictionary or hasattr(dtype, "categories"):
        raise ValueError(
            "it is categorical, and a matrix does not say whether the model was trained on its "
            "codes, as LightGBM and XGBoost are, or on its values. Give the codes, with the "
            "categories in their order in training (pandas: `.cat.codes`, with NaN for -1; Arrow: "
            "`.indices`), or give the values (`.astype(float)`; Arrow: `.cast('float64')`)"
        )


def _as_array(column: Any) -> Array:
    """Missing values become None or NaN."""
    # NumPy would make floats of integers that have gaps.
    has_own_type = not isinstance(getattr(column, "dtype", None), np.dtype)
    has_gaps = getattr(column, "null_count", 0) > 0 or (
        has_own_type and getattr(column, "hasnans", False)
    )
    if has_gaps or isinstance(column, np.ma.MaskedArray):
        column = column.tolist() if hasattr(column, "tolist") else column.to_pylist()
    # NumPy would turn a list's numbers into text or floats if it held one of those.
    array = np.asarray(column, object if isinstance(column, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"it has shape {array.shape}, but must have one value per row")
    if array.dtype.kind in "mM":
        raise ValueError("it holds times, which no model takes")
    return array


def _is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ == "NAType"


def _refusal(array: Array, row: int, wanted: str) -> ValueError:
    (value,) = array[row : row + 1].tolist()
    found = "is missing" if _is_missing(value) else f"holds {value!r}"
    return ValueError(f"row {row} {found}, but the model takes {wanted}")


def _converted(array: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "O":
        return _as_text(array)
    if array.dtype == dtype:
        return array
    exact = dtype.kind in "iub"
    if array.dtype.kind in "OUSTc":
        array = _as_numbers(array, dtype, exact)
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if exact:
            wrong = (result.astype(array.dtype) != array) | ((result < 0) != (array < 0))
        else:
            wrong = np.isfinite(array) & ~np.isfinite(result)
    if wrong.any():
        raise _refusal(array, int(wrong.argmax()), dtype.name)
    return result


def _as_numbers(array: Array, dtype: np.dtype[Any], exact: bool) -> Array:
    result = np.empty(len(array), dtype if exact else np.float64)
    for row, value in enumerate(array.tolist()):
        if _is_missing(value):
            value = np.nan
        if not isinstance(value, numbers.Real | decimal.Decimal | np.bool_):
            raise _refusal(array, row, dtype.name)
        try:
            result[row] = value
        except (OverflowError, ValueError):
            raise _refusal(array, row, dtype.name) from None
        if exact and result[row].item() != value:
            raise _refusal(array, row, dtype.name)
    return result


def _as_text(array: Array) -> Array:
    """A missing value is the empty string. Floats are refused: is 1.0 the category "1"?"""
    values = array.tolist()
    if set(map(type, values)) <= {str, bytes}:
        return array.astype(object, copy=False)
    for row, value in enumerate(values):
        if _is_missing(value):
            values[row] = ""
        elif isinstance(value, numbers.Integral):
            values[row] = str(value)
        elif not isinstance(value, str | bytes):
            raise _refusal(array, row, "text")
    return np.array(values, object)
