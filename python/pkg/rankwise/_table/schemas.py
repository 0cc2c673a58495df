"""The one rule for ranks whose schemas differ: types widen, where that changes no value."""

import base64
import json
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa

from rankwise._runtime import errors

_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
# Within one of these families, pyarrow's own promotion loses nothing.
_FAMILIES = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_date,
    pa.types.is_time,
    pa.types.is_timestamp,
    pa.types.is_duration,
)
_ALSO_CALLED = {pa.float32(): " (float32)", pa.float64(): " (float64)"}
# Where polars lists the categories of an Enum. It reads any other value as null.
_ENUM = b"_PL_ENUM_VALUES2"


class Offer(NamedTuple):
    """The schema that a rank brings to a call."""

    rank: int
    schema: pa.Schema
    has_rows: bool


def spell_schema(schema: pa.Schema) -> str:
    return base64.b64encode(schema.serialize()).decode()


def read_schema(text: str | bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))


def common_schema(call: str, offers: Sequence[Offer]) -> pa.Schema:
    """The schema that holds all ranks' rows. Given the same offers, all ranks raise alike."""
    offers = [offer for offer in offers if offer.schema.names or offer.has_rows] or offers
    # A frame without rows need not have the index of those with some.
    filled = [offer.schema for offer in offers if offer.has_rows]
    offers = [o for o in offers if o.has_rows or not _differs_only_in_index(o.schema, filled)]
    first = offers[0]
    for offer in offers:
        if _order(offer.schema.names, first.schema.names) is None:
            mine, theirs = (json.dumps(o.schema.names, ensure_ascii=False) for o in (offer, first))
            difference = f"the columns {mine}, but {theirs} on rank {first.rank}"
            raise _mismatch(call, offer.rank, f"{difference}; every rank must pass the same")
    # A type inferred from no rows says nothing.
    deciding = [offer for offer in offers if offer.has_rows] or [first]
    orders = [_order(offer.schema.names, first.schema.names) or [] for offer in deciding]
    fields = [
        _common_field(call, [(o.rank, o.schema[i]) for o, i in zip(deciding, places, strict=True)])
        for places in zip(*orders, strict=True)
    ]
    return pa.schema(fields, metadata_for(fields, deciding[0].schema))


def _differs_only_in_index(schema: pa.Schema, others: Sequence[pa.Schema]) -> bool:
    if sorted(schema.names) in (sorted(other.names) for other in others):
        return False
    return _without_index(schema) in map(_without_index, others)


def _without_index(schema: pa.Schema) -> frozenset[str]:
    """The names, but for those that a pandas index gets if it has none."""
    return frozenset(name for name in schema.names if not re.fullmatch(r"index|level_\d+", name))


def metadata_for(fields: list[pa.Field], given: pa.Schema) -> dict[bytes, bytes] | None:
    """The metadata, without pandas' dtypes of widened columns: `to_pandas` would narrow them."""
    metadata: dict[bytes, bytes] | None = given.metadata
    if metadata is None or (notes := given.pandas_metadata) is None:
        return metadata
    kept = {(field.name, field.type) for field in fields}
    widened = {field.name for field in given if (field.name, field.type) not in kept}
    for column in notes["columns"]:
        if column.get("field_name") in widened:
            column |= {"pandas_type": "object", "numpy_type": "object", "metadata": None}
    return metadata | {b"pandas": json.dumps(notes).encode()} if widened else metadata


def conform(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The rows in a schema that `common_schema` gave."""
    if not rows.num_columns or (not len(rows) and rows.column_names != schema.names):
        return pa.Table.from_batches([], schema) if schema.names else rows
    order = _order(rows.column_names, schema.names) or []
    columns = [_cast(rows.column(i), field) for i, field in zip(order, schema, strict=True)]
    return pa.Table.from_arrays(columns, schema=schema)


def _order(names: list[str], wanted: list[str]) -> list[int] | None:
    """Where the wanted columns are, unless the names differ or leave that in doubt."""
    if names == wanted:
        return list(range(len(names)))
    places = {name: i for i, name in enumerate(names)}
    is_clear = len(places) == len(names) and sorted(names) == sorted(wanted)
    return [places[name] for name in wanted] if is_clear else None


def _mismatch(call: str, rank: int, difference: str) -> Exception:
    message = f"rank {rank}: {call} was given {difference}"
    return errors.error("mismatch", message, rank=rank, shared=True)


def _common_field(call: str, versions: list[tuple[int, pa.Field]]) -> pa.Field:
    typed = [(rank, field) for rank, field in versions if field.type != pa.null()] or versions
    first_rank, first = typed[0]
    kind = first.type
    for rank, field in typed:
        if (kind := common_type(kind, field.type)) is None:
            mine, theirs = (f"{f.type}{_ALSO_CALLED.get(f.type, '')}" for f in (field, first))
            difference = f'column "{field.name}" of type {mine}, but {theirs} on rank {first_rank}'
            raise _mismatch(call, rank, f"{difference}; cast it to one type")
    common = first.with_type(kind).with_nullable(any(field.nullable for _, field in versions))
    return with_shared_enums(common, [field for _, field in typed])


def with_shared_enums(field: pa.Field, versions: Sequence[pa.Field]) -> pa.Field:
    """The field, without polars' lists of categories unless all its versions have the same."""
    lists = _enums(field)
    return field if all(_enums(other) == lists for other in versions) else _without_enums(field)


def _enums(field: pa.Field) -> list[bytes]:
    own = [value for key, value in (field.metadata or {}).items() if key == _ENUM]
    children = map(field.type.field, range(field.type.num_fields))
    return own + [value for child in children for value in _enums(child)]


def _without_enums(field: pa.Field) -> pa.Field:
    if not _enums(field):
        return field
    kind = _with_children(field.type, _without_enums)
    notes = {key: value for key, value in (field.metadata or {}).items() if key != _ENUM}
    return pa.field(field.name, kind, field.nullable, notes or None)


def without_views(rows: pa.Table) -> pa.Table:
    """pyarrow cannot filter or take string and binary views, nor older versions write them."""
    return conform(rows, pa.schema(map(_viewless, rows.schema), rows.schema.metadata))


def _viewless(field: pa.Field) -> pa.Field:
    if pa.types.is_dictionary(kind := field.type):
        values = plain_type(kind.value_type)
        return field.with_type(pa.dictionary(kind.index_type, values, kind.ordered))
    return field.with_type(plain_type(_with_children(kind, _viewless)))


def _with_children(kind: pa.DataType, change: Callable[[pa.Field], pa.Field]) -> pa.DataType:
    """A struct, map or list with its fields changed; any other type as it is."""
    if pa.types.is_struct(kind):
        return pa.struct(map(change, kind))
    if pa.types.is_map(kind):
        return pa.map_(change(kind.key_field), change(kind.item_field), kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(change(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(change(kind.value_field), getattr(kind, "list_size", -1))
    return kind


def common_type(a: pa.DataType, b: pa.DataType) -> pa.DataType | None:
    """The type that holds the values of both, if there is one."""
    if a == b or pa.null() in (a, b):
        return b if a == pa.null() else a
    if pa.types.is_dictionary(a) and pa.types.is_dictionary(b):
        values, indices = common_type(a.value_type, b.value_type), pa.int32()
        is_common = values is not None and a.ordered == b.ordered
        return pa.dictionary(indices, values, a.ordered) if is_common else None
    if pa.types.is_dictionary(a) or pa.types.is_dictionary(b):
        return common_type(plain_type(a), plain_type(b))
    for layouts in (_STRINGS, _BINARIES):
        if a in layouts and b in layouts:
            return layouts[1]
    if any(is_member(a) and is_member(b) for is_member in _FAMILIES):
        schemas = [pa.schema({"": kind}) for kind in (a, b)]
        try:
            return pa.unify_schemas(schemas, promote_options="permissive")[0].type
        except (pa.ArrowTypeError, pa.ArrowInvalid):  # two time zones, or too many digits
            return None
    if all(pa.types.is_list(kind) or pa.types.is_large_list(kind) for kind in (a, b)):
        values = common_type(a.value_type, b.value_type)
        make = pa.list_ if pa.types.is_list(a) and pa.types.is_list(b) else pa.large_list
        return None if values is None else make(values)
    if pa.types.is_struct(a) and pa.types.is_struct(b) and a.names == b.names:
        kinds = [common_type(x.type, y.type) for x, y in zip(a, b, strict=True)]
        is_common = all(kind is not None for kind in kinds)
        return pa.struct(list(zip(a.names, kinds, strict=True))) if is_common else None
    return None


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type of the values, in a layout that all of pyarrow's functions take."""
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return plain_type(kind.value_type)
    return _VIEWS.get(kind, kind)


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in its `plain_type`."""
    return _cast(column, pa.field("", plain_type(column.type)))


def _cast(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    kind = field.type
    if column.type == kind:
        return column
    if len(column) == 0 or column.type == pa.null():
        return pa.chunked_array([pa.nulls(len(column), kind)])
    if pa.types.is_run_end_encoded(column.type):
        from pyarrow import compute

        return _cast(compute.run_end_decode(column), field)
    if pa.types.is_dictionary(column.type) and not pa.types.is_dictionary(kind):
        chunks = [chunk.dictionary.cast(kind).take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array(chunks, kind)
    try:
        return column.cast(kind)
    except pa.ArrowInvalid as error:
        message = f'column "{field.name}" does not fit in {kind}, which the other ranks need'
        raise errors.error("mismatch", f"{message} ({error}); cast it to one type") from None
