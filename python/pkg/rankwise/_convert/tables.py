"""Users' data to and from Arrow tables. Import it late: pyarrow is slow to load."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa

from rankwise._convert import frames, range_index
from rankwise._convert.arguments import items, text, wrong_type
from rankwise._convert.host import has_own_arithmetic, is_instance
from rankwise._runtime import errors

# The mark of a result that all ranks got alike. It is on each field, which lasts through sorting,
# selecting and renaming in pyarrow, and where pandas keeps a frame's `attrs`.
_MARK = "rankwise.common"
_PANDAS = b"pandas"
_NO_PANDAS: dict[str, Any] = {"index_columns": [], "column_indexes": [], "columns": []}


def from_data(data: object) -> pa.Table:
    """What `balance` and the writers take, as a table. None has no rows and no columns."""
    if data is None:
        return pa.table({})
    if hasattr(data, "to_frame") and not _is_frame(data):  # a Series of pandas or polars
        data = data.to_frame()
    if is_instance(data, "xarray", "Dataset"):  # as a dict, it would lose its coordinates
        raise TypeError("data is an xarray Dataset; pass its .to_dataframe(), or use write_xarray")
    if _is_frame(data):
        return _from_frame(data, with_index=frames.index_is_data(cast("Any", data).index))
    if isinstance(data, pa.Array | pa.ChunkedArray) and not pa.types.is_struct(data.type):
        return pa.table({"V1": data})
    if isinstance(data, Mapping):
        frames.check_columns(data)
        return pa.table({text("each key of data", key): _column(key, data[key]) for key in data})
    if _is_arrow(data):
        return _from_arrow(data)
    raise wrong_type("data", "Arrow data, a pandas or polars DataFrame, or a dict of columns", data)


def from_operand(x: Any, key: str | Sequence[str] | None) -> pa.Table:
    """What a collective takes with `key=`, as a table that has those columns."""
    keys = [] if key is None else column_names("key", key)
    if _is_frame(x):
        table = _from_frame(x, with_index=any(name in x.index.names for name in keys))
    elif _is_arrow(x):
        table = _from_arrow(x)
    else:
        raise TypeError(
            f"key= needs Arrow data, such as a pyarrow.Table or a DataFrame, not {type(x).__name__}"
        )
    names = table.column_names
    if keys and len(set(names)) < len(names):
        raise ValueError(f"two columns have the same name, among {names}; rename one")
    positions(table.schema, keys, "key column")
    return table


def _is_frame(data: object) -> bool:
    return is_instance(data, "pandas", "DataFrame")


def _is_arrow(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def _from_arrow(data: Any) -> pa.Table:
    if is_instance(data, "polars", "DataFrame"):
        for name, kind in data.schema.items():
            # polars exports an object as its address, and these integers in a format of its own.
            if str(kind) in ("Object", "Int128", "UInt128"):
                raise TypeError(f"column {name!r} is {kind}, which Arrow lacks; cast or drop it")
    table = data if isinstance(data, pa.Table) else pa.table(data)
    if not range_index.is_in(table.schema):
        return table
    schema, index = range_index.as_column(table.schema, len(table))
    if index:
        table = table.append_column(index.name, index.values(0, len(table)))
    return table.replace_schema_metadata(schema.metadata)


def _from_frame(frame: Any, *, with_index: bool) -> pa.Table:
    columns = frames.with_index_as_columns(frame) if with_index else frame
    columns = frames.with_flat_names(frames.with_named_bins(columns))
    table = pa.Table.from_pandas(columns, preserve_index=False, nthreads=1)
    for i, (field, kind) in enumerate(zip(table.schema, columns.dtypes, strict=True)):
        if kind == "object" and frames.may_be_changed(field.type):
            checked = frames.exact(field.name, columns.iloc[:, i].to_numpy(), table.column(i))
            table = table.set_column(i, field.name, checked)
    return marked(table) if frame.attrs.get(_MARK) else table


def _column(name: str, values: Any) -> pa.ChunkedArray:
    if is_instance(values, "polars", "Series"):  # pyarrow would go through Python's values
        return _from_arrow(values.to_frame(name)).column(0)
    if has_own_arithmetic(values):
        raise TypeError(
            f"data[{name!r}] is a {type(values).__name__}, and a column would lose its unit or "
            "mask; pass its values in one unit, as a plain or masked NumPy array"
        )
    try:
        if is_instance(values, "pandas", "Series"):
            values = frames.with_named_bins(values.to_frame()).iloc[:, 0]
        if isinstance(values, np.ndarray):
            values = frames.plain_array(values)
        column = pa.table({name: values}).column(0)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"data[{name!r}] must be a sequence of values of one type: {error}") from error
    if frames.may_be_changed(column.type) and frames.holds_objects(values):
        return frames.exact(name, values, column)
    return column


def column_names(argument: str, value: object) -> list[str]:
    """An argument that is one column's name, or a list of them."""
    given = items(argument, "a column's name or a list of them", value)
    names = [text(f"each of {argument}", name) for name in given]
    if len(set(names)) < len(names):
        raise ValueError(f"{argument} names a column twice: {names}")
    return names


def positions(schema: pa.Schema, names: Sequence[str], what: str = "column") -> list[int]:
    """Where the named columns are."""
    for name in names:
        if name not in schema.names:
            raise errors.error(
                "key", f"there is no {what} {name!r}; the columns are {schema.names}"
            )
        if schema.names.count(name) > 1:
            raise ValueError(f"two columns have the name {name!r}; rename one")
    return [schema.names.index(name) for name in names]


def marked(table: pa.Table) -> pa.Table:
    """The table, marked as one that all ranks got alike."""
    return _with_mark(table, True)


def unmarked(table: pa.Table) -> pa.Table:
    return _with_mark(table, False) if is_marked(table) else table


def is_marked(table: pa.Table) -> bool:
    mark, schema = _MARK.encode(), table.schema
    in_attrs = mark in (schema.metadata or {}).get(_PANDAS, b"")
    return in_attrs or any(mark in (field.metadata or {}) for field in schema)


def _with_mark(table: pa.Table, is_set: bool) -> pa.Table:
    def changed(entries: Mapping[Any, Any] | None, name: object, value: object) -> dict[Any, Any]:
        others = {key: old for key, old in (entries or {}).items() if key != name}
        return others | {name: value} if is_set else others

    notes = dict(table.schema.pandas_metadata or _NO_PANDAS)
    notes["attributes"] = changed(notes.get("attributes"), _MARK, True)
    metadata = (table.schema.metadata or {}) | {_PANDAS: json.dumps(notes)}
    if notes == _NO_PANDAS | {"attributes": {}}:
        del metadata[_PANDAS]
    fields = [f.with_metadata(changed(f.metadata, _MARK.encode(), b"1")) for f in table.schema]
    if not fields:
        return table
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, metadata or None))


def portable_frame(frame: Any, *, common: bool) -> Any:
    """A pandas frame to pickle, marked if all ranks are to get it."""
    copy = frame.copy(deep=False)
    copy.attrs = {name: value for name, value in frame.attrs.items() if name != _MARK}
    if common:
        copy.attrs[_MARK] = True
    return copy


def batches_of(rows: pa.Table) -> list[pa.RecordBatch]:
    """At least one batch, of types that the core can import."""
    for i, field in enumerate(rows.schema):
        if pa.types.is_decimal(field.type) and field.type.bit_width < 128:
            wide = field.with_type(pa.decimal128(field.type.precision, field.type.scale))
            rows = rows.set_column(i, wide, rows.column(i).cast(wide.type))
    if batches := rows.to_batches():
        return list(batches)
    return [pa.RecordBatch.from_arrays(list(map(_no_rows, rows.schema.types)), schema=rows.schema)]


def _no_rows(kind: pa.DataType) -> pa.Array:
    """`pa.nulls` gives invalid nested runs, and crashes on an extension of a union (pyarrow 27)."""
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(_no_rows(kind.storage_type))
    if pa.types.is_dictionary(kind):
        indices, values = _no_rows(kind.index_type), _no_rows(kind.value_type)
        return pa.DictionaryArray.from_arrays(indices, values, ordered=kind.ordered)
    if not kind.num_fields:
        return pa.nulls(0, kind)
    children = [_no_rows(kind.field(i).type) for i in range(kind.num_fields)]
    buffers = [None] + [pa.py_buffer(bytes(8))] * (kind.num_buffers - 1)
    return pa.Array.from_buffers(kind, 0, buffers, children=children)


def from_batches(batches: Sequence[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """The core's batches in the types that it was given, such as a narrow decimal's."""
    return pa.Table.from_batches([_as_given(batch, schema) for batch in batches], schema)


def _as_given(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if batch.schema.equals(schema):
        return batch
    columns = list(map(_as_type, batch.columns, schema.types))
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _as_type(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """It casts only where it must: that loses the offset of a run-end column (pyarrow 27)."""
    if column.type == kind:
        return column
    if pa.types.is_run_end_encoded(column.type) and isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(column)
    return column.cast(kind)
