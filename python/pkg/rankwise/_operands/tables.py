"""Arrow data as a map: brings the ranks' tables to one schema, and reduces them by key.

It is imported on first use, because pyarrow is slow to load.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rankwise._convert import kinds
from rankwise._convert.encoding import Pickled
from rankwise._convert.operators import CODES, ORDERING, WIDENING, Operator, resolve
from rankwise._convert.tables import marked
from rankwise._operands import dicts
from rankwise._operands.call import Call
from rankwise._runtime import errors

# Arrow has three layouts for the same strings. Views are of little use in pyarrow.
_WIDE_LAYOUT = {
    pa.string(): pa.large_string(),
    pa.string_view(): pa.large_string(),
    pa.binary(): pa.large_binary(),
    pa.binary_view(): pa.large_binary(),
}
_VIEWS = (pa.string_view(), pa.binary_view())


def to_table(x: Any, key: str | None) -> pa.Table:
    if key is not None and not isinstance(key, str):
        raise TypeError(f"key must be the name of one column, not {key!r}")
    if kinds.is_pandas(x):
        table = pa.Table.from_pandas(x, preserve_index=key in x.index.names)
    elif hasattr(x, "__arrow_c_stream__") or hasattr(x, "__arrow_c_array__"):
        table = x if isinstance(x, pa.Table) else pa.table(x)
    else:
        raise TypeError(
            f"key= needs Arrow data, such as a pyarrow.Table or a DataFrame, not {type(x).__name__}"
        )
    names = table.column_names
    if key is not None and key not in names:
        raise errors.error("key", f"there is no key column {key!r}; the columns are {names}")
    if key is not None and len(set(names)) < len(names):
        raise ValueError(f"two columns have the same name, among {names}; rename one")
    return table


class Stream:
    """Pickles a table's own rows. Pickling a slice of one would send all that it was cut from."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def __reduce__(self) -> tuple[Any, ...]:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self._table.schema) as writer:
            writer.write_table(self._table)
        return _read_stream, (sink.getvalue().to_pybytes(),)


def _read_stream(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


def merge(call: Call, x: Any, key: str) -> pa.Table | None:
    """The union of the ranks' rows, with the last row of each key."""
    table = to_table(x, key)
    call.expect(operand="keyed columns", key=key, columns=sorted(table.column_names))
    schema, _ = _common_schema(call, [table], key)
    parts = call.gather(Pickled(Stream(_conform(table, schema))), call.root)
    result = None
    if parts is not None:
        rows = pa.concat_tables(parts)
        numbered = pa.table({"key": rows[key], "row": np.arange(len(rows))})
        last = numbered.group_by("key", use_threads=False).aggregate([("row", "max")])
        result = rows.take(np.sort(last["row_max"].to_numpy()))
        result = marked(result) if call.name == "allgather" else result
    call.finish()
    return result


def reduce(call: Call, parts: Sequence[Any], op: object, key: str, is_split: bool) -> Any:
    """Reduce one table, or with `is_split` one for each rank."""
    tables = [to_table(part, key) for part in parts]
    operators = _operators(op, [name for name in tables[0].column_names if name != key])
    names = {operator.name for operator in operators.values()}
    by_column = {name: operators[name].name for name in sorted(operators)}
    call.expect(operand="a list of keyed columns" if is_split else "keyed columns", key=key)
    call.expect(columns=sorted(tables[0].column_names))
    call.expect(op=names.pop() if len(names) == 1 else by_column, root=call.root)
    schema, global_rows = _common_schema(call, tables, key)
    operators = {name: operators[name] for name in schema.names if name != key}

    # The core knows dates and times as the integers that they are stored as.
    stored = {key: _stored_type(schema.field(key).type)}
    stored |= {name: _working_type(schema.field(name), o) for name, o in operators.items()}
    tables = [_conform(table, schema, stored) for table in tables]
    if all(o.name in CODES and _is_number(stored[name]) for name, o in operators.items()):
        result = _reduce_in_core(call, tables, operators, is_split)
    else:
        result = _reduce_in_python(call, tables, operators, is_split, global_rows)
    if result is not None:
        for name, kind in stored.items():
            if kind != (original := schema.field(name).type):
                place = result.schema.get_field_index(name)
                result = result.set_column(place, name, result[name].cast(original))
        result = result.select(schema.names)
        result = marked(result) if call.name == "allreduce" else result
    call.finish()
    return result


def _operators(op: object, columns: list[str]) -> dict[str, Operator]:
    if not isinstance(op, Mapping):
        return dict.fromkeys(columns, resolve(op))
    if unknown := [name for name in op if name not in columns]:
        raise errors.error("key", f"op names {unknown}, but the value columns are {columns}")
    if missing := [name for name in columns if name not in op]:
        raise ValueError(f"op has no operator for {missing}; add them, or drop those columns")
    return {name: resolve(op[name]) for name in columns}


def _common_schema(call: Call, tables: list[pa.Table], key: str) -> tuple[pa.Schema, int]:
    """The schema that all ranks' tables fit, in rank 0's order, and the number of their rows."""
    if any(set(table.column_names) != set(tables[0].column_names) for table in tables):
        raise ValueError("the tables in the list must have the same columns")
    # Inferred from no rows or only from nulls, a type says nothing.
    mine = [
        (field.name, _plain_type(field.type), len(table) > 0 and field.type != pa.null())
        for table in tables
        for field in table.schema
    ]
    surveys = call.survey((sum(map(len, tables)), list(dict.fromkeys(mine))))

    types: dict[str, pa.DataType] = {}
    witness: dict[str, int] = {}
    for rank, (_, fields) in enumerate(surveys):
        for name, kind, is_certain in fields:
            if name not in witness:
                if is_certain or types.get(name, pa.null()) == pa.null():
                    types[name] = kind
                if is_certain:
                    witness[name] = rank
            elif is_certain and kind != types[name]:
                if _WIDE_LAYOUT.get(kind, kind) != _WIDE_LAYOUT.get(types[name], types[name]):
                    message = (
                        f"rank {rank}: {call.name} was given column {name!r} of type {kind}, but "
                        f"{types[name]} on rank {witness[name]}; cast it to one type"
                    )
                    raise errors.error("mismatch", message, rank=rank, shared=True)
                types[name] = _WIDE_LAYOUT.get(kind, kind)
    types = {name: pa.int64() if kind == pa.null() else kind for name, kind in types.items()}
    stored = _stored_type(types[key])
    if not pa.types.is_integer(stored) and not _is_text(stored):
        raise TypeError(f"the key column {key!r} is {types[key]}; keys are strings or integers")
    return pa.schema(types), sum(rows for rows, _ in surveys)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return _WIDE_LAYOUT[kind] if kind in _VIEWS else kind


def _is_text(kind: pa.DataType) -> bool:
    return kind in _WIDE_LAYOUT or kind in _WIDE_LAYOUT.values()


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or kind in (pa.bool_(), pa.float32(), pa.float64())


def _stored_type(kind: pa.DataType) -> pa.DataType:
    if kind == pa.bool_():
        return pa.int8()
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return pa.int32() if kind.bit_width == 32 else pa.int64()
    return kind


def _working_type(field: pa.Field, operator: Operator) -> pa.DataType:
    """The type to reduce a value column in, if the operator is defined for it."""
    kind, name = field.type, operator.name
    if operator.function is not None or (name in CODES and _is_number(kind)):
        return kind
    if name in ORDERING and not pa.types.is_nested(kind):
        return _stored_type(kind)
    if name == "sum" and (pa.types.is_duration(kind) or pa.types.is_decimal(kind)):
        return _stored_type(kind)
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    if name == "concat" and (is_list or _is_text(kind)):
        return kind
    raise TypeError(
        f'op="{name}" is not defined for column {field.name!r}, which is {kind}; '
        "cast or drop the column, or give op as a dict by column"
    )


def _conform(
    table: pa.Table, schema: pa.Schema, stored: Mapping[str, pa.DataType] | None = None
) -> pa.Table:
    """The table in the common schema; or with the columns and types of `stored`, key first."""
    columns: dict[str, pa.ChunkedArray] = {}
    for name in stored or schema.names:
        column, kind = table[name], schema.field(name).type
        if len(column) == 0:
            column = pa.chunked_array([], kind)
        elif pa.types.is_dictionary(column.type):
            chunks = [chunk.dictionary.cast(kind).take(chunk.indices) for chunk in column.chunks]
            column = pa.chunked_array(chunks, kind)
        # The core reads keys in any layout, and converting views would take as long as reducing.
        if not (stored and not columns and column.type in _VIEWS):
            column = _cast(column, kind)
            column = _cast(column, stored[name]) if stored else column
        columns[name] = column
    return pa.table(columns)


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return column if column.type == kind else column.cast(kind)


def _reduce_in_core(
    call: Call, tables: list[pa.Table], operators: dict[str, Operator], is_split: bool
) -> pa.Table | None:
    owners, batches = [], []
    for owner, table in enumerate(tables):
        filled = [batch for batch in table.to_batches() if len(batch) > 0]
        owners += [owner] * len(filled)
        batches += filled
    if not batches:
        empty = [pa.array([], field.type) for field in tables[0].schema]
        owners, batches = [0], [pa.record_batch(empty, schema=tables[0].schema)]
    ops = [operator.name for operator in operators.values()]
    totals = call.reduce_batches(batches, ops, owners if is_split else None)
    return None if totals is None else pa.Table.from_batches([totals])


def _reduce_in_python(
    call: Call,
    tables: list[pa.Table],
    operators: dict[str, Operator],
    is_split: bool,
    global_rows: int,
) -> pa.Table | None:
    """For functions, and for values that are not numbers: the rows as a dict of lists."""

    def fold(key: object, rows: list[Any]) -> list[Any]:
        columns = ([v for v in column if v is not None] for column in zip(*rows, strict=True))
        return [
            operator.fold(values) if values else None
            for operator, values in zip(operators.values(), columns, strict=True)
        ]

    def rows_of(table: pa.Table) -> dicts.Entries:
        keys, *values = (column.to_pylist() for column in table.columns)
        return dicts.fold_rows(zip(keys, zip(*values, strict=True), strict=True), fold)

    call.serializer = None  # it is for the user's objects
    totals = dicts.fold_by_key(call, list(map(rows_of, tables)), fold, is_split, global_rows)
    if totals is None:
        return None
    key, *fields = tables[0].schema
    columns = {key.name: pa.array(list(totals), _plain_type(key.type))}
    for i, (field, operator) in enumerate(zip(fields, operators.values(), strict=True)):
        columns[field.name] = _to_column([row[i] for row in totals.values()], field, operator)
    return pa.table(columns)


def _to_column(values: list[Any], field: pa.Field, operator: Operator) -> pa.Array:
    kind = field.type
    if operator.name in WIDENING and pa.types.is_decimal128(kind):
        kind = pa.decimal128(38, kind.scale)
    elif operator.name in WIDENING and kind == pa.bool_():
        kind = pa.int64()
    elif pa.types.is_integer(kind) and (operator.name in WIDENING or operator.function):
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
