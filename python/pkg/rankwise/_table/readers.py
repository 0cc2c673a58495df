"""read_table and its two CSV forms."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from rankwise._context import Context, worker_count
from rankwise._convert import arguments
from rankwise._convert.arguments import (
    PathLike,
    flag,
    integer,
    keyword_defaults,
    optional,
    text,
    texts,
    with_defaults,
)
from rankwise._runtime import core
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._runtime.errors import TableWarning
from rankwise._table.progress import progress_bar
from rankwise._table.result import Table

Files: TypeAlias = PathLike | Iterable[PathLike]
BalanceMethod: TypeAlias = Literal["block", "block0", "block.cyclic"]

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


@collective
def read_table(
    file: Files,
    *,
    header: bool = False,
    sep: str = "",
    quote: str = "\"'",
    dec: str = ".",
    thousands: str = "",
    comment_char: str = "#",
    na_strings: str | Iterable[str] = "NA",
    col_names: Iterable[str] | None = None,
    col_classes: str | Sequence[str | None] | Mapping[str, str | None] | None = None,
    columns: Iterable[str] | None = None,
    check_names: bool = True,
    skip: int = 0,
    nrows: int = -1,
    fill: bool | None = None,
    flush: bool = False,
    strip_white: bool = False,
    blank_lines_skip: bool = True,
    skip_empty_rows: bool = False,
    allow_escapes: bool = False,
    file_encoding: str = "",
    encoding: str = "",
    read_method: Literal["gbd", "common"] = "gbd",
    balance_method: BalanceMethod = "block",
    rows: tuple[int, int] | None = None,
    progress: bool | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> Table:
    """Collective. Read delimited text as R's `read.table` does, each rank reading its own bytes.

    Every rank gets the same schema, inferred from all rows, or the same error. Only `rows`,
    `progress` and `context` may differ between ranks. docs/tables.md has the exact rules.

    Args:
        file: A path, a glob, or a list of them, read as one table. `.gz` and `.zst` files are
            decompressed.
        header: Whether each file's first record holds the names.
        sep: The separator; "" splits on runs of spaces and tabs.
        quote: The characters that may quote a field.
        dec: The decimal mark.
        thousands: The mark between groups of three digits, if any.
        comment_char: The character that begins a comment, if any.
        na_strings: The texts that stand for a missing value.
        col_names: Names to use instead of the header's, or of V1, V2 and so on.
        col_classes: One class, a list of them, or a dict by name: "character", "factor", "logical",
            "integer", "int64", "numeric", "Date", "POSIXct", "NULL" (drop) or None (infer).
        columns: The names of the columns to keep, in the order wanted.
        check_names: Whether to make the names valid and unique, as R does.
        skip: How many lines to pass over at the top of each file.
        nrows: The most rows to read, over all files; negative for all.
        fill: Whether to pad short records; by default, `not blank_lines_skip`.
        flush: Whether to discard what follows a record's last column.
        strip_white: Whether to remove the blanks around fields.
        blank_lines_skip: Whether to ignore blank lines.
        skip_empty_rows: Whether to drop records of nothing but separators.
        allow_escapes: Whether to decode backslash escapes.
        file_encoding: "UTF-8", "latin1", "CP1252", "UTF-16", "UTF-16LE" or "UTF-16BE".
        encoding: Another name for `file_encoding`.
        read_method: "gbd" gives each rank a run of the rows, and "common" all of them.
        balance_method: Which ranks get the odd rows: the last ("block"), the first ("block0"), or
            all until the rows run out ("block.cyclic").
        rows: This rank's own `(start, stop)` of the rows, instead of an even share.
        progress: Whether rank 0 shows a bar; by default, for long reads that someone can see.
        comm: The ranks that read together; by default, all.
        context: Sets how many threads each rank uses.
    """
    return _read("read_table", **locals())


@collective
def read_csv(
    file: Files,
    *,
    header: bool = True,
    sep: str = ",",
    quote: str = '"',
    dec: str = ".",
    fill: bool = True,
    comment_char: str = "",
    comm: CommLike = None,
    **options: Any,
) -> Table:
    """Collective. `read_table` for comma-separated files; it takes all the same options."""
    options.update(header=header, sep=sep, quote=quote, dec=dec, fill=fill)
    options.update(comment_char=comment_char, comm=comm)
    return _read("read_csv", file, **with_defaults("read_csv", options, read_table))


@collective
def read_csv2(
    file: Files, *, sep: str = ";", dec: str = ",", comm: CommLike = None, **options: Any
) -> Table:
    """Collective. `read_csv` for files with semicolons and decimal commas."""
    options = keyword_defaults(read_csv) | options | {"sep": sep, "dec": dec, "comm": comm}
    return _read("read_csv2", file, **with_defaults("read_csv2", options, read_table))


def _read(
    call: str, file: Files, *, comm: CommLike, context: Context | None, **given: Any
) -> Table:
    channel = channel_of(comm)
    files = arguments.paths("file", file)
    options = {
        "call": call,
        "files": files,
        **_core_options(given),
        "threads": worker_count(context, channel),
        **_kernel_option(),
    }
    wanted = optional(flag)("progress", given["progress"])
    label = os.path.basename(files[0]) if len(files) == 1 else f"{len(files)} files"
    with progress_bar(wanted if channel.rank == 0 else False, label) as show:
        reply = core.call("rw_table_read", options, comm=channel, progress=show)
    table = Table(pa.Table.from_batches(reply.batches), reply.value, channel, given["read_method"])
    if channel.rank == 0:
        for message in reply.value["warnings"] or ():
            warnings.warn(message, TableWarning, stacklevel=_callers_level())
    channel._agree(f"{call}: done")  # a filter may have made a warning an error
    return table


def _core_options(given: dict[str, Any]) -> dict[str, object]:
    def each(convert: Callable[[str, object], object], names: str) -> dict[str, object]:
        return {name: convert(name, given[name]) for name in names.split()}

    return {
        **each(flag, "header check_names flush strip_white"),
        **each(flag, "blank_lines_skip skip_empty_rows allow_escapes"),
        **each(text, "sep quote dec thousands comment_char read_method balance_method"),
        **each(integer, "skip nrows"),
        **each(texts, "na_strings"),
        **each(optional(texts), "col_names columns"),
        **each(optional(flag), "fill"),
        **each(optional(_run), "rows"),
        **_classes(given["col_classes"]),
        "file_encoding": _one_encoding(given["file_encoding"], given["encoding"]),
    }


def kernel_name() -> str:
    """Local. The scanner that a read would use now."""
    return str(core.call("rw_table_kernel", _kernel_option()).value)


def _kernel_option() -> dict[str, str]:
    return {"kernel": os.environ.get("RANKWISE_KERNEL", "")}


def _classes(classes: object) -> dict[str, object]:
    def one(name: object) -> str | None:
        return None if name is None else text("each class in col_classes", name)

    if classes is None:
        return {}
    if isinstance(classes, Mapping):
        by_name = {text("each key of col_classes", key): one(name) for key, name in classes.items()}
        return {"col_classes_by_name": by_name}
    listed = arguments.items("col_classes", "a class name, a list or a dict", classes)
    return {"col_classes": [one(name) for name in listed]}


def _one_encoding(file_encoding: object, encoding: object) -> str:
    first, second = text("file_encoding", file_encoding), text("encoding", encoding)
    if first and second and first.lower() != second.lower():
        raise ValueError(f"file_encoding is {first!r} but encoding is {second!r}; give only one")
    return first or second


def _run(name: str, value: object) -> list[int]:
    wanted = "a pair (start, stop)"
    if isinstance(value, range):  # range(0, 2) would pass for the pair (0, 1)
        raise arguments.wrong_type(name, wanted, value)
    ends = arguments.items(name, wanted, value)
    if len(ends) != 2:
        raise ValueError(f"{name} must be {wanted}, not a sequence of length {len(ends)}")
    return [integer(f"each end of {name}", end) for end in ends]


def _callers_level() -> int:
    """The `stacklevel` of the first frame outside this package, seen from the one that asks."""
    level, frame = 0, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    return level
