"""Sends rows to the ranks that own their keys."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from rankwise._context import Context, worker_count
from rankwise._convert import host
from rankwise._convert.tables import batches_of, column_names, from_batches, from_data, positions
from rankwise._runtime import core
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._table.inputs import block_of, some_rows
from rankwise._table.result import Table


@collective
def shuffle(
    data: object,
    key: str | Sequence[str] | None = None,
    *,
    to: npt.ArrayLike | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> Table:
    """Collective. Send each row to the rank that owns its key, so that equal keys meet.

    The owner depends only on the key's value and the number of ranks, and is the same as in
    `aggregate` and `Comm.reduce_scatter`. Two tables shuffled by a key can be joined locally.
    Rows arrive by sender, in their order.

    Args:
        data: This rank's rows, as for `balance`. The columns may be of any type.
        key: The name of a column, or a list of them, of any flat type. A null is a key, NaN equals
            NaN, and -0.0 equals 0.0.
        to: In place of `key`, the rank for each row, or one rank for all of them.
        comm: The ranks that share the rows; by default, all.
        context: Sets how many threads each rank uses.
    """
    channel = channel_of(comm)
    if key is not None and to is not None:
        raise TypeError("shuffle takes a key or to=, not both")
    if key is None and to is None and data is not None:
        raise TypeError("shuffle needs a key, the name of a column, or to=, each row's rank")
    names = None if key is None else column_names("key", key)
    given = data if isinstance(data, Table | None) else from_data(data)
    ranks = _ranks(0 if to is None else to, 0 if given is None else len(given))
    converted = given if isinstance(given, pa.Table) else None
    rows = some_rows(data, channel, "shuffle", {"key": names}, converted)
    if len(rows) < len(ranks):  # all ranks hold the whole table, and this one gives a block or none
        ranks = ranks[block_of(len(ranks), channel)][: len(rows)]
    reply = core.call(
        "rw_table_shuffle",
        {"keys": positions(rows.schema, names or []), "threads": worker_count(context, channel)},
        comm=channel._patient(),
        arrays=[np.ascontiguousarray(ranks, np.int64)] if names is None else [],
        batches=batches_of(rows),
    )
    table = Table(from_batches(reply.batches, rows.schema), reply.value, channel)
    channel._agree("shuffle")
    return table


def _ranks(to: npt.ArrayLike, rows: int) -> npt.NDArray[np.integer]:
    if np.ma.is_masked(given := host.to_host(to)):
        raise ValueError("to has missing values; it needs a rank for each row")
    ranks = np.asarray(given)
    if ranks.size and ranks.dtype.kind not in "iu":
        raise TypeError(f"to must hold ranks, which are integers, not {ranks.dtype}")
    if ranks.shape not in ((), (rows,)):
        raise ValueError(f"to has shape {ranks.shape}; it needs a rank for each of {rows} rows")
    return np.broadcast_to(ranks, rows)
