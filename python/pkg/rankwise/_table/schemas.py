"""Reconciles types that differ between ranks only because each rank inferred its own."""

import hashlib

import pyarrow as pa

from rankwise._comm import Comm

_STRINGS = (pa.string(), pa.large_string(), pa.string_view())


def in_common_types(rows: pa.Table, comm: Comm) -> pa.Table:
    """Collective. Cast the rows, without loss, to the types of the other ranks.

    A rank with neither rows nor columns takes the others'. Differences that no such cast removes
    are left, for the core to refuse.
    """
    digest = hashlib.sha256(rows.schema.remove_metadata().serialize()).digest()
    if len(set(comm.allgather(digest))) == 1:
        return rows
    everyones = comm.allgather((rows.schema.serialize().to_pybytes(), rows.shape))
    deciding = [text for text, (length, _) in everyones if length]
    deciding = deciding or [text for text, (_, width) in everyones if width][:1]
    schemas = [pa.ipc.read_schema(pa.py_buffer(text)) for text in dict.fromkeys(deciding)]
    if rows.shape == (0, 0):
        nothing = [pa.nulls(0)] * len(schemas[0])
        rows = pa.Table.from_arrays(nothing, schemas[0].names, metadata=schemas[0].metadata)
    if any(schema.names != rows.schema.names for schema in schemas):
        return rows
    fields = [_common_field(list(versions)) for versions in zip(*schemas, strict=True)]
    if any(field is None for field in fields):
        return rows
    columns = [_cast(*pair) for pair in zip(rows.columns, fields, strict=True)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, rows.schema.metadata))


def _common_field(versions: list[pa.Field]) -> pa.Field | None:
    typed = [field for field in versions if field.type != pa.null()] or versions
    kind = _common_type([field.type for field in typed])
    if kind is None:
        return None
    return typed[0].with_type(kind).with_nullable(any(field.nullable for field in versions))


def _common_type(kinds: list[pa.DataType]) -> pa.DataType | None:
    if all(kind == kinds[0] for kind in kinds):
        return kinds[0]
    if all(kind in _STRINGS for kind in kinds):
        return pa.large_string()
    if all(pa.types.is_dictionary(kind) and kind.ordered == kinds[0].ordered for kind in kinds):
        values = _common_type([kind.value_type for kind in kinds])
        return None if values is None else pa.dictionary(pa.int32(), values, kinds[0].ordered)
    return None


def _cast(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray | pa.Array:
    if column.type == field.type:
        return column
    if len(column) == 0 or column.type == pa.null():
        return pa.nulls(len(column), field.type)
    return column.cast(field.type)
