"""Reduces dicts by key: plain keys and numbers as columns in the core, other values in Python."""

import collections
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from rankwise import _native
from rankwise._context import worker_count
from rankwise._convert.keys import items_of, leaves
from rankwise._convert.operators import CODES, FOR_FLOATS, Operator
from rankwise._runtime import core
from rankwise._runtime.survey import survey

if TYPE_CHECKING:
    import pyarrow as pa

    from rankwise._operands.call import Call

Entries: TypeAlias = dict[Any, Any]

# Up to this many entries on all ranks together, whoever gets the result folds them all: that is
# faster than making columns of plain entries, or than sending others to their owners first.
_FEW_PLAIN, _FEW_OTHERS = 256, 16_384


class _Columns(NamedTuple):
    """A dict as Arrow would hold it. `keys` are integers, or offsets into `text`."""

    keys: bytearray
    text: bytearray | None
    values: bytearray
    floats: bool

    @property
    def types(self) -> tuple[bool, bool]:
        return self.text is not None, self.floats


def reduce(
    call: "Call", maps: Sequence[Mapping[Any, Any]], operator: Operator, is_split: bool
) -> Any:
    """Reduce one map, or with `is_split` one for each rank."""
    call.expect(operand="a list of dicts" if is_split else "a dict", op=operator.name)
    call.expect(root=call.root)
    parts = [part if isinstance(part, dict) else dict(part) for part in maps]
    columns = [_to_columns(call, part, operator) for part in parts]
    mine = {c and c.types for c, part in zip(columns, parts, strict=True) if part}
    is_few = len(parts[0]) * call.comm.size <= (_FEW_OTHERS if None in mine else _FEW_PLAIN)
    reports = survey(call.step(), call.name, call.agreed, json.dumps([is_few, *mine]))
    facts = [json.loads(report) for _, report in reports]
    types = {kinds and tuple(kinds) for _, *theirs in facts for kinds in theirs}

    if not call.scatters and all(is_few for is_few, *_ in facts):
        everything = call.gather(dict(parts[0]), call.root)
        result = None if everything is None else _fold(everything, operator)
    elif len(types) == 1 and None not in types:
        result = _reduce_in_core(call, columns, types.pop(), operator, is_split)
    else:
        del columns
        shares = map(dict, parts) if is_split else _by_owner(parts[0], call.comm.size)
        result = _fold(call.alltoall(shares), operator)
        result = result if call.scatters else _gather_union(call, result)
    if result is not None:
        result = like(result, maps[call.comm.rank if is_split else 0])
    call.finish()
    return result


def merge(call: "Call", x: object) -> Any:
    """The union of the ranks' maps, with the highest rank's value of each key."""
    if not isinstance(x, Mapping):
        raise TypeError(f"merge=True needs a dict, or Arrow data and key=, not {type(x).__name__}")
    call.expect(operand="a dict")
    union = _gather_union(call, dict(x))
    result = None if union is None else like(union, x)
    call.finish()
    return result


def like(entries: Entries, original: Mapping[Any, Any]) -> Entries:
    """The entries in the standard library's kind of dict that `original` is."""
    if isinstance(original, collections.defaultdict):
        return collections.defaultdict(original.default_factory, entries)
    for kind in (collections.Counter, collections.OrderedDict):
        if isinstance(original, kind):
            return kind(entries)
    return entries


def _to_columns(call: "Call", entries: Entries, operator: Operator) -> _Columns | None:
    if call.serializer is not None or operator.name not in CODES:
        return None
    if (buffers := _native.dict_to_columns(entries)) is None:
        return None
    columns = _Columns(*buffers)
    return None if columns.floats and operator.name not in FOR_FLOATS else columns


def _reduce_in_core(
    call: "Call",
    parts: list[_Columns | None],
    types: tuple[bool, bool],
    operator: Operator,
    is_split: bool,
) -> Entries | None:
    options = call.reduction_options() | {
        "ops": [operator.name],
        "owners": list(range(len(parts))) if is_split else None,
        "threads": worker_count(call.context, call.comm),
    }
    batches = [_to_batch(part, *types) for part in parts]
    reply = core.call("rw_reduce_keyed", options, comm=call.step(), batches=batches)
    if not reply.batches:
        return None
    keys, values = reply.batches[0].columns
    if len(keys) == 0:
        return {}
    text = (keys.buffers()[2] or b"") if types[0] else None
    return _native.columns_to_dict(
        len(keys), keys.buffers()[1], text, values.buffers()[1], types[1]
    )


def _to_batch(part: _Columns | None, strings: bool, floats: bool) -> "pa.RecordBatch":
    import pyarrow as pa

    def column(kind: pa.DataType, rows: int, *buffers: bytearray | None) -> pa.Array:
        present = [pa.py_buffer(buffer) for buffer in buffers if buffer is not None]
        return pa.Array.from_buffers(kind, rows, [None, *present])

    part = part or _Columns(bytearray(8), bytearray() if strings else None, bytearray(), floats)
    rows = len(part.values) // 8
    keys = column(pa.large_string() if strings else pa.int64(), rows, part.keys, part.text)
    values = column(pa.float64() if floats else pa.int64(), rows, part.values)
    return pa.record_batch([keys, values], ["keys", "values"])


def _by_owner(entries: Entries, ranks: int) -> list[Entries]:
    """Divide the entries as the core would if their keys were in columns."""
    import pyarrow as pa

    alike = collections.defaultdict(list)
    for entry in entries.items():
        values = tuple(leaves(entry[0]))
        alike[tuple(map(type, values))].append((entry, values))
    parts: list[Entries] = [{} for _ in range(ranks)]
    for kinds, rows in alike.items():
        arrays = [
            pa.array([values[i] for _, values in rows], pa.int64() if k is int else "large_binary")
            for i, k in enumerate(kinds)
        ]
        options = {"keys": list(range(len(kinds))), "ranks": ranks}
        batch = pa.record_batch(arrays, [""] * len(arrays))
        [owners] = core.call("rw_table_owners", options, batches=[batch]).buffers
        for owner, ((key, value), _) in zip(memoryview(owners).cast("I"), rows, strict=True):
            parts[owner][key] = value
    return parts


def _fold(parts: Iterable[Entries], operator: Operator) -> Entries:
    values = collections.defaultdict(list)
    for part in parts:
        for key, value in items_of(part):
            values[key].append(value)
    return {key: operator.fold_entry(key, of_key) for key, of_key in values.items()}


def _gather_union(call: "Call", entries: Entries) -> Entries | None:
    if (parts := call.gather(entries, call.root)) is None:
        return None
    return dict(itertools.chain.from_iterable(map(items_of, parts)))
