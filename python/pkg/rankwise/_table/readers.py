"""read_table and its two CSV forms."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from rankwise._context import Context
from rankwise._convert.arguments import flag, optional
from rankwise._runtime import core
from rankwise._runtime.channel import Channel, CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._table.doubts import warn
from rankwise._table.options import (
    BalanceMethod,
    Classes,
    Files,
    ReadMethod,
    core_options,
    kernel_option,
)
from rankwise._table.progress import progress_bar
from rankwise._table.result import Table


@collective
def read_table(
    file: Files,
    *,
    header: bool = False,
    sep: str = "",
    quote: str = "\"'",
    dec: str | None = None,
    thousands: str | None = None,
    comment_char: str = "#",
    na_strings: str | Iterable[str] | None = None,
    col_names: Iterable[str] | None = None,
    col_classes: Classes = None,
    parse_dates: bool = False,
    date_format: str | Mapping[str, str] | None = None,
    columns: Iterable[str] | None = None,
    check_names: bool | None = None,
    skip: int | None = None,
    nrows: int = -1,
    fill: bool | None = None,
    flush: bool = False,
    strip_white: bool | None = None,
    blank_lines_skip: bool | None = None,
    skip_empty_rows: bool = False,
    allow_escapes: bool = False,
    file_encoding: str = "",
    encoding: str = "",
    union_by_name: bool = False,
    filename: str | None = None,
    read_method: ReadMethod = "gbd",
    balance_method: BalanceMethod = "block",
    rows: tuple[int, int] | None = None,
    progress: bool | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> Table:
    """Collective. Read delimited text, each rank reading its own bytes.

    The options are those of R's `read.table`. One that is given is obeyed exactly; for one that is
    None the reader chooses what the file shows, and never changes a value silently. Every rank gets
    the same schema, inferred from all rows, or the same error. Only `rows`, `progress` and
    `context` may differ between ranks. docs/tables.md has the exact rules.

    Args:
        file: A path, a glob, or a list of them, read as one table. `.gz` and `.zst` files are
            decompressed.
        header: Whether each file's first record holds the names.
        sep: The separator; "" splits on runs of spaces and tabs.
        quote: The characters that may quote a field.
        dec: The decimal mark.
        thousands: The mark between groups of digits, or "" for none.
        comment_char: The character that begins a comment, if any.
        na_strings: The texts that stand for a missing value in every column.
        col_names: Names to use instead of the header's, or of V1, V2 and so on.
        col_classes: One class, a list of them, a dict by name, or a `pyarrow.Schema`. A class is
            an Arrow type, "character", "factor", "logical", "integer", "int64", "numeric", "Date",
            "POSIXct", "NULL" (drop) or None (infer).
        parse_dates: Whether to infer ISO 8601 dates and times.
        date_format: A `strptime` format for dates and times, or a dict of them by column.
        columns: The names of the columns to keep, in the order wanted.
        check_names: True makes the names valid in R, and False leaves even repeated ones.
        skip: How many lines to pass over at the top of each file.
        nrows: The most rows to read, over all files; negative for all.
        fill: Whether to pad short records, which are otherwise an error.
        flush: Whether to discard what follows a record's last column.
        strip_white: Whether to remove the blanks around fields.
        blank_lines_skip: Whether to ignore blank lines.
        skip_empty_rows: Whether to drop records of nothing but separators.
        allow_escapes: Whether to decode backslash escapes.
        file_encoding: "UTF-8", "latin1", "CP1252", "UTF-16", "UTF-16LE" or "UTF-16BE".
        encoding: Another name for `file_encoding`.
        union_by_name: Whether the files may differ in their columns and the order of them.
        filename: The name of a column to add, which holds the path of each row's file.
        read_method: "gbd" gives each rank a run of the rows, and "common" all of them.
        balance_method: Which ranks get the odd rows: the last ("block"), the first ("block0"), or
            all until the rows run out ("block.cyclic").
        rows: This rank's own `(start, stop)` of the rows, instead of an even share.
        progress: Whether rank 0 shows a bar; by default, for long reads that someone can see.
        comm: The ranks that read together; by default, all.
        context: Sets how many threads each rank uses.
    """
    return _read("read_table", "", locals())


@collective
def read_csv(
    file: Files,
    *,
    header: bool = True,
    sep: str | None = None,
    quote: str = '"',
    dec: str | None = None,
    thousands: str | None = None,
    comment_char: str = "",
    na_strings: str | Iterable[str] | None = None,
    col_names: Iterable[str] | None = None,
    col_classes: Classes = None,
    parse_dates: bool = False,
    date_format: str | Mapping[str, str] | None = None,
    columns: Iterable[str] | None = None,
    check_names: bool | None = None,
    skip: int | None = None,
    nrows: int = -1,
    fill: bool | None = None,
    flush: bool = False,
    strip_white: bool | None = None,
    blank_lines_skip: bool | None = None,
    skip_empty_rows: bool = False,
    allow_escapes: bool = False,
    file_encoding: str = "",
    encoding: str = "",
    union_by_name: bool = False,
    filename: str | None = None,
    read_method: ReadMethod = "gbd",
    balance_method: BalanceMethod = "block",
    rows: tuple[int, int] | None = None,
    progress: bool | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> Table:
    """Collective. `read_table` for files with a header and commas.

    Without `sep`, a file that clearly has semicolons, tabs or bars instead is read with those.
    """
    return _read("read_csv", ",", locals())


@collective
def read_csv2(
    file: Files,
    *,
    header: bool = True,
    sep: str | None = None,
    quote: str = '"',
    dec: str | None = None,
    thousands: str | None = None,
    comment_char: str = "",
    na_strings: str | Iterable[str] | None = None,
    col_names: Iterable[str] | None = None,
    col_classes: Classes = None,
    parse_dates: bool = False,
    date_format: str | Mapping[str, str] | None = None,
    columns: Iterable[str] | None = None,
    check_names: bool | None = None,
    skip: int | None = None,
    nrows: int = -1,
    fill: bool | None = None,
    flush: bool = False,
    strip_white: bool | None = None,
    blank_lines_skip: bool | None = None,
    skip_empty_rows: bool = False,
    allow_escapes: bool = False,
    file_encoding: str = "",
    encoding: str = "",
    union_by_name: bool = False,
    filename: str | None = None,
    read_method: ReadMethod = "gbd",
    balance_method: BalanceMethod = "block",
    rows: tuple[int, int] | None = None,
    progress: bool | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> Table:
    """Collective. `read_csv` that first expects semicolons and decimal commas."""
    return _read("read_csv2", ";", locals())


def _read(call: str, default_sep: str, given: dict[str, Any]) -> Table:
    channel = channel_of(given["comm"])
    reply = call_reader(
        "rw_table_read", core_options(call, default_sep, given, channel), given["progress"], channel
    )
    table = Table(pa.Table.from_batches(reply.batches), reply.value, channel, given["read_method"])
    warn(call, reply.value["warnings"] or (), channel)
    return table


def call_reader(
    entry: str, options: dict[str, Any], progress: object, channel: Channel
) -> core.Reply:
    """Have the core go through the files, under rank 0's progress bar."""
    wanted, files = optional(flag)("progress", progress), options["files"]
    label = os.path.basename(files[0]) if len(files) == 1 else f"{len(files)} files"
    with progress_bar(wanted if channel.rank == 0 else False, label) as show:
        return core.call(entry, options, comm=channel, progress=show)


def kernel_name() -> str:
    """Local. The scanner that a read would use now."""
    return str(core.call("rw_table_kernel", kernel_option()).value)
