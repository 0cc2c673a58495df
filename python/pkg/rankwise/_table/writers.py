"""write_table and its two CSV forms."""

from collections.abc import Iterable
from typing import Any, Literal

from rankwise._context import Context, worker_count
from rankwise._convert.arguments import PathLike, flag, is_flag, path, text, texts
from rankwise._convert.tables import batches_of
from rankwise._runtime import core
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._table.inputs import own_rows


@collective
def write_table(
    data: object,
    file: PathLike,
    *,
    append: bool = False,
    quote: bool | Iterable[str] = True,
    sep: str = " ",
    eol: str = "\n",
    na: str = "NA",
    dec: str = ".",
    row_names: Literal[False] = False,
    col_names: bool | Iterable[str] = True,
    qmethod: Literal["escape", "double"] = "escape",
    for_spreadsheet: bool = False,
    comm: CommLike = None,
    context: Context | None = None,
) -> None:
    """Collective. Write all ranks' rows to one file, in rank order and all at once.

    Every double reads back exactly. If the call fails, an existing file is left as it was.

    Args:
        data: This rank's rows: a `Table`, any Arrow data, a pandas or polars DataFrame, a dict of
            columns, or None if it has none. A table that all ranks hold whole, from
            `read_method="common"`, `allreduce`, `allgather` or `bcast`, is written once.
        file: A path that all ranks can reach. A name ending in `.gz` or `.zst` is compressed.
        append: Whether to add to the file's end. Columns are matched to its header by name.
        quote: Whether to quote names and strings; or the names of the columns to quote.
        sep: The separator.
        eol: The line end.
        na: The text for a missing value.
        dec: The decimal mark.
        row_names: Only False: Arrow data has none.
        col_names: Whether to write a header; or the names to put in it.
        qmethod: Whether a quote inside quotes gets a backslash ("escape") or is doubled ("double").
        for_spreadsheet: Whether to add a byte order mark, and to put an apostrophe before text
            that a spreadsheet would run as a formula.
        comm: The ranks that write together; by default, all.
        context: Sets how many threads each rank uses.
    """
    _write("write_table", **locals())


@collective
def write_csv(
    data: object,
    file: PathLike,
    *,
    append: bool = False,
    quote: bool | Iterable[str] = True,
    sep: Literal[","] = ",",
    eol: str = "\n",
    na: str = "",
    dec: Literal["."] = ".",
    row_names: Literal[False] = False,
    col_names: bool | Iterable[str] = True,
    qmethod: Literal["double"] = "double",
    for_spreadsheet: bool = False,
    comm: CommLike = None,
    context: Context | None = None,
) -> None:
    """Collective. `write_table` with commas between values, doubled quotes and empty nulls."""
    _require("write_csv", locals(), sep=",", dec=".", qmethod="double")
    _write("write_csv", **locals())


@collective
def write_csv2(
    data: object,
    file: PathLike,
    *,
    append: bool = False,
    quote: bool | Iterable[str] = True,
    sep: Literal[";"] = ";",
    eol: str = "\n",
    na: str = "",
    dec: Literal[","] = ",",
    row_names: Literal[False] = False,
    col_names: bool | Iterable[str] = True,
    qmethod: Literal["double"] = "double",
    for_spreadsheet: bool = False,
    comm: CommLike = None,
    context: Context | None = None,
) -> None:
    """Collective. `write_csv` with semicolons between values, and decimal commas."""
    _require("write_csv2", locals(), sep=";", dec=",", qmethod="double")
    _write("write_csv2", **locals())


def _require(call: str, given: dict[str, object], **fixed: str) -> None:
    for name, value in fixed.items():
        if given[name] != value:
            raise ValueError(f"{call} always has {name}={value!r}; use write_table for another")


def _write(
    call: str,
    data: object,
    file: PathLike,
    *,
    comm: CommLike,
    context: Context | None,
    **given: Any,
) -> None:
    channel = channel_of(comm)
    if flag("row_names", given["row_names"]):
        raise ValueError("row_names must be False: Arrow data has none, so add them as a column")
    options = {
        "call": call,
        "file": path("file", file),
        "append": flag("append", given["append"]),
        "for_spreadsheet": flag("for_spreadsheet", given["for_spreadsheet"]),
        **_flag_or_names("quote", given["quote"], "quote", "quote_columns"),
        **_flag_or_names("col_names", given["col_names"], "header", "col_names"),
        **{name: text(name, given[name]) for name in ("sep", "eol", "na", "dec", "qmethod")},
        "threads": worker_count(context, channel),
    }
    rows = own_rows(data, channel, call)
    core.call("rw_table_write", options, comm=channel._patient(), batches=batches_of(rows))


def _flag_or_names(name: str, value: object, flag_key: str, names_key: str) -> dict[str, object]:
    if is_flag(value):
        return {flag_key: bool(value)}
    return {flag_key: True, names_key: texts(name, value)}
