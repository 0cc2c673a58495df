"""Arrow data with `key=` in the collectives. Import it late: pyarrow is slow to load."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from rankwise._context import worker_count
from rankwise._convert.operators import ORDERING, Operator, resolve
from rankwise._convert.tables import column_names, from_operand, marked, unmarked
from rankwise._keyed.folds import grouped
from rankwise._keyed.measures import Measure, Reduction, gather_rows
from rankwise._rows.categories import Coding, from_codes, is_ordered, to_codes
from rankwise._runtime import errors
from rankwise._table import lineage
from rankwise._table.inputs import in_one_schema, share_of
from rankwise._table.result import Table
from rankwise._table.schemas import plain

if TYPE_CHECKING:
    from rankwise._operands.call import Call


def reduce(call: "Call", parts: Sequence[Any], op: object, key: Any, is_split: bool) -> Any:
    """Reduce one table, or with `is_split` one for each rank."""
    keys = _key_names(key)
    tables = [_rows_of(call, part, keys) for part in parts]
    if any(set(table.column_names) != set(tables[0].column_names) for table in tables):
        raise ValueError("the tables in the list must have the same columns")
    operators = _operators(op, [name for name in tables[0].column_names if name not in keys])
    names = {operator.name for operator in operators.values()}
    by_column = {name: operators[name].name for name in sorted(operators)}
    call.expect(operand="a list of keyed columns" if is_split else "keyed columns")
    call.expect(key=", ".join(keys), columns=sorted(tables[0].column_names))
    call.expect(op=names.pop() if len(names) == 1 else by_column, root=call.root)
    tables, _ = in_one_schema(tables, call.step(), call.name, call.agreed)

    order = tables[0].column_names
    measures = [Measure(name, name, operators[name]) for name in order if name not in keys]
    gave, categories = tables[0], {}
    for name in order:
        if name not in keys and operators[name].name in ORDERING and is_ordered(gave[name].type):
            tables, categories[name] = _in_codes(tables, name, call)
    threads = worker_count(call.context, call.comm)
    reduction = Reduction(
        call.comm, call.name, keys, measures, threads, call.root, call.scatters, call.compress
    )
    result, _ = reduction.run(tables, is_split)
    result = None if result is None else from_codes(result.select(order), categories)
    return _finish(call, result, parts[0], gave)


def _in_codes(tables: list[pa.Table], name: str, call: "Call") -> tuple[list[pa.Table], Coding]:
    codes, coding = to_codes(pa.concat_tables(tables), name, call.step())
    place, ends = tables[0].column_names.index(name), np.cumsum([len(t) for t in tables])
    pairs = zip(tables, ends, strict=True)
    return [t.set_column(place, name, codes[end - len(t) : end]) for t, end in pairs], coding


def merge(call: "Call", x: Any, key: Any) -> pa.Table | None:
    """The union of the ranks' rows, with the last row of each key."""
    keys = _key_names(key)
    table = _rows_of(call, x, keys)
    call.expect(operand="keyed columns", key=", ".join(keys), columns=sorted(table.column_names))
    [table], _ = in_one_schema([table], call.step(), call.name, call.agreed | {"root": call.root})
    table = pa.table(list(map(plain, table.columns)), table.column_names)
    if (rows := gather_rows(table, call.comm, call.root, call.compress)) is not None:
        numbered = rows.select(keys).append_column("row", [np.arange(len(rows))])
        last = grouped(numbered, len(keys), [(len(keys), "max")]).columns[-1]
        rows = rows.take(np.sort(last.to_numpy()))
    return _finish(call, rows, x, table)


def _key_names(key: object) -> list[str]:
    if not (keys := column_names("key", key)):
        raise ValueError("key must name at least one column")
    return keys


def _rows_of(call: "Call", x: Any, keys: list[str]) -> pa.Table:
    rows = from_operand(share_of(x, call.comm) if isinstance(x, Table) else x, keys)
    return unmarked(rows).replace_schema_metadata()


def _finish(call: "Call", result: pa.Table | None, x: object, gave: pa.Table) -> pa.Table | None:
    if call.name in ("allreduce", "allgather"):
        if call.comm.size > 1:
            lineage.remember(result, x, gave)
        result = marked(result)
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
