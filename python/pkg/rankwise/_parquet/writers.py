"""write_parquet."""

import contextlib
import errno
import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rankwise._comm import Comm
from rankwise._context import Context, worker_count
from rankwise._convert import arguments
from rankwise._convert.arguments import PathLike
from rankwise._convert.tables import column_names, positions
from rankwise._parquet import hive
from rankwise._parquet.layout import CATEGORIES, WHOLE_SCHEMA
from rankwise._rows.categories import is_ordered, to_codes
from rankwise._runtime import core, errors
from rankwise._runtime.channel import Channel, CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._runtime.recording import count_file_bytes
from rankwise._table.inputs import own_rows
from rankwise._table.schemas import plain, plain_type, spell_schema, without_views

Compression: TypeAlias = Literal["snappy", "zstd", "gzip", "lz4", "brotli", "none"]

# A rank's threads each write a file only if that leaves the files this large.
_LEAST_PART_BYTES = 32 << 20


@collective
def write_parquet(
    data: object,
    path: PathLike,
    *,
    partition_by: str | Iterable[str] = (),
    compression: Compression = "snappy",
    row_group_size: int = 1 << 18,
    comm: CommLike = None,
    context: Context | None = None,
) -> None:
    """Collective. Write all ranks' rows as a folder of Parquet files, whose names sort in order.

    The folder appears whole or not at all. It replaces one that holds only what `write_parquet`
    wrote; any other file in it is an error.

    Args:
        data: This rank's rows, as for `write_csv`.
        path: The folder, which all ranks can reach.
        partition_by: Columns whose values name folders within it, as `column=value`.
        compression: How pages are compressed.
        row_group_size: The most rows in a row group, which is what readers share out and skip.
        comm: The ranks that write together; by default, all.
        context: Sets how many threads each rank uses.
    """
    channel = channel_of(comm)
    name, keys = arguments.path("path", path), column_names("partition_by", partition_by)
    if not name:
        raise ValueError("path is empty; give the folder to write")
    if compression not in get_args(Compression):
        raise ValueError(f"compression must be one of {get_args(Compression)}, not {compression!r}")
    if (group_rows := arguments.integer("row_group_size", row_group_size)) < 1:
        raise ValueError(f"row_group_size must be at least 1, not {group_rows}")
    threads = worker_count(context, channel)
    rows = own_rows(data, channel, "write_parquet", {"path": name, "partition_by": keys})
    rows = _with_categories(_storable(rows, keys), keys, channel._patient())
    ranks = Comm(channel._patient())
    # What can fail on one rank alone comes before an agreement, since all must clear up together.
    parts = list(_parts(rows, keys, threads))
    if not ranks.allreduce(len(rows)) and ranks.rank == 0:
        parts = [("", rows)]
    writer = _Writer(name, compression, group_rows, ranks)
    try:
        writer.write(parts, threads)
    except BaseException:
        writer.discard()
        raise


def _storable(rows: pa.Table, keys: list[str]) -> pa.Table:
    """The rows in types that any pyarrow can write, or the reason why there are none."""
    if not rows.num_columns:
        raise ValueError("the data has no columns on any rank, so there is nothing to write")
    if len(set(rows.column_names)) < rows.num_columns:
        raise ValueError(f"two columns have the same name, among {rows.column_names}; rename one")
    for i in positions(rows.schema, keys):
        if not hive.can_name_folders(plain_type((field := rows.field(i)).type)):
            kinds = "integers, text, bools or dates"
            raise TypeError(f"partition_by needs {kinds}, but {field.name!r} is {field.type}")
    if len(keys) == rows.num_columns:
        raise ValueError("partition_by names every column; leave one for the files to hold")
    return without_views(rows)


def _with_categories(rows: pa.Table, keys: list[str], channel: Channel) -> pa.Table:
    """Collective. Notes the order of ordered keys, which the names of folders would lose."""
    for i in positions(rows.schema, keys):
        if is_ordered((field := rows.field(i)).type):
            _, (empty, _) = to_codes(rows, field.name, channel)
            texts = [hive.text_of(value) for value in empty.dictionary.to_pylist()]
            notes = (field.metadata or {}) | {CATEGORIES: json.dumps(texts)}
            field = field.with_type(empty.type).with_metadata(notes)
            rows = rows.set_column(i, field, rows[i].cast(field.type))
    return rows


def _parts(rows: pa.Table, keys: list[str], threads: int) -> Iterator[tuple[str, pa.Table]]:
    """The rows of each of this rank's files, after the folders that it is in."""
    if not len(rows):
        return
    if not keys:
        count = min(max(rows.nbytes // _LEAST_PART_BYTES, 1), threads, len(rows))
        for i in range(count):
            yield "", rows[len(rows) * i // count : len(rows) * (i + 1) // count]
        return
    labels = pa.table({str(i): plain(rows[key]) for i, key in enumerate(keys)})
    numbered = labels.append_column("row", pa.array(np.arange(len(rows))))
    groups = numbered.group_by(labels.column_names, use_threads=False).aggregate([("row", "list")])
    whole = spell_schema(rows.schema.remove_metadata())
    metadata = (rows.schema.metadata or {}) | {WHOLE_SCHEMA: whole}
    rest = rows.drop_columns(keys).replace_schema_metadata(metadata)
    rest = rest.combine_chunks()  # which each take would otherwise do again
    for values, numbers in zip(
        groups.drop_columns("row_list").to_pylist(), groups["row_list"], strict=True
    ):
        folders = [hive.folder_of(key, values[str(i)]) for i, key in enumerate(keys)]
        yield "/".join(folders), rest.take(numbers.values)


class _Writer:
    """Fills a hidden folder, and gives it its name."""

    def __init__(self, name: str, compression: str, group_rows: int, comm: Comm) -> None:
        self._comm = comm
        self._name, self._compression, self._group_rows = name, compression, group_rows
        self._draft: dict[str, Any] = {}
        self._stopped = False

    @collective
    def write(self, parts: list[tuple[str, pa.Table]], threads: int) -> None:
        if self._comm.rank == 0:
            options = {"folder": self._name, "extension": ".parquet"}
            self._draft = core.call("rw_folder_draft", options).value
        self._draft = self._comm.bcast(self._draft)
        if not os.path.isdir(self._draft["path"]):
            problem = "this rank does not see the folder that rank 0 made; use one that all share"
            raise FileNotFoundError(errno.ENOENT, f"cannot write {self._name}: {problem}")
        with ThreadPoolExecutor(threads) as pool:
            try:
                count_file_bytes(sum(pool.map(self._write_file, range(len(parts)), parts)))
            finally:
                self._stopped = True
        if self._comm.rank != 0:
            self._draft = {}  # rank 0 may now publish it at any moment
        self._comm._agree("write_parquet: written")
        if self._comm.rank == 0:
            core.call("rw_folder_finish", {"draft": self._draft, "publish": True})
        self._comm._agree("write_parquet: done")

    def _write_file(self, number: int, part: tuple[str, pa.Table]) -> int:
        folders, rows = part
        folder, digits = os.path.join(self._draft["path"], folders), len(str(self._comm.size))
        name = f"part-{self._comm.rank:0{max(digits, 5)}}-{number:04}{self._draft['ending']}"
        try:
            os.makedirs(folder, exist_ok=True)
            with (
                pa.OSFile(os.path.join(folder, name), "w") as file,
                pq.ParquetWriter(
                    file, rows.schema, compression=self._compression, write_page_checksum=True
                ) as writer,
            ):
                for start in range(0, len(rows), self._group_rows):
                    if not self._stopped:
                        writer.write_table(rows.slice(start, self._group_rows), self._group_rows)
            return os.path.getsize(os.path.join(folder, name))
        except OSError as error:
            message = (
                f"cannot write {self._name}: {os.strerror(error.errno) if error.errno else error}"
            )
            raise errors.error("os", message, errno=error.errno or 0, path=self._name) from None
        except pa.ArrowNotImplementedError as error:
            raise TypeError(f"Parquet has no form for a column of the data: {error}") from None

    def discard(self) -> None:
        """After a failure that all ranks know of."""
        # After an interrupt any rank may be the last to stop, so each that was writing clears up.
        if self._draft:
            core.call("rw_folder_finish", {"draft": self._draft, "publish": False})
        with contextlib.suppress(errors.Error):
            self._comm._agree("write_parquet: undo")
