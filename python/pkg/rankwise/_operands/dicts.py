"""Reduces dicts by key: large ones of plain keys and numbers in the core, others in Python."""

import collections
import numbers
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from rankwise import _native
from rankwise._convert.operators import CODES, FOR_FLOATS, Operator
from rankwise._operands.call import Call

if TYPE_CHECKING:
    import pyarrow as pa

Entries: TypeAlias = dict[Any, Any]
Fold: TypeAlias = Callable[[Any, list[Any]], Any]

# Up to this many entries on all ranks together, dividing the keys costs more than it saves.
FEW_ENTRIES = 256


class _Buffers(NamedTuple):
    """A dict as Arrow would hold it. `keys` are integers, or offsets into `text`."""

    keys: bytearray
    text: bytearray | None
    values: bytearray
    floats: bool

    @property
    def types(self) -> tuple[bool, bool]:
        return self.text is not None, self.floats


def reduce(
    call: Call, maps: Sequence[Mapping[Any, Any]], operator: Operator, is_split: bool
) -> Any:
    """Reduce one map, or with `is_split` one for each rank."""
    call.expect(operand="a list of dicts" if is_split else "a dict", op=operator.name)
    call.expect(root=call.root)
    parts = [part if isinstance(part, dict) else dict(part) for part in maps]
    buffers = [_to_buffers(call, part, operator) for part in parts]
    mine = {b and b.types for b, part in zip(buffers, parts, strict=True) if part}
    sizes, types = zip(*call.survey((sum(map(len, parts)), mine)), strict=True)

    shared = set().union(*types)
    if sum(sizes) > FEW_ENTRIES and len(shared) == 1 and None not in shared:
        result = _reduce_in_core(call, buffers, shared.pop(), operator, is_split)
    else:
        del buffers
        result = fold_by_key(call, parts, operator.fold_entry, is_split, sum(sizes))
    if result is not None:
        result = like(result, maps[call.comm.rank if is_split else 0])
    call.finish()
    return result


def _to_buffers(call: Call, entries: Entries, operator: Operator) -> _Buffers | None:
    if call.serializer is not None or operator.name not in CODES:
        return None
    if (columns := _native.dict_to_columns(entries)) is None:
        return None
    buffers = _Buffers(*columns)
    return None if buffers.floats and operator.name not in FOR_FLOATS else buffers


def _reduce_in_core(
    call: Call,
    parts: list[_Buffers | None],
    types: tuple[bool, bool],
    operator: Operator,
    is_split: bool,
) -> Entries | None:
    owners = list(range(len(parts))) if is_split else None
    batches = [_to_batch(part, *types) for part in parts]
    if (totals := call.reduce_batches(batches, [operator.name], owners)) is None:
        return None
    keys, values = totals.columns
    if len(keys) == 0:
        return {}
    text = (keys.buffers()[2] or b"") if types[0] else None
    return _native.columns_to_dict(
        len(keys), keys.buffers()[1], text, values.buffers()[1], types[1]
    )


def _to_batch(part: _Buffers | None, strings: bool, floats: bool) -> "pa.RecordBatch":
    import pyarrow as pa

    def column(kind: pa.DataType, rows: int, *buffers: bytearray | None) -> pa.Array:
        present = [pa.py_buffer(buffer) for buffer in buffers if buffer is not None]
        return pa.Array.from_buffers(kind, rows, [None, *present])

    part = part or _Buffers(bytearray(8), bytearray() if strings else None, bytearray(), floats)
    rows = len(part.values) // 8
    keys = column(pa.large_string() if strings else pa.int64(), rows, part.keys, part.text)
    values = column(pa.float64() if floats else pa.int64(), rows, part.values)
    return pa.record_batch([keys, values], ["keys", "values"])


def fold_by_key(
    call: Call, parts: list[Entries], fold: Fold, is_split: bool, global_size: int
) -> Entries | None:
    """Fold each key's values in rank order. The caller ends the call."""
    if not call.scatters and (global_size <= FEW_ENTRIES or call.comm.size == 1):
        everything = call.gather(dict(parts[0]), call.root)
        return None if everything is None else fold_rows(_rows(everything), fold)
    if not is_split:
        parts = _split(parts[0], call.comm.size)
    share = fold_rows(_rows(call.alltoall(map(dict, parts))), fold)
    if call.scatters:
        return share
    shares = call.gather(share, call.root)
    return None if shares is None else union(shares)


def _rows(parts: Iterable[Entries]) -> Iterable[tuple[Any, Any]]:
    return (row for part in parts for row in part.items())


def fold_rows(rows: Iterable[tuple[Any, Any]], fold: Fold) -> Entries:
    values = collections.defaultdict(list)
    for key, value in rows:
        values[key].append(value)
    return {key: fold(key, of_key) for key, of_key in values.items()}


def _split(entries: Entries, ranks: int) -> list[Entries]:
    parts: list[Entries] = [{} for _ in range(ranks)]
    for key, value in entries.items():
        parts[(_stable_hash(key) * 0x9E3779B97F4A7C15 % 2**64 * ranks) >> 64][key] = value
    return parts


def _stable_hash(key: object) -> int:
    """The same for equal keys on all ranks, which `hash` is only for numbers."""
    if isinstance(key, str):
        return zlib.crc32(key.encode(errors="surrogatepass"))
    if isinstance(key, bytes):
        return zlib.crc32(key)
    if isinstance(key, tuple):
        return hash(tuple(map(_stable_hash, key)))
    if isinstance(key, frozenset):
        return sum(map(_stable_hash, key))
    if isinstance(key, numbers.Number | np.bool_) and key == key:
        return hash(key)
    return 0


def union(parts: list[Entries]) -> Entries:
    """Merge into the first part; a later value replaces an earlier one."""
    for part in parts[1:]:
        parts[0].update(part)
    return parts[0]


def like(entries: Entries, original: Mapping[Any, Any]) -> Entries:
    """The entries in the standard library's kind of dict that `original` is."""
    if isinstance(original, collections.defaultdict):
        return collections.defaultdict(original.default_factory, entries)
    for kind in (collections.Counter, collections.OrderedDict):
        if isinstance(original, kind):
            return kind(entries)
    return entries
