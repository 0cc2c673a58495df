"""Remembers the tables that all ranks got, to know one again that has lost its mark."""

import contextlib
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from rankwise._convert.tables import batches_of
from rankwise._runtime import core

Hashes: TypeAlias = npt.NDArray[np.uint32]
# What a rank's data is: the very object that it gave to a collective; the whole of a result that
# it did not give; rows of a result that it might also have made; or none of those.
Origin: TypeAlias = Literal["operand", "result", "likely", "unknown"]

_SAMPLE_ROWS = 1 << 14


@dataclass(frozen=True)
class _Sample:
    """A table's length, and the hashes of its first rows."""

    rows: int
    hashes: Hashes

    @classmethod
    def of(cls, table: pa.Table, names: list[str]) -> "_Sample":
        return cls(len(table), row_hashes(table.select(names).slice(0, _SAMPLE_ROWS)))

    def equals(self, hashes: Hashes) -> bool:
        return len(hashes) == self.rows and bool(np.isin(self.hashes, hashes).all())

    def includes(self, hashes: Hashes) -> bool:
        return self.equals(hashes) or bool(np.isin(hashes, self.hashes).all())


@dataclass(frozen=True)
class _Result:
    names: list[str]
    got: _Sample
    gave: _Sample | None  # None for a copy of rows that any rank may have had

    def origin_of(self, rows: pa.Table) -> Origin:
        if not self.names or any(rows.column_names.count(name) != 1 for name in self.names):
            return "unknown"
        hashes = row_hashes(rows.select(self.names))
        if self.gave is None or self.gave.includes(hashes):
            return "likely" if self.got.equals(hashes) else "unknown"
        if self.got.equals(hashes):
            return "result"
        return "likely" if self.got.includes(hashes) else "unknown"


# Threads that are ranks share these, so they are read through copies.
_results: deque[_Result] = deque(maxlen=64)
_operands: deque[weakref.ref[object]] = deque(maxlen=64)


def remember(result: object, operand: object = None, gave: pa.Table | None = None) -> None:
    """Local. Note what all ranks got for an operand, and the rows of it that this rank `gave`."""
    table = result if isinstance(result, pa.Table) else pa.table({})
    names = [field.name for field in table.schema if is_flat(field.type)]
    if len(set(table.column_names)) < table.num_columns:
        names = []
    own = None if gave is None else _Sample.of(gave, names)
    _results.append(_Result(names, _Sample.of(table, names), own))
    with contextlib.suppress(TypeError):  # None, for one, has no weak references
        _operands.append(weakref.ref(operand))


def remember_parts(parts: Sequence[object], rank: int, operand: object) -> None:
    """Local. `remember` for the result of an allgather, which is mostly joined into one table."""
    tables = [part for part in parts if isinstance(part, pa.Table)]
    if tables and all(table.schema == tables[0].schema for table in tables):
        mine = parts[rank] if isinstance(parts[rank], pa.Table) else tables[0][:0]
        remember(pa.concat_tables(tables), operand, mine)
    else:
        remember(None, operand)


def forget() -> None:
    _results.clear()
    _operands.clear()


def may_be_from_result(rows: pa.Table) -> bool:
    """Whether it is worth asking if all ranks have these rows."""
    lengths = [result.got.rows for result in _results.copy()]
    return bool(lengths) and 0 < len(rows) <= max(_SAMPLE_ROWS, *lengths)


def origin_of(data: object, rows: pa.Table) -> Origin:
    """Local. Where data comes from, whose rows are the same on all ranks."""
    if any(operand() is data for operand in _operands.copy()):
        return "operand"
    origins = {result.origin_of(rows) for result in _results.copy()}
    return "result" if "result" in origins else "likely" if "likely" in origins else "unknown"


def is_flat(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_flat(kind.value_type)
    return not kind.num_fields and not isinstance(kind, pa.BaseExtensionType)


def row_hashes(rows: pa.Table) -> Hashes:
    """A hash of each row's flat columns, which stays when a library changes their types."""
    columns = [column for column in rows.columns if is_flat(column.type)]
    if not columns or not len(rows):
        return np.zeros(len(rows), np.uint32)
    table = pa.table(columns, [""] * len(columns))
    options = {"keys": list(range(len(columns))), "ranks": 2**32 - 1}
    [hashes] = core.call("rw_table_owners", options, batches=batches_of(table)).buffers
    return np.frombuffer(memoryview(hashes), np.uint32).copy()
