"""Decides which rows each rank adds to the table of all ranks, and in which schema."""

import base64
import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from rankwise._convert.tables import from_data, is_marked, unmarked
from rankwise._runtime.channel import Channel
from rankwise._runtime.survey import survey
from rankwise._table.result import Table
from rankwise._table.schemas import Offer, common_schema, conform


def own_rows(
    data: object, channel: Channel, call: str, agreed: Mapping[str, object] | None = None
) -> pa.Table:
    """Collective. This rank's rows of the whole table, in the schema of all ranks.

    A table that all ranks hold whole counts once: a `Table` read with "common", or a result of
    allreduce, allgather or bcast that is still equal on all ranks. `agreed` are arguments of the
    call that must be the same everywhere.
    """
    rows = share_of(data, channel) if isinstance(data, Table) else from_data(data)
    digest = _digest(rows) if is_marked(rows) and channel.size > 1 else None
    [rows], is_common = in_one_schema([unmarked(rows)], channel, call, agreed, digest)
    return rows[block_of(len(rows), channel)] if is_common else rows


def some_rows(data: object, channel: Channel, call: str, agreed: Mapping[str, object]) -> pa.Table:
    """Collective. `own_rows` for a call that needs some rank to have data."""
    rows = own_rows(data, channel, call, agreed)
    if data is None and not rows.num_columns:
        raise TypeError(f"data is None, and no other rank has any columns to {call}")
    return rows


def share_of(table: Table, channel: Channel) -> pa.Table:
    """Local. The rows of a `Table` that are this rank's to give."""
    rows = unmarked(table.local)
    return rows[block_of(len(rows), channel)] if table.read_method == "common" else rows


def in_one_schema(
    tables: Sequence[pa.Table],
    channel: Channel,
    call: str,
    agreed: Mapping[str, object] | None = None,
    digest: str | None = None,
) -> tuple[list[pa.Table], bool]:
    """Collective. The tables in the schema of all ranks, and whether all gave the same digest."""
    mine = dict.fromkeys((_spell(table.schema), len(table) > 0) for table in tables)
    reports = survey(channel, call, agreed or {}, json.dumps([digest, list(mine)]))
    is_common = len(reports) == 1 and digest is not None
    if len(reports) == len(mine) == 1:
        return list(tables), is_common
    distinct: dict[tuple[str, bool], int] = {}
    for rank, report in reports:
        for text, has_rows in json.loads(report)[1]:
            distinct.setdefault((text, has_rows), rank)
    offers = [Offer(rank, _read(text), has_rows) for (text, has_rows), rank in distinct.items()]
    schema = common_schema(call, offers)
    return [conform(table, schema) for table in tables], is_common


def block_of(rows: int, channel: Channel) -> slice:
    """Local. The rows that this rank gives of a table that all ranks hold."""
    return slice(*(rows * (channel.rank + i) // channel.size for i in (0, 1)))


def _spell(schema: pa.Schema) -> str:
    return base64.b64encode(schema.serialize()).decode()


def _read(text: str) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))


class _Hasher(io.RawIOBase):
    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return len(data)


def _digest(rows: pa.Table) -> str:
    sink, columns = _Hasher(), map(_in_one_chunk, rows.columns)
    with pa.ipc.new_stream(pa.PythonFile(sink, "w"), rows.schema) as writer:
        writer.write_table(pa.Table.from_arrays(list(columns), schema=rows.schema))
    return sink.hash.hexdigest()


def _in_one_chunk(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return pa.table([column], [""]).combine_chunks().column(0)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # dictionaries that have no union
        return column
