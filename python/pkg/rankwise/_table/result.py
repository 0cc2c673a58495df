"""One rank's part of a table."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rankwise._convert.arguments import integer
from rankwise._convert.tables import batches_of, from_batches, marked
from rankwise._convert.to_pandas import to_frame
from rankwise._runtime import core
from rankwise._runtime.channel import Channel
from rankwise._runtime.collective import collective
from rankwise._table import display, lineage

if TYPE_CHECKING:
    import pandas as pd


class Table:
    """This rank's rows of a table that is spread over ranks. All but `head` is local.

    The readers, `balance`, `shuffle`, `aggregate` and `sort` make these. Any library that takes
    Arrow streams accepts one, as in `polars.DataFrame(table)`, and sees this rank's rows.
    """

    __module__ = "rankwise"
    # For a scan's batch, the rows of the earlier ones; None if batches are not in the files' order.
    _rows_before: int | None = 0

    def __init__(
        self, local: pa.Table, facts: dict[str, Any], channel: Channel, read_method: str = "gbd"
    ) -> None:
        self._local: pa.Table = marked(local) if read_method == "common" else local
        self._offset: int = facts["offset"]
        self._global_rows: int = facts["global_rows"]
        self._kernel: str | None = facts.get("kernel")
        self._read_method = read_method
        self._holder = f"rank {channel.rank} of {channel.size}"
        self._channel: Channel | None = channel
        if read_method == "common" and channel.size > 1:
            lineage.remember(local)

    @property
    def local(self) -> pa.Table:
        """Local. This rank's rows, over the core's memory."""
        return self._local

    @property
    def offset(self) -> int:
        """Local. The index, in the whole table, of this rank's first row."""
        return self._offset

    @property
    def global_rows(self) -> int:
        """Local. The number of rows in the whole table, however the ranks hold it."""
        return self._global_rows

    @property
    def schema(self) -> pa.Schema:
        """Local. The columns' names and types, which are the same on every rank."""
        return self._local.schema

    @property
    def read_method(self) -> str:
        """Local. "common" if every rank holds all rows, else "gbd"."""
        return self._read_method

    @property
    def kernel(self) -> str | None:
        """Local. The scanner that read this rank's text, such as "avx2"; None if none did."""
        return self._kernel

    def to_pandas(self, **options: Any) -> "pd.DataFrame":
        """Local. This rank's rows; the options are those of `pyarrow.Table.to_pandas`.

        Integers with nulls become floats, as in pandas; but stay exact where floats would round.
        Column labels that pandas stored come back if all can, and are otherwise the schema's names.
        """
        return to_frame(self._local, options)

    @collective
    def head(self, n: int = 5) -> pa.Table:
        """Collective. The first `n` rows of the whole table, on every rank."""
        if (count := integer("n", n)) < 0:
            raise ValueError(f"n must be 0 or more, not {n}")
        first = self._local.slice(0, count)
        if self._read_method != "common":
            options, batches = {"rows": count}, batches_of(first)
            reply = core.call("rw_table_head", options, comm=self._comm, batches=batches)
            first = from_batches(reply.batches, self.schema)
        result: pa.Table = marked(first)
        if self._comm.size > 1:
            lineage.remember(first)
        self._comm._agree("head")
        return result

    @property
    def _comm(self) -> Channel:
        if self._channel is None:
            raise TypeError("a pickled Table has left its ranks; use table.local")
        return self._channel

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_channel": None}

    def __len__(self) -> int:
        """Local. The number of this rank's rows."""
        return len(self._local)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._local.__arrow_c_stream__(requested_schema)

    def _summary(self) -> str:
        held = len(self._local)
        rows = f"rows {self._offset} to {self._offset + held - 1}" if held else "no rows"
        size = f"{self._global_rows} rows x {self._local.num_columns} columns"
        return f"rankwise.Table: {size}; {self._holder} holds {rows}"

    def __repr__(self) -> str:
        return display.as_text(self._summary(), self._local, self._offset)

    def _repr_html_(self) -> str:
        return display.as_html(self._summary(), self._local, self._offset)
