"""read_parquet and scan_parquet."""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import pyarrow as pa

from rankwise._comm import Comm
from rankwise._context import Context, worker_count
from rankwise._convert import range_index
from rankwise._convert.arguments import PathLike, flag, integer, optional, paths, text
from rankwise._convert.tables import column_names
from rankwise._parquet.files import parquet_reader
from rankwise._parquet.filters import Filters, expression_of
from rankwise._parquet.layout import Group, Layout, Request
from rankwise._runtime.channel import Channel, CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._runtime.recording import count_file_bytes
from rankwise._table.balancing import balance
from rankwise._table.options import BalanceMethod
from rankwise._table.result import Table

# A scan decodes at most so many rows at once, since a dictionary can hide how long they are.
_SCAN_ROWS = 16_384
_READ_ROWS = 1 << 20


@collective
def read_parquet(
    file: PathLike | Iterable[PathLike],
    *,
    columns: Iterable[str] | None = None,
    filters: Filters | None = None,
    union_by_name: bool = False,
    filename: str | None = None,
    balance_method: BalanceMethod = "block",
    comm: CommLike = None,
    context: Context | None = None,
) -> Table:
    """Collective. Read Parquet files as one table, spread over the ranks in the files' order.

    Each row group is read once, by one rank, and not at all if `filters` rules it out.

    Args:
        file: A path, a folder, a glob, or a list of them. Folders named `column=value` below a
            given folder, or from a glob's first wildcard on, add that column.
        columns: The columns to read, in the order wanted; by default, all.
        filters: The rows to keep: a pyarrow expression; a list of `(column, operator, value)`
            that must all hold; or a list of such lists, of which one must.
        union_by_name: Whether files may differ in their columns and the order of them.
        filename: The name for a further column, which holds each row's file.
        balance_method: As in `read_csv`.
        comm: The ranks that read together; by default, all.
        context: Sets how many threads each rank uses.
    """
    channel = channel_of(comm)
    request = _request(file, columns, filters, union_by_name, filename)
    threads = worker_count(context, channel)
    layout = Layout("read_parquet", request, channel)
    mine = _cut(layout.groups, channel.size)[channel.rank]
    count_file_bytes(sum(group.stored for group in mine))

    def read(groups: list[Group]) -> list[pa.Table]:
        return list(_pieces(layout, groups, _READ_ROWS))

    if threads == 1:
        pieces = read(mine)
    else:
        # Short tasks, so that an error or an interrupt does not wait for all the rest.
        with ThreadPoolExecutor(threads) as pool:
            pieces = list(itertools.chain(*pool.map(read, _cut(mine, 8 * threads))))
    return balance(_joined(pieces, layout), balance_method, comm=channel._patient())


@collective
def scan_parquet(
    file: PathLike | Iterable[PathLike],
    *,
    batch_bytes: int = 64 << 20,
    columns: Iterable[str] | None = None,
    filters: Filters | None = None,
    union_by_name: bool = False,
    filename: str | None = None,
    balance_method: BalanceMethod = "block",
    comm: CommLike = None,
    context: Context | None = None,
) -> Iterator[Table]:
    """Collective. Iterate over the table of `read_parquet`, about `batch_bytes` a rank at a time.

    Each step is collective too. All ranks get as many batches, at least one, and each row comes
    once. Leaving the loop early is safe. A rank decodes on one thread.
    """
    channel = channel_of(comm)
    request = _request(file, columns, filters, union_by_name, filename)
    if (size := integer("batch_bytes", batch_bytes)) < 1:
        raise ValueError(f"batch_bytes must be at least 1, not {size}")
    worker_count(context, channel)
    layout = Layout("scan_parquet", request, channel, batch_bytes=size)
    return _Scan(layout, size, balance_method, channel)


def _request(
    file: object, columns: object, filters: Filters | None, union_by_name: object, filename: object
) -> Request:
    request = Request(
        paths("file", file),
        optional(column_names)("columns", columns),
        expression_of(filters),
        flag("union_by_name", union_by_name),
        optional(text)("filename", filename),
    )
    if not request.patterns or request.columns == []:
        raise ValueError(f"{'columns' if request.patterns else 'file'} is empty; name at least one")
    return request


def _cut(groups: list[Group], count: int) -> list[list[Group]]:
    """Runs of row groups with about equal rows. A group goes where its middle row would."""
    total, before = sum(group.rows for group in groups), 0
    runs: list[list[Group]] = [[] for _ in range(count)]
    for group in groups:
        runs[(2 * before + group.rows - 1) * count // (2 * total)].append(group)
        before += group.rows
    return runs


def _pieces(layout: Layout, groups: list[Group], rows: int) -> Iterator[pa.Table]:
    """The rows to keep of some row groups, from so many stored rows at a time."""
    for index, in_file in itertools.groupby(groups, lambda group: group.file):
        file = layout.files[index]
        with file.open() as opened:
            reader = parquet_reader(opened, int96_unit=layout.int96_unit)
            # pyarrow would take "a.b" for a part of the column "a" too.
            leaves = [
                i for i, at in enumerate(reader.reader.column_paths) if at[0] in layout.needed
            ]
            _, labels = range_index.as_column(reader.schema_arrow, reader.metadata.num_rows)
            for group in in_file:
                found = 0
                for batch in reader.reader.iter_batches(rows, [group.number], leaves, False):
                    file.check()
                    if labels:
                        values = labels.values(group.first + found, len(batch))
                        batch = batch.append_column(labels.name, values)
                    found += len(batch)
                    yield layout.complete(file, pa.Table.from_batches([batch]))
                if found != group.rows:
                    raise pa.ArrowInvalid(f"a row group of {group.rows} rows holds {found}")


def _joined(pieces: list[pa.Table], layout: Layout) -> pa.Table:
    return pa.concat_tables(pieces) if pieces else pa.Table.from_batches([], layout.schema)


class _Scan:
    """Deals runs of row groups to the ranks in turn. A long run takes several batches."""

    def __init__(self, layout: Layout, size: int, method: BalanceMethod, channel: Channel) -> None:
        self._comm = Comm(channel)
        self._layout, self._size, self._method = layout, size, method
        runs: list[list[Group]] = [[]]
        filled, most = 0, min(size, sum(group.size for group in layout.groups) / channel.size)
        for group in layout.groups:
            if runs[-1] and filled + group.size > most:
                runs.append([])
                filled = 0
            runs[-1].append(group)
            filled += group.size
        runs += [[]] * (-len(runs) % channel.size)
        self._runs = runs[channel.rank :: channel.size][::-1]
        self._pieces: Iterator[pa.Table] = iter(())
        self._ahead: pa.Table | None = None  # the next piece of this rank's run
        self._in_run = False  # on any rank
        self._given = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Table:
        try:
            while self._in_run or self._runs:
                batch = self.scan_parquet()
                if batch.global_rows or not (self._given or self._in_run or self._runs):
                    self._given, batch._rows_before = True, None
                    return batch
        except BaseException:
            self._in_run, self._runs, self._pieces = False, [], iter(())
            raise
        raise StopIteration

    @collective
    def scan_parquet(self) -> Table:
        if not self._in_run:
            run = self._runs.pop()
            count_file_bytes(sum(group.stored for group in run))
            row_bytes = max((group.size // group.rows for group in run), default=0) + 1
            rows = min(max(self._size // (4 * row_bytes), 1), _SCAN_ROWS)
            self._pieces = _pieces(self._layout, run, rows)
            self._ahead = next(self._pieces, None)
        pieces, size = [], 0
        # The sizes of runs are estimates, so a little more is better than a tiny batch.
        while self._ahead is not None and size < 1.25 * self._size:
            if len(self._ahead):
                pieces.append(self._ahead)
                size += self._ahead.nbytes
            self._ahead = next(self._pieces, None)
        self._in_run = bool(self._comm.allreduce(int(self._ahead is not None), op="max"))
        return balance(_joined(pieces, self._layout), self._method, comm=self._comm._patient())
