"""Evens out the rows that ranks hold."""

from rankwise._convert.arguments import text
from rankwise._convert.tables import batches_of, from_batches
from rankwise._runtime import core
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._table.inputs import some_rows
from rankwise._table.options import BalanceMethod
from rankwise._table.result import Table


@collective
def balance(data: object, method: BalanceMethod = "block", *, comm: CommLike = None) -> Table:
    """Collective. Spread all ranks' rows evenly, keeping their order.

    Only the rows that change rank travel; the others are not copied.

    Args:
        data: This rank's rows: a `Table`, any Arrow data, a pandas or polars DataFrame, a dict of
            columns, or None if it has none. All ranks must have the same column names. Types that
            differ are widened, where that changes no value.
        method: As the readers' `balance_method`.
        comm: The ranks that share the rows; by default, all.
    """
    channel = channel_of(comm)
    options = {"method": text("method", method)}
    rows = some_rows(data, channel, "balance", {})
    reply = core.call(
        "rw_table_balance", options, comm=channel._patient(), batches=batches_of(rows)
    )
    table = Table(from_batches(reply.batches, rows.schema), reply.value, channel)
    channel._agree("balance")
    return table
