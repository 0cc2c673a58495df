"""Hands tables to the core's reduction by key, for the collectives and for `aggregate`."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rankwise._convert.operators import CODES, ORDERING, Operator
from rankwise._convert.tables import batches_of, from_batches
from rankwise._keyed.folds import can_fold, fold_by_key, is_text
from rankwise._runtime import core
from rankwise._runtime.channel import Channel
from rankwise._table.schemas import plain, plain_type

_COUNTING = ("size", "count")
STATISTICS = (*_COUNTING, "mean", "var", "std")
_ARITHMETIC = {*CODES, *STATISTICS}.difference(ORDERING)


class Measure(NamedTuple):
    """A column of the result. Only "size" has no column."""

    name: str
    column: str | None
    operator: Operator


@dataclasses.dataclass
class Reduction:
    """What to reduce and where to, the same on all ranks but for `threads`."""

    channel: Channel
    call: str
    keys: list[str]
    measures: list[Measure]
    threads: int
    root: int | None = None
    scatter: bool = True
    compress: bool = False

    def run(
        self, tables: Sequence[pa.Table], is_split: bool = False
    ) -> tuple[pa.Table | None, dict[str, int]]:
        """Collective. Reduce one table, or one for each rank, all in the ranks' common schema.

        Gives the keys and the measures, or None off the target, and where these rows lie in the
        whole result. The caller ends the call.
        """
        schema = tables[0].schema
        for name in self.keys:
            if pa.types.is_nested(kind := plain_type(schema.field(name).type)):
                raise TypeError(f"the column {name!r} is {kind}, which cannot be a key")
        folded = [measure for measure in self.measures if _needs_folding(measure, schema)]
        sources = [m.column for m in self.measures if m not in folded and m.column is not None]
        values = list(dict.fromkeys(sources))
        parts = [self._columns(table, values) for table in tables]
        owners = list(range(len(parts))) if is_split else None
        requests = [
            (m.operator.name, len(self.keys) + values.index(m.column) if m.column in values else -1)
            for m in self.measures
        ]
        if folded:
            result, place = self._run_with_folds(tables, parts, owners, requests, folded)
        else:
            result, place = self._run_in_core(parts, owners, requests)
        return None if result is None else self._named(result, schema), place

    def _columns(self, table: pa.Table, values: Sequence[str], views: bool = True) -> pa.Table:
        names = [*self.keys, *values]
        if not names:
            return table.select([])
        return pa.table([_stored(table[name], views) for name in names], names)

    def _run_in_core(
        self, parts: list[pa.Table], owners: list[int] | None, requests: list[tuple[str, int]]
    ) -> tuple[pa.Table | None, dict[str, int]]:
        batches = list(map(batches_of, parts))
        options = {
            "name": self.call,
            "keys": len(self.keys),
            "measures": [{"op": op, "column": column} for op, column in requests],
            "owners": owners and [o for o, own in zip(owners, batches, strict=True) for _ in own],
            "root": self.root,
            "scatter": self.scatter,
            "compress": self.compress,
            "threads": self.threads,
            "one_batch": False,
        }
        given = [batch for own in batches for batch in own]
        reply = core.call("rw_reduce_keyed", options, comm=self.channel, batches=given)
        return pa.Table.from_batches(reply.batches) if reply.batches else None, reply.value

    def _run_with_folds(
        self,
        tables: Sequence[pa.Table],
        parts: list[pa.Table],
        owners: list[int] | None,
        requests: list[tuple[str, int]],
        folded: list[Measure],
    ) -> tuple[pa.Table | None, dict[str, int]]:
        """Each owner folds the measures that the core cannot, and adds a row for each of its keys.

        That row holds nothing but its own number, so the core's result says which one is whose.
        """
        totals = self._fold_at_owners(tables, owners, folded)
        keys, number = len(self.keys), parts[0].num_columns
        parts = [part.append_column("", [pa.nulls(len(part), pa.int64())]) for part in parts]
        columns = [
            totals.column(i).cast(kind) for i, kind in enumerate(parts[0].schema.types[:keys])
        ]
        columns += [pa.nulls(len(totals), kind) for kind in parts[0].schema.types[keys:number]]
        parts.append(pa.table([*columns, np.arange(len(totals))], schema=parts[0].schema))
        pairs = zip(self.measures, requests, strict=True)
        requests = [("max", number) if measure in folded else own for measure, own in pairs]
        at_owners = dataclasses.replace(self, scatter=True)
        result, place = at_owners._run_in_core(
            parts, owners and [*owners, self.channel.rank], requests
        )
        assert result is not None
        for i, measure in enumerate(self.measures, keys):
            if measure in folded:
                values = totals.column(keys + folded.index(measure))
                result = result.set_column(i, "", values.take(result.column(i)))
            elif measure.operator.name == "size" and len(totals):
                result = result.set_column(i, "", [result.column(i).to_numpy() - 1])
        if not self.scatter:
            result = gather_rows(result, self.channel, self.root, self.compress)
        return result, place

    def _fold_at_owners(
        self, tables: Sequence[pa.Table], owners: list[int] | None, folded: list[Measure]
    ) -> pa.Table:
        operators, sources = [m.operator for m in folded], [m.column or "" for m in folded]
        partial = [fold_by_key(self._columns(t, sources, False), operators) for t in tables]
        rows, keys = pa.concat_tables(partial), list(range(len(self.keys)))
        # The one group of a table without keys belongs to rank 0.
        to = [] if keys and not owners else [np.repeat(owners or [0], list(map(len, partial)))]
        options = {"keys": keys, "compress": self.compress, "threads": self.threads}
        reply = core.call(
            "rw_table_shuffle", options, comm=self.channel, arrays=to, batches=batches_of(rows)
        )
        return fold_by_key(from_batches(reply.batches, rows.schema), operators)

    def _named(self, result: pa.Table, given: pa.Schema) -> pa.Table:
        """The result with its names, and its keys and extremes in the types that the core lacks."""
        columns = result.columns
        extremes = [m.column if m.operator.name in ORDERING else None for m in self.measures]
        for i, name in enumerate([*self.keys, *extremes]):
            if name is None:
                continue
            kind = plain_type(given.field(name).type)
            if isinstance(kind, pa.BaseExtensionType) or pa.types.is_decimal(kind):
                columns[i] = columns[i].cast(kind)
        return pa.table(columns, [*self.keys, *(measure.name for measure in self.measures)])


def gather_rows(
    rows: pa.Table, channel: Channel, root: int | None, compress: bool
) -> pa.Table | None:
    """Collective. All ranks' rows, at `root` or else everywhere."""
    options = {"root": root, "compress": compress}
    reply = core.call("rw_table_gather", options, comm=channel, batches=batches_of(rows))
    return from_batches(reply.batches, rows.schema) if root in (None, channel.rank) else None


def _needs_folding(measure: Measure, schema: pa.Schema) -> bool:
    """Whether the measure is not one for the core, which refuses other pairs of op and type."""
    name = measure.operator.name
    if name in _COUNTING:
        return False
    given = schema.field(measure.column).type
    if getattr(given, "extension_name", "") == "pandas.period" and name in _ARITHMETIC:
        raise TypeError(
            f'op="{name}" is not defined for column {measure.column!r}, which holds periods; '
            "convert them with .dt.to_timestamp(), or give it another op"
        )
    kind = _stored(pa.chunked_array([], given), views=False).type
    if can_fold(measure.operator, kind):
        return True
    if name not in (*CODES, *STATISTICS) or is_text(kind) or pa.types.is_nested(kind):
        raise TypeError(
            f'op="{name}" is not defined for column {measure.column!r}, which is {kind}; '
            "cast or drop the column, or give it another op"
        )
    return False


def _stored(column: pa.ChunkedArray, views: bool) -> Any:
    """The column decoded. The core reads views, and converting them takes as long as reducing."""
    if views and column.type in (pa.string_view(), pa.binary_view()):
        return column
    column = plain(column)
    if isinstance(column.type, pa.BaseExtensionType):
        return plain(column.cast(column.type.storage_type))
    return column.cast(pa.int64()) if column.type == pa.null() else column
