"""Makes a pandas frame of a table, and keeps the integers, zones and labels that pyarrow loses."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

_TEXT = {"pandas_type": "unicode", "numpy_type": "object"}


def to_frame(table: pa.Table, options: Mapping[str, Any]) -> Any:
    levels = (table.schema.pandas_metadata or {}).get("column_indexes", [])
    if [level.get("pandas_type") for level in levels] in ([], ["unicode"]):
        return _with_text_labels(table, options)
    name = levels[0]["name"] if len(levels) == 1 else None
    frame = _with_text_labels(_with_levels(table, [_TEXT | {"name": name}]), options)
    # pyarrow cannot restore categories, and takes the label "False" for True.
    lossy = ("categorical", "bool")
    levels = [level | _TEXT if level.get("pandas_type") in lossy else level for level in levels]
    # Nor can it restore periods and the like, or labels beside a column that was added since.
    with contextlib.suppress(TypeError, ValueError, SyntaxError, OverflowError):
        frame.columns = _with_levels(table[:0], levels).to_pandas(**options).columns
    return frame


def _with_levels(table: pa.Table, levels: list[dict[str, Any]]) -> pa.Table:
    """The table with other notes on the levels of its pandas column labels."""
    notes = table.schema.pandas_metadata | {"column_indexes": levels}
    return table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(notes)})


def _with_text_labels(table: pa.Table, options: Mapping[str, Any]) -> Any:
    import pandas as pd

    schema = table.schema
    pairs = zip(schema.names, table.columns, strict=True)
    exact = {name: _unrounded(column, options) for name, column in pairs if _would_round(column)}
    frame = table.to_pandas(**options)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in index if name in schema.names]
    for name, values in exact.items():
        if list(frame.columns).count(name) == 1:
            if frame[name].dtype == (object if values.dtype == object else float):
                frame[name] = values
        elif name in index and len(index) == frame.index.nlevels:
            parts = [
                values if level == name else frame.index.get_level_values(i)
                for i, level in enumerate(index)
            ]
            both = pd.MultiIndex.from_arrays(parts, names=frame.index.names)
            frame.index = both if len(parts) > 1 else pd.Index(values, name=frame.index.name)
    for field in schema:  # pyarrow 27 gives categories of times in UTC, without their zone
        zone = pa.types.is_dictionary(field.type) and getattr(field.type.value_type, "tz", None)
        if zone and list(frame.columns).count(field.name) == 1:
            times = getattr(frame[field.name].dtype, "categories", None)
            if isinstance(times, pd.DatetimeIndex) and times.tz is None:
                zoned = pa.array(times).cast(field.type.value_type).to_pandas()
                frame[field.name] = frame[field.name].cat.rename_categories(pd.Index(zoned))
    return frame


def _would_round(column: pa.ChunkedArray) -> bool:
    """Whether it has, at any depth, nulls among integers that are too long for floats."""
    kind = column.type
    if kind in (pa.int64(), pa.uint64()) and column.null_count:
        from pyarrow import compute

        return any(abs(end or 0) > 2**53 for end in compute.min_max(column).as_py().values())
    if pa.types.is_struct(kind):
        return any(map(_would_round, column.flatten()))
    inner = [chunk.values for chunk in column.chunks if hasattr(chunk, "values")]
    return bool(inner) and _would_round(pa.chunked_array(inner))


def _unrounded(column: pa.ChunkedArray, options: Mapping[str, Any]) -> Any:
    import pandas as pd

    if pa.types.is_run_end_encoded(column.type):
        from pyarrow import compute

        column = compute.run_end_decode(column)
    wide = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    if column.type in wide:
        return column.to_pandas(types_mapper=wide.get).array
    maps = options.get("maps_as_pydicts")
    return column.to_pandas(integer_object_nulls=True, maps_as_pydicts=maps).to_numpy()
