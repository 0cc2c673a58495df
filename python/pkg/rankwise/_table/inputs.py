"""Takes users' data as Arrow batches."""

import sys
from collections.abc import Mapping

import pyarrow as pa

from rankwise._convert.arguments import text, wrong_type
from rankwise._runtime.channel import Channel
from rankwise._table.result import Table


def own_rows(data: object, channel: Channel) -> pa.Table:
    """The rows that this rank adds to the table of all ranks. None has no rows and no columns."""
    if isinstance(data, Table):
        if data.read_method != "common":
            return data.local
        # Every rank holds the whole table, which must count only once.
        start, stop = (data.global_rows * (channel.rank + i) // channel.size for i in (0, 1))
        return data.local.slice(start, stop - start)
    if data is None:
        return pa.table({})
    if hasattr(data, "to_frame"):  # a Series of pandas or polars
        data = data.to_frame()
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        # An index is data if it has a name, and otherwise only labels the rows.
        is_named = any(name is not None for name in data.index.names)
        return pa.Table.from_pandas(data.reset_index() if is_named else data, preserve_index=False)
    if isinstance(data, pa.Array | pa.ChunkedArray) and not pa.types.is_struct(data.type):
        return pa.table({"V1": data})
    if isinstance(data, Mapping):
        return pa.table({text("each key of data", key): _column(key, data[key]) for key in data})
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return data if isinstance(data, pa.Table) else pa.table(data)
    raise wrong_type("data", "Arrow data, a pandas or polars DataFrame, or a dict of columns", data)


def _column(name: str, values: object) -> pa.ChunkedArray:
    try:
        return pa.table({name: values}).column(0)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"data[{name!r}] must be a sequence of values of one type: {error}") from error


def batches_of(rows: pa.Table) -> list[pa.RecordBatch]:
    """At least one batch, of types that the core can import."""
    for i, field in enumerate(rows.schema):
        if pa.types.is_decimal(field.type) and field.type.bit_width < 128:
            wide = field.with_type(pa.decimal128(field.type.precision, field.type.scale))
            rows = rows.set_column(i, wide, rows.column(i).cast(wide.type))
    if batches := rows.to_batches():
        return list(batches)
    empty = [pa.nulls(0, field.type) for field in rows.schema]
    return [pa.RecordBatch.from_arrays(empty, schema=rows.schema)]
