"""bcast, gather, allgather and scatter. Arrays of numbers move as they are, the rest encoded."""

import array
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from rankwise._convert import host
from rankwise._convert.host import HostArray
from rankwise._operands import dicts, kinds
from rankwise._operands.call import (
    Call,
    Counts,
    Pickled,
    block_bounds,
    integers,
    one_for_each_rank,
    refuse,
    to_counts,
)

Ranges: TypeAlias = Iterable[Iterable[SupportsIndex]]

_NOTHING = np.empty(0, np.uint8)
_ENCODED = "encoded bytes"
# The kinds of array that a rank can give back although it passed None.
_SAMPLES = {type(x).__name__: x for x in (bytearray(), array.array("b"), memoryview(b""))}


def bcast(call: Call, x: Any, out: Any, key: str | None) -> Any:
    if call.comm.rank != call.root:
        return _from_root(call, "rw_bcast", _NOTHING, x, out)
    if key is None and kinds.is_array(x) and kinds.is_numeric(host := kinds.to_host(x)):
        return _from_root(call, "rw_bcast", host, x, out, label=type(x).__name__)
    data, _ = call.encode([_portable(call, x, key)])
    return _from_root(call, "rw_bcast", data, x, out, label=_ENCODED, encoded=True)


def scatter(call: Call, x: Any, counts: Counts | None, out: Any, key: str | None) -> Any:
    rows = to_counts(counts)
    if call.comm.rank != call.root:
        return _from_root(call, "rw_scatter", _NOTHING, x, out, counts=rows)
    if key is not None or not kinds.is_array(x):
        refuse("is for arrays; a list has one item for each rank", counts=counts)
        parts = one_for_each_rank(call, x, "an array, or a list")
    elif kinds.is_numeric(host := kinds.to_host(x)):
        return _from_root(call, "rw_scatter", host, x, out, counts=rows, label=type(x).__name__)
    else:
        parts = np.split(host, block_bounds(call, host.shape, rows)[1:-1])
    data, sizes = call.encode(_portable(call, part, key) for part in parts)
    return _from_root(call, "rw_scatter", data, x, out, counts=sizes, label=_ENCODED, encoded=True)


def _from_root(call: Call, entry: str, data: HostArray, x: Any, out: Any, **options: object) -> Any:
    """Only the root knows what kind of value it has; its label tells the others."""
    target = kinds.Out(out)
    moved = call.move(entry, data, target.host, root=call.root, **options)
    assert moved is not None
    if moved.label != _ENCODED:
        return target.finish(moved.array, x if kinds.is_array(x) else _SAMPLES.get(moved.label))
    (value,) = call.decode(moved)
    call.finish()
    return value


def gather(call: Call, x: Any, out: Any, key: str | None, merge: bool) -> Any:
    if merge:
        return _merge(call, x, out, key)
    if key is not None or not kinds.is_array(x):
        refuse("is for arrays", out=out)
        call.expect(operand="an object")
        result: Any = call.gather(_portable(call, x, key), call.root)
    elif kinds.is_numeric(host := np.atleast_1d(kinds.to_host(x))):
        return _gather_numbers(call, host, x, out)
    else:
        refuse("is for arrays of numbers", out=out)
        # Strings of different lengths can be joined.
        dtype = host.dtype.type.__name__ if host.dtype.kind in "SU" else host.dtype
        call.expect(operand="a masked array" if kinds.is_masked(host) else "an array", dtype=dtype)
        call.expect(**{"shape after axis 0": host.shape[1:]})
        parts = call.gather(host, call.root)
        result = parts and (np.ma if kinds.is_masked(host) else np).concatenate(parts)
    call.finish()
    return result


def _gather_numbers(call: Call, host: HostArray, x: Any, out: Any) -> Any:
    call.expect(operand="an array")
    target = kinds.Out(out if call.receives else None)
    moved = call.move("rw_gather", host, target.host, root=call.root)
    return None if moved is None else target.finish(moved.array, x)


def _merge(call: Call, x: Any, out: Any, key: str | None) -> Any:
    refuse("is for arrays", out=out)
    call.expect(merge=True)
    if key is not None:
        from rankwise._operands import tables

        return tables.merge(call, x, key)
    if not isinstance(x, Mapping):
        raise TypeError(f"merge=True needs a dict, or Arrow data and key=, not {type(x).__name__}")
    call.expect(operand="a dict")
    parts = call.gather(dict(x), call.root)
    result = parts and dicts.like(dicts.union(parts), x)
    call.finish()
    return result


def move_ranges(call: Call, entry: str, x: Any, ranges: Ranges, out: Any) -> Any:
    """Work in place on a full-length array, or on `out`."""
    rule = "ranges must be a (start, stop) pair of integers for each rank"
    try:
        pairs = [integers(rule, pair) for pair in ranges]
    except TypeError:
        raise TypeError(rule) from None
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(rule)
    if not kinds.is_array(x):
        raise TypeError(f"with ranges=, every rank passes the whole array, not {type(x).__name__}")
    call.expect(operand="an array with ranges")
    array = kinds.to_numbers(x, "ranges=")
    if entry == "rw_gather" and not call.receives:
        call.move(entry, array, root=call.root, ranges=pairs)
        return None
    if out is None and isinstance(x, np.ndarray) and not x.flags.writeable:
        raise ValueError("ranges= works in place, but the array is read-only; pass a copy, or out=")
    target = host.Target(x if out is None else out, keep=True)
    call.move(entry, array, target.host, root=call.root, ranges=pairs)
    return target.finish()


def _portable(call: Call, x: Any, key: str | None) -> object:
    """What to encode for a value. Arrow data arrives as a `pyarrow.Table`."""
    if key is None and not kinds.is_table(x):
        if kinds.is_pandas(x) and call.serializer is None:
            from rankwise._convert.tables import portable_frame

            return portable_frame(x, common=call.name in ("bcast", "allgather"))
        return x
    from rankwise._convert import tables

    return Pickled(tables.portable(x, key, common=call.name in ("bcast", "allgather")))
