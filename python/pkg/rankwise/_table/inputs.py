"""Decides which rows each rank adds to the table of all ranks, and in which schema."""

import hashlib
import io
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rankwise._convert.tables import from_data, is_marked, unmarked
from rankwise._runtime.channel import Channel
from rankwise._runtime.survey import survey
from rankwise._table import lineage
from rankwise._table.doubts import warn
from rankwise._table.result import Table
from rankwise._table.schemas import Offer, common_schema, conform, read_schema, spell_schema


def own_rows(
    data: object,
    channel: Channel,
    call: str,
    agreed: Mapping[str, object] | None = None,
    converted: pa.Table | None = None,
) -> pa.Table:
    """Collective. This rank's rows of the whole table, in the schema of all ranks.

    A table that all ranks hold whole counts once: a `Table` read with "common", or a result of
    allreduce, allgather or bcast that is still equal on all ranks. `agreed` are arguments of the
    call that must be the same everywhere. `converted` is `from_data(data)`, if the caller has it.
    """
    if isinstance(data, Table):
        rows = share_of(data, channel)
    else:
        rows = from_data(data) if converted is None else converted
    digest = _digest(rows) if is_marked(rows) and channel.size > 1 else None
    is_suspect = not isinstance(data, Table | Mapping) and lineage.may_be_from_result(rows)
    note = [digest, len(rows) if is_suspect else None]
    [rows], notes = in_one_schema([unmarked(rows)], channel, call, agreed, note)
    digests, lengths = map(set, zip(*notes, strict=True))
    if digests == {digest} and digest is not None:
        return rows[block_of(len(rows), channel)]
    is_suspect = is_suspect and len(lengths) == 1 and channel.size > 1
    if is_suspect and _counts_once(data, rows, channel._patient(), call):
        return rows if channel.rank == 0 else rows[:0]  # each rank may have another order
    return rows


def some_rows(
    data: object,
    channel: Channel,
    call: str,
    agreed: Mapping[str, object],
    converted: pa.Table | None = None,
) -> pa.Table:
    """Collective. `own_rows` for a call that needs some rank to have data."""
    rows = own_rows(data, channel, call, agreed, converted)
    if data is None and not rows.num_columns:
        raise TypeError(f"data is None, and no other rank has any columns to {call}")
    return rows


def _counts_once(data: object, rows: pa.Table, channel: Channel, call: str) -> bool:
    """Collective. Whether rows without the mark are a result that all ranks got.

    Equal rows alone do not say so, as ranks may each build the same. Short of proof, it warns.
    """
    for part in (rows.select([0]), rows):  # one column mostly shows a difference
        if len(survey(channel, f"{call}: compare", {}, _unordered_digest(part))) > 1:
            return False
    origin = lineage.origin_of(data, rows)
    if origin == "likely" and isinstance(data, pa.Table | pa.RecordBatch):
        origin = "unknown"  # a result would mostly have kept its mark in pyarrow
    origins = {text for _, text in survey(channel, f"{call}: origin", {}, origin)}
    if "operand" in origins or "result" in origins:
        return "operand" not in origins
    if once := "likely" in origins:
        verdict = "They count once, because they are rows of a table that all ranks got earlier"
    else:
        verdict = (
            f"All {channel.size} copies count, because nothing shows that they come from a table "
            "that all ranks got earlier"
        )
    message = (
        f"{call}: every rank gave the same rows. {verdict} (from allreduce, allgather, bcast, head "
        'or read_method="common"). For one copy, pass `data if comm.rank == 0 else None`; for '
        "each rank's, pass a dict of the columns"
    )
    warn(call, [message], channel)
    return once


def share_of(table: Table, channel: Channel) -> pa.Table:
    """Local. The rows of a `Table` that are this rank's to give."""
    rows = unmarked(table.local)
    return rows[block_of(len(rows), channel)] if table.read_method == "common" else rows


def in_one_schema(
    tables: Sequence[pa.Table],
    channel: Channel,
    call: str,
    agreed: Mapping[str, object] | None = None,
    note: object = None,
) -> tuple[list[pa.Table], list[Any]]:
    """Collective. The tables in the schema of all ranks, and the notes that the ranks gave."""
    mine = dict.fromkeys((spell_schema(table.schema), len(table) > 0) for table in tables)
    reports = survey(channel, call, agreed or {}, json.dumps([note, list(mine)]))
    notes = [json.loads(report)[0] for _, report in reports]
    if len(reports) == len(mine) == 1:
        return list(tables), notes
    distinct: dict[tuple[str, bool], int] = {}
    for rank, report in reports:
        for text, has_rows in json.loads(report)[1]:
            distinct.setdefault((text, has_rows), rank)
    offers = [
        Offer(rank, read_schema(text), has_rows) for (text, has_rows), rank in distinct.items()
    ]
    schema = common_schema(call, offers)
    return [conform(table, schema) for table in tables], notes


def block_of(rows: int, channel: Channel) -> slice:
    """Local. The rows that this rank gives of a table that all ranks hold."""
    return slice(*(rows * (channel.rank + i) // channel.size for i in (0, 1)))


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


def _unordered_digest(rows: pa.Table) -> str:
    """The same for the same rows in any order; but for nested values, in the same order only."""
    flat = [lineage.is_flat(field.type) for field in rows.schema]
    columns = list(itertools.compress(rows.columns, flat))
    # To the hash, null, NaN and 0 are alike.
    columns += [column.is_null(nan_is_null=True) for column in columns]
    hashes = lineage.row_hashes(pa.table(columns, [""] * len(columns)))
    nested = rows.select([i for i, is_flat in enumerate(flat) if not is_flat])
    return f"{hashes.sum(dtype=np.uint64)} {_digest(nested.replace_schema_metadata())}"


def _in_one_chunk(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return pa.table([column], [""]).combine_chunks().column(0)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # dictionaries that have no union
        return column
