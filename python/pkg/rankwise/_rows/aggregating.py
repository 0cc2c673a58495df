"""A group-by over all ranks."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, get_args

import pyarrow as pa

from rankwise._context import Context, worker_count
from rankwise._convert.arguments import text, wrong_type
from rankwise._convert.operators import ORDERING, Operator
from rankwise._convert.tables import column_names, positions
from rankwise._keyed.measures import Measure, Reduction
from rankwise._rows.categories import Coding, from_codes, is_ordered, to_codes
from rankwise._runtime.channel import Channel, CommLike, channel_of
from rankwise._runtime.collective import collective
from rankwise._table.inputs import some_rows
from rankwise._table.result import Table

AggregateOp: TypeAlias = Literal["size", "count", "sum", "min", "max", "mean", "var", "std"]


@collective
def aggregate(
    data: object,
    by: str | Sequence[str],
    aggregates: Mapping[str, tuple[str | None, AggregateOp]],
    *,
    comm: CommLike = None,
    context: Context | None = None,
) -> Table:
    """Collective. Group all ranks' rows by key, giving one row for each key on its owner.

    Each rank reduces its own rows before it sends any, unless their keys are nearly all distinct.
    The order of the result is unspecified; `sort` gives it one.

    Args:
        data: This rank's rows, as for `balance`.
        by: The key: the name of a column, or a list of them, as in `shuffle`. An empty list gives
            one row in all, on rank 0.
        aggregates: For each column of the result, its name and a pair `(column, op)`. "size"
            counts rows and needs no column. "count", "sum", "min", "max", "mean", "var" and "std"
            skip nulls, and all but "count" are null where there are no values. "var" and "std"
            are those of a sample. Sums of integers and decimals are exact, or an `OverflowError`.
        comm: The ranks that share the rows; by default, all.
        context: Sets how many threads each rank uses.
    """
    channel = channel_of(comm)
    keys = column_names("by", by)
    if not isinstance(aggregates, Mapping):
        raise wrong_type("aggregates", 'a dict such as {"total": ("price", "sum")}', aggregates)
    measures = [_measure(name, request, keys) for name, request in aggregates.items()]
    if not keys and not measures:
        raise ValueError("by and aggregates are both empty, so the result would have no columns")
    asked = {m.name: (m.column, m.operator.name) for m in measures}
    rows = some_rows(data, channel, "aggregate", {"by": keys, "aggregates": asked})
    positions(rows.schema, [*keys, *(m.column for m in measures if m.column is not None)])
    measures = [m._replace(column=None) if m.operator.name == "size" else m for m in measures]
    later, threads = channel._patient(), worker_count(context, channel)
    rows, measures, categories = _by_category(rows, measures, later)
    result, place = Reduction(later, "aggregate", keys, measures, threads).run([rows])
    assert result is not None
    table = Table(from_codes(result, categories), place, channel)
    channel._agree("aggregate")
    return table


def _by_category(
    rows: pa.Table, measures: list[Measure], channel: Channel
) -> tuple[pa.Table, list[Measure], dict[str, Coding]]:
    """Collective. Turn the extremes of ordered categories into those of added columns of codes.

    Also gives, for each such measure, what decodes its result.
    """
    changed, categories = [], {}
    for measure in measures:
        source = measure.column or ""
        if measure.operator.name in ORDERING and is_ordered(rows[source].type):
            codes, categories[measure.name] = to_codes(rows, source, channel)
            name = max(rows.column_names, key=len) + "'"
            rows, measure = rows.append_column(name, codes), measure._replace(column=name)
        changed.append(measure)
    return rows, changed, categories


def _measure(name: object, request: object, keys: list[str]) -> Measure:
    name = text("each name in aggregates", name)
    if name in keys:
        raise ValueError(f"the aggregate {name!r} has the name of a key column; rename it")
    if not isinstance(request, tuple | list) or len(request) != 2:
        raise TypeError(f"aggregates[{name!r}] must be a pair (column, op), not {request!r}")
    column, op = request
    if not isinstance(op, str) or op not in get_args(AggregateOp):
        known = ", ".join(get_args(AggregateOp))
        raise ValueError(f"aggregates[{name!r}] has the unknown op {op!r}; use one of {known}")
    if column is None and op != "size":
        raise ValueError(f'aggregates[{name!r}] needs a column for "{op}"; "size" counts rows')
    source = None if column is None else text(f"the column of aggregates[{name!r}]", column)
    return Measure(name, source, Operator(op))
