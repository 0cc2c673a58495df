"""Reduces one rank's rows by key where the core cannot: text and lists, and users' functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rankwise._convert.operators import ORDERING, Operator

_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def is_text(kind: pa.DataType) -> bool:
    return kind in _TEXT or pa.types.is_fixed_size_binary(kind)


def can_fold(operator: Operator, kind: pa.DataType) -> bool:
    if operator.name == "concat":
        return kind in _TEXT or pa.types.is_list(kind) or pa.types.is_large_list(kind)
    return operator.function is not None or (operator.name in ORDERING and is_text(kind))


def fold_by_key(rows: pa.Table, operators: Sequence[Operator]) -> pa.Table:
    """A row for each key. The last columns are the values, one for each operator."""
    keys = rows.num_columns - len(operators)
    numbered = rows.append_column("row", [np.arange(len(rows))])
    # pyarrow compares text itself. For the rest it lists each key's rows, in their order.
    wanted = [
        (i, operator.name) if operator.name in ORDERING else (rows.num_columns, "list")
        for i, operator in enumerate(operators, keys)
    ]
    distinct = list(dict.fromkeys(wanted))
    groups = grouped(numbered, keys, distinct)
    columns = groups.columns[:keys]
    for i, (operator, request) in enumerate(zip(operators, wanted, strict=True), keys):
        column = groups.column(keys + distinct.index(request))
        if operator.name not in ORDERING:
            values = rows.column(i).to_pylist()
            totals = [_fold(operator, [values[row] for row in own]) for own in column.to_pylist()]
            column = _to_column(totals, rows.field(i), operator)
        columns.append(column)
    return pa.table(columns, rows.column_names)


def grouped(rows: pa.Table, keys: int, wanted: Sequence[tuple[int, str]]) -> pa.Table:
    """pyarrow's group-by on the first columns, with the core's idea of equal keys."""
    columns = [_canonical(column) if i < keys else column for i, column in enumerate(rows.columns)]
    names = [str(i) for i in range(len(columns))]
    groups = pa.table(columns, names).group_by(names[:keys], use_threads=False)
    result = groups.aggregate([(names[i], op) for i, op in wanted])
    result = result.select([*names[:keys], *(f"{i}_{op}" for i, op in wanted)])
    # With no key, pyarrow makes a row even of none.
    return result if len(rows) else result.slice(0, 0)


def _canonical(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """One zero and one NaN."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    if not pa.types.is_floating(column.type):
        return column
    values = column.to_numpy()
    values = np.where(np.isnan(values), np.nan, values + 0).astype(values.dtype)
    return pa.chunked_array([pa.array(values, mask=column.is_null().to_numpy())], column.type)


def _fold(operator: Operator, values: list[Any]) -> Any:
    present = [value for value in values if value is not None]
    return operator.fold(present) if present else None


def _to_column(values: list[Any], field: pa.Field, operator: Operator) -> pa.Array:
    kind = field.type
    if pa.types.is_integer(kind):
        kind = pa.uint64() if pa.types.is_unsigned_integer(kind) else pa.int64()
    where = f"a result of op {operator.name} for column {field.name!r}"
    try:
        if pa.types.is_integer(kind) and any(v is not None and v != int(v) for v in values):
            raise TypeError("it is not a whole number")  # pyarrow would cut the fraction off
        return pa.array(values, kind)
    except OverflowError:
        raise OverflowError(f"{where} does not fit in 64 bits; convert it to floats") from None
    except (TypeError, ValueError) as error:
        raise TypeError(f"{where} is no {kind} ({error}); cast the column first") from None
