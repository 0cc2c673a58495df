"""Evens out the rows that ranks hold."""

import pyarrow as pa

from rankwise._comm import Comm
from rankwise._convert.arguments import text
from rankwise._runtime import core
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._table.inputs import batches_of, own_rows
from rankwise._table.readers import BalanceMethod
from rankwise._table.result import Table
from rankwise._table.schemas import in_common_types


@collective
def balance(data: object, method: BalanceMethod = "block", *, comm: CommLike = None) -> Table:
    """Collective. Spread all ranks' rows evenly, keeping their order.

    Only the rows that change rank travel; the others are not copied.

    Args:
        data: This rank's rows: a `Table`, any Arrow data, a pandas or polars DataFrame, a dict of
            columns, or None if it has none. All ranks must have the same column names, and the same
            types apart from columns without values, string layouts and dictionary indices.
        method: As the readers' `balance_method`.
        comm: The ranks that share the rows; by default, all.
    """
    channel = channel_of(comm)
    rows = own_rows(data, channel)
    options = {"method": text("method", method)}
    channel._agree("balance")  # so that the exchange of types is not taken for another call
    rows = in_common_types(rows, Comm(channel))
    if data is None and not rows.num_columns:
        raise TypeError("data is None, and no other rank has any columns to balance")
    reply = core.call("rw_table_balance", options, comm=channel, batches=batches_of(rows))
    batches = [_as_given(batch, rows.schema) for batch in reply.batches]
    table = Table(pa.Table.from_batches(batches, rows.schema), reply.value, channel)
    channel._agree("balance: done")
    return table


def _as_given(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Undo what the way through the core changed in a type, such as a decimal's width."""
    if batch.schema.equals(schema):
        return batch
    # Casting the whole batch would lose the offset of a run-end column (pyarrow 27).
    pairs = zip(batch.columns, schema.types, strict=True)
    columns = [column if column.type == kind else column.cast(kind) for column, kind in pairs]
    return pa.RecordBatch.from_arrays(columns, schema=schema)
