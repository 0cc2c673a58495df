"""scan_table and its two CSV forms, for tables that are larger than memory."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import pyarrow as pa

from rankwise._context import Context
from rankwise._runtime import core
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._table.doubts import warn
from rankwise._table.options import BalanceMethod, Classes, Files, ReadMethod, core_options
from rankwise._table.readers import call_reader
from rankwise._table.result import Table

_BATCH_BYTES = 64 << 20


class Batches:
    """A table's batches. Taking the next is collective, and stopping early is local."""

    def __init__(self, call: str, default_sep: str, given: dict[str, Any]) -> None:
        self._call, self._read_method = call, given["read_method"]
        self._comm = channel_of(given["comm"])
        options = core_options(call, default_sep, given, self._comm)
        reply = call_reader("rw_table_scan", options, given["progress"], self._comm)
        self._handle = core.Handle(reply.value["handle"])
        self._left: int = reply.value["count"]
        self._rows_before: int | None = 0 if reply.value["in_order"] else None
        warn(call, reply.value["warnings"] or (), self._comm)

    def __iter__(self) -> Self:
        return self

    def __length_hint__(self) -> int:
        return self._left

    def __next__(self) -> Table:
        """Collective. The next batch, spread over the ranks as a whole table would be."""
        if not self._left:
            raise StopIteration
        try:
            table = self._scan_batch()
        except BaseException:
            self.close()
            raise
        self._left -= 1
        if not self._left:
            self.close()
        return table

    @collective
    def _scan_batch(self) -> Table:
        reply = core.call("rw_table_next", comm=self._comm, handle=self._handle)
        table = Table(
            pa.Table.from_batches(reply.batches), reply.value, self._comm, self._read_method
        )
        table._rows_before = self._rows_before
        if self._rows_before is not None:
            self._rows_before += table.global_rows
        warn(self._call, reply.value["warnings"] or (), self._comm)
        return table

    def close(self) -> None:
        """Local. End the iteration and free what it holds, as dropping the iterator does too."""
        self._left = 0
        self._handle.release()


@collective
def scan_table(
    file: Files,
    *,
    batch_bytes: int = _BATCH_BYTES,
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
    progress: bool | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> Batches:
    """Collective. `read_table` in batches of about `batch_bytes` of text for each rank.

    All ranks get as many batches, and at least one. Each row comes once, and every batch has the
    schema that `read_table` would give. That takes a first pass over the files, during this call,
    unless `col_classes` gives every type. A batch's `offset` and `global_rows` count within it.
    """
    return Batches("scan_table", "", locals())


@collective
def scan_csv(
    file: Files,
    *,
    batch_bytes: int = _BATCH_BYTES,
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
    progress: bool | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> Batches:
    """Collective. `read_csv` in batches, as `scan_table` gives them."""
    return Batches("scan_csv", ",", locals())


@collective
def scan_csv2(
    file: Files,
    *,
    batch_bytes: int = _BATCH_BYTES,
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
    progress: bool | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> Batches:
    """Collective. `read_csv2` in batches, as `scan_table` gives them."""
    return Batches("scan_csv2", ";", locals())
