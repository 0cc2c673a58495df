"""Puts a table in order over the ranks."""

from collections.abc import Sequence

import pyarrow as pa

from rankwise._context import Context, worker_count
from rankwise._convert.arguments import flag, is_flag, wrong_type
from rankwise._convert.tables import batches_of, column_names, from_batches, positions
from rankwise._rows.categories import with_one_dictionary
from rankwise._runtime import core
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._table.inputs import some_rows
from rankwise._table.result import Table
from rankwise._table.schemas import plain


@collective
def sort(
    data: object,
    by: str | Sequence[str],
    *,
    descending: bool | Sequence[bool] = False,
    comm: CommLike = None,
    context: Context | None = None,
) -> Table:
    """Collective. Put the whole table in order: rank 0 gets its first rows, and so on.

    The sort is stable, and the rows are spread as by `balance`, however many keys are equal.
    Nulls come last, NaN is the largest float, and text is in the order of its bytes. A dictionary
    column sorts by its values, unless it is ordered.

    Args:
        data: This rank's rows, as for `balance`. The columns may be of any type.
        by: The name of a column, or a list of them, of any flat type.
        descending: One flag, or one for each of `by`.
        comm: The ranks that share the rows; by default, all.
        context: Sets how many threads each rank uses.
    """
    channel = channel_of(comm)
    if not (names := column_names("by", by)):
        raise ValueError("by must name at least one column")
    flags = _flags(descending, len(names))
    rows = some_rows(data, channel, "sort", {"by": names, "descending": flags})
    keys, later = positions(rows.schema, names), channel._patient()
    schema = rows.schema
    for i, field in enumerate(schema):
        if pa.types.is_dictionary(field.type):
            if i in keys and pa.types.is_floating(field.type.value_type) and not field.type.ordered:
                # 0.0 and -0.0 are one key with two codes.
                keys = [rows.num_columns if key == i else key for key in keys]
                rows = rows.append_column("", plain(rows.column(i)))
            column = with_one_dictionary(rows.column(i), field.name, later, is_compared=i in keys)
            rows = rows.set_column(i, field.with_type(column.type), column)
    options = {
        "keys": [{"column": k, "descending": d} for k, d in zip(keys, flags, strict=True)],
        "threads": worker_count(context, channel),
    }
    reply = core.call("rw_table_sort", options, comm=later, batches=batches_of(rows))
    result = from_batches(reply.batches, rows.schema).select(range(len(schema)))
    table = Table(result, reply.value, channel)
    channel._agree("sort")
    return table


def _flags(descending: object, count: int) -> list[bool]:
    if is_flag(descending):
        return [flag("descending", descending)] * count
    if not isinstance(descending, list | tuple):
        raise wrong_type("descending", "True, False or a list of them", descending)
    if len(descending) != count:
        raise ValueError(f"descending has {len(descending)} flags, but by names {count} columns")
    return [flag("each of descending", value) for value in descending]
