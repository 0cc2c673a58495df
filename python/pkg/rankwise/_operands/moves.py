"""The calls that only move data. Arrays of numbers move as they are, the rest encoded."""

from typing import Any

import numpy as np

from rankwise._convert import encoding, host, kinds, masks, splits
from rankwise._convert.arguments import flag
from rankwise._convert.encoding import Pickled
from rankwise._convert.splits import Counts, Ranges, refuse
from rankwise._keyed import dicts
from rankwise._operands.call import Call

_ENCODED = "encoded bytes"


def bcast(call: Call, x: Any, out: Any, key: Any) -> Any:
    if call.comm.rank != call.root:
        return _from_root(call, "rw_bcast", b"", x, out)
    if key is None and kinds.is_array(x) and kinds.is_numeric(host := kinds.to_host(x)):
        return _from_root(call, "rw_bcast", host, x, out, label=type(x).__name__)
    data = encoding.encode_one(_portable(call, x, key), call.serializer)
    return _from_root(call, "rw_bcast", data, x, out, label=_ENCODED, encoded=True)


def scatter(call: Call, x: Any, counts: Counts | None, out: Any, key: Any) -> Any:
    rows = splits.to_counts(counts)
    if call.comm.rank != call.root:
        return _from_root(call, "rw_scatter", b"", x, out, counts=rows)
    if key is not None or not kinds.is_array(x):
        refuse("is for arrays; a list has one item for each rank", counts=counts)
        parts = call.by_rank(x, "an array, or a list")
    elif kinds.is_numeric(host := kinds.to_host(x)):
        return _from_root(call, "rw_scatter", host, x, out, counts=rows, label=type(x).__name__)
    else:
        parts = splits.blocks(call.name, host, rows, call.comm.size)
    data, sizes = encoding.encode((_portable(call, part, key) for part in parts), call.serializer)
    return _from_root(call, "rw_scatter", data, x, out, counts=sizes, label=_ENCODED, encoded=True)


def _from_root(call: Call, entry: str, data: object, x: Any, out: Any, **options: object) -> Any:
    """Only the root knows what kind of value it has; its label tells the others."""
    target = kinds.Out(out)
    result = call.move(entry, data, target.buffer, root=call.root, **options)
    assert result is not None
    if result.label != _ENCODED:
        return target.finish(result.array, kinds.sample(x, result.label))
    value = encoding.decode_one(result.array, call.serializer)
    if call.name == "bcast" and call.comm.size > 1:
        encoding.note_copies([value], x)
    return call.deliver([value], [None], [out])[0]


def gather(
    call: Call, x: Any, out: Any, ranges: Ranges | None = None, key: Any = None, merge: bool = False
) -> Any:
    merge = flag("merge", merge)
    if ranges is not None:
        refuse("cannot go with ranges=", key=key, merge=merge or None)
        return move_ranges(call, "rw_gather", x, ranges, out)
    if merge:
        refuse("is for arrays", out=out)
        call.expect(merge=True)
        if key is None:
            return dicts.merge(call, x)
        from rankwise._keyed import tables

        return tables.merge(call, x, key)
    if key is not None or not kinds.is_array(x):
        refuse("is for arrays", out=out)
        call.expect(operand="an object")
        joined: Any = call.gather(_portable(call, x, key), call.root)
        if call.name == "allgather" and call.comm.size > 1:
            encoding.note_copies(joined, x, call.comm.rank)
        return call.deliver([joined], [None], [None])[0]
    if (host := np.atleast_1d(kinds.to_host(x))).dtype in kinds.NUMERIC:
        call.expect(operand="an array")
        target = kinds.Out(out if call.receives else None)
        masked = not kinds.is_numeric(host)  # on any rank, it sends all of them the encoded way
        result = call.move("rw_gather", host, target.host, root=call.root, masked=masked)
        if not (result and result.masked):
            return result and target.finish(result.array, x)
    else:
        call.expect(**kinds.joinable(host))
    parts = call.gather(host, call.root)
    return call.deliver([parts and masks.concatenate(parts)], [None], [out])[0]


def alltoall(call: Call, parts: Any) -> list[Any]:
    parts = call.by_rank(parts, "a list")
    values = call.alltoall(
        Pickled(kinds.to_writable(part)) if kinds.is_array(part) else _portable(call, part, None)
        for part in parts
    )
    sample = next(filter(kinds.is_array, parts), None)
    values = [host.like(v, sample) if type(v) is np.ndarray else v for v in values]
    call.finish()
    return values


def move_ranges(call: Call, entry: str, x: Any, ranges: Ranges, out: Any) -> Any:
    """Work in place on a full-length array, or on `out`."""
    pairs = splits.to_ranges(ranges)
    array = kinds.to_whole_array(x, out)
    call.expect(operand="an array with ranges", unit=kinds.unit_of(x))
    if entry == "rw_gather" and not call.receives:
        return call.move(entry, array, root=call.root, ranges=pairs)
    if out is None and isinstance(x, np.ndarray) and not x.flags.writeable:
        raise ValueError("ranges= works in place, but the array is read-only; pass a copy, or out=")
    target = host.Target(x if out is None else out, keep=True)
    call.move(entry, array, target.host, root=call.root, ranges=pairs)
    return target.finish()


def _portable(call: Call, x: Any, key: Any) -> object:
    return encoding.portable(x, key, call.serializer, common=call.name in ("bcast", "allgather"))
