"""Gives a dictionary column the same dictionary on all ranks."""

import base64
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankwise._comm import Comm
from rankwise._convert import wire
from rankwise._runtime import errors
from rankwise._runtime.channel import Channel
from rankwise._runtime.survey import survey
from rankwise._table.schemas import plain_type


class Coding(NamedTuple):
    """What turns a column of codes back into categories."""

    empty: pa.DictionaryArray  # with the dictionary of all ranks
    source: pa.Field


def with_one_dictionary(
    column: pa.ChunkedArray, name: str, channel: Channel, *, is_compared: bool
) -> pa.ChunkedArray:
    """Collective. The column, of one type on all ranks, recoded to the union of its dictionaries.

    With `is_compared` the union is sorted; or, if the type says that its order has a meaning, the
    dictionaries must settle that order.
    """
    from pyarrow import compute

    kind, values_type = column.type, plain_type(column.type.value_type)
    distinct: list[pa.Array] = []  # of consecutive chunks, which mostly share theirs
    places = []
    for chunk in column.chunks:
        if not distinct or not chunk.dictionary.equals(distinct[-1]):
            distinct.append(chunk.dictionary)
        places.append(len(distinct) - 1)
    distinct = [dictionary.cast(values_type) for dictionary in distinct]
    mine = pa.table({"values": pa.chunked_array(distinct, values_type).unique()})
    reports = survey(channel, "categories", {}, base64.b64encode(wire.encode(mine)).decode())
    offered = [wire.decode(base64.b64decode(text), mine.schema)[0].chunk(0) for _, text in reports]
    if kind.ordered:  # the longest is the best guess at the whole order
        offered.sort(key=len, reverse=True)
    values = pa.chunked_array(offered).unique().drop_null()
    if is_compared and not kind.ordered:
        values = values.sort()

    codes = [compute.index_in(dictionary, values) for dictionary in distinct]
    if kind.ordered:
        _check_order(codes, len(values) if is_compared else 0, name, channel)
    fits = len(values) <= np.iinfo(kind.index_type.to_pandas_dtype()).max
    kind = kind if fits else pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
    codes, values = [own.cast(kind.index_type) for own in codes], values.cast(kind.value_type)
    chunks = [
        pa.DictionaryArray.from_arrays(
            codes[place].take(chunk.indices), values, ordered=kind.ordered, safe=False
        )
        for chunk, place in zip(column.chunks, places, strict=True)
    ]
    return pa.chunked_array(chunks, kind)


def is_ordered(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) and kind.ordered)


def to_codes(rows: pa.Table, name: str, channel: Channel) -> tuple[pa.ChunkedArray, Coding]:
    """Collective. An ordered column as integers, and what turns those back."""
    column = rows[name]
    # A rank without chunks needs the dictionary too.
    given = pa.chunked_array([*column.chunks, pa.nulls(0, column.type)], column.type)
    chunks = with_one_dictionary(given, name, channel, is_compared=True).chunks
    return pa.chunked_array([chunk.indices for chunk in chunks]), Coding(
        chunks[-1], rows.field(name)
    )


def from_codes(rows: pa.Table, codings: dict[str, Coding]) -> pa.Table:
    """The reverse for some columns."""
    for name, (empty, source) in codings.items():
        codes = rows[name].combine_chunks().cast(empty.type.index_type)
        column = pa.DictionaryArray.from_arrays(codes, empty.dictionary, ordered=True)
        field = pa.field(name, column.type, metadata=source.metadata)  # which makes a polars Enum
        rows = rows.set_column(rows.column_names.index(name), field, column)
    return rows


def _check_order(codes: list[pa.Array], count: int, name: str, channel: Channel) -> None:
    """Collective. No dictionary has another order, and each of `count` values follows the one
    before it in some dictionary."""
    follows = np.arange(count) == 0
    for own in (np.asarray(some.drop_null()) for some in codes):
        if (np.diff(own) < 0).any():
            raise _unordered(name, "has its categories in different orders")
        if count:
            follows[own[1:][np.diff(own) == 1]] = True
    if count and not Comm(channel).allreduce(follows.astype(np.uint8), "max").all():
        raise _unordered(name, "has different categories in its parts, which leave the order open")


def _unordered(name: str, problem: str) -> Exception:
    message = f"the ordered column {name!r} {problem}; give it the same categories everywhere"
    return errors.error("mismatch", message)
