"""The reductions and scans: picks the core's operation for each kind of operand."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rankwise import _native
from rankwise._convert import encoding, kinds, labels, masks, numbers, splits
from rankwise._convert.host import HostArray
from rankwise._convert.operators import CODES, LOCATING, Operator, resolve, sequence_kind
from rankwise._convert.splits import refuse
from rankwise._keyed import dicts
from rankwise._operands import moves
from rankwise._operands.call import Call, Result
from rankwise._runtime.survey import survey


def reduce(call: Call, x: Any, op: Any, out: Any, key: Any, counts: list[int] | None = None) -> Any:
    is_split = call.scatters and isinstance(x, list | tuple)
    if key is not None:
        from rankwise._keyed import tables

        refuse("is for arrays", out=out, counts=counts)
        parts = call.by_rank(x, "a list") if is_split else [x]
        return tables.reduce(call, parts, op, key, is_split)
    if kinds.is_table(x) or (is_split and any(map(kinds.is_table, x))):
        remedy = "an array or a dict" if call.scan else "key=, the name of its key column"
        raise TypeError(f"{call.name} of Arrow data needs {remedy}")

    operator = resolve(op)
    if operator.name in LOCATING and numbers.is_pair_of_arrays(x):
        return _reduce_pairs(call, x, operator, out, counts)
    if kinds.is_array(x):
        return _reduce_array(call, x, operator, out, counts)
    refuse("is for arrays", out=out, counts=counts)
    if (kind := labels.kind_of(x)) and operator.is_elementwise:
        from rankwise._operands import labelled

        return labelled.reduce(call, x, kind, operator)
    if labels.is_map(x):
        if not call.scan:
            return dicts.reduce(call, [x], operator, is_split=False)
        call.expect(operand="a dict", op=operator.name)
        entries, in_turn = operator.checked_by_key(x), not operator.is_associative
        totals = merge(call, entries, operator.join_by_key, operator.finish_by_key, in_turn)
        return None if totals is None else dicts.like(totals, x)
    if not call.scatters:
        return _reduce_object(call, x, operator)
    parts = call.by_rank(x, "an array, a map, or a list")
    if all(map(labels.is_map, parts)):
        return dicts.reduce(call, parts, operator, is_split=True)
    call.expect(operand="a list", op=operator.name)
    result = operator.fold(call.alltoall(parts))
    call.finish()
    return result


def _reduce_object(call: Call, x: Any, operator: Operator) -> Any:
    operator.check(x)
    if operator.name in CODES and call.serializer is None and not call.scan:
        comm, root = call.step(), -1 if call.root is None else call.root
        total = _native.reduce_number(comm._handle, comm._timeout, CODES[operator.name], root, x)
        if total is not None:
            return type(x)(total) if call.receives else None
    return fold_objects(call, x, operator)


def fold_objects(call: Call, x: object, operator: Operator) -> Any:
    call.expect(operand="an object", op=operator.name)
    if operator.name == "concat":
        call.expect(type=sequence_kind(x).__name__)
    return merge(call, x, operator.join, operator.finish, not operator.is_associative)


def merge(
    call: Call,
    x: object,
    join: Callable[[Any, Any], Any],
    finish: Callable[[Any], Any],
    in_turn: bool,
) -> Any:
    """Reduce encoded values: the core calls `join` wherever two of them meet."""
    dump = functools.partial(encoding.encode_one, serializer=call.serializer)
    load = functools.partial(encoding.decode_one, serializer=call.serializer)
    options = call.move_options() | {"root": call.root, "scan": call.scan, "in_turn": in_turn}
    total = call.run("rw_merge", options, [dump(x)], lambda a, b: dump(join(load(a), load(b))))
    result = finish(load(total.array)) if total and len(total.array) else None
    call.finish()
    return result


def _in_core(
    call: Call, op: str, counts: list[int] | None, *arrays: object, join: Any = None, **more: bool
) -> Result | None:
    options = call.reduction_options() | {"op": op, "counts": counts, "scan": call.scan}
    return call.run("rw_reduce", options | more, arrays, join)


def _dry_run(call: Call, array: HostArray, op: str, counts: list[int] | None) -> Result:
    """Compare the ranks' arrays, and learn their common dtype and whether any is masked."""
    found = _in_core(call, op, counts, array, dry_run=True, masked=kinds.is_masked(array))
    assert found is not None
    return found


def _reduce_array(call: Call, x: Any, operator: Operator, out: Any, counts: Any) -> Any:
    if operator.name == "concat" and call.scatters:
        raise TypeError('op="concat" cannot split an array; pass a list of one for each rank')
    if operator.name == "concat" and not call.scan:
        call.expect(operand="an array", op=operator.name)
        return moves.gather(call, x, out)
    if operator.name == "concat":
        return call.deliver([fold_objects(call, kinds.to_host(x), operator)], [x], [out])[0]
    if kinds.has_own_arithmetic(x):
        call.expect(operand="an array with a unit or other arithmetic of its own", op=operator.name)
        total = _fold_arrays(call, x, operator, counts, not operator.is_associative)
        return call.deliver([total], [x], [out])[0]
    host = kinds.to_numbers(x, call.name)
    if operator.name not in CODES:
        operator.check(host)
        return call.deliver([_apply_function(call, host, operator, counts)], [x], [out])[0]
    target = kinds.Out(out if call.receives else None)
    result = _in_core(call, operator.name, counts, host, target.host, masked=kinds.is_masked(host))
    if result and result.masked:
        return reduce_masked(call, host, operator.name, out, counts)
    return result and target.finish(result.array, x)


def reduce_masked(call: Call, x: HostArray, op: str, out: Any, counts: Any = None) -> Any:
    """Go on with a reduction that found a masked array on some rank."""
    dtype = _dry_run(call, x, op, counts).dtype  # the neutral value is that of the widest type
    total = _in_core(call, op, counts, numbers.filled(x.astype(dtype, copy=False), op))
    return call.deliver(_with_mask(call, x, counts, [total and total.array]), [x], [out])[0]


def _with_mask(call: Call, x: HostArray, counts: Any, results: list[Any]) -> list[Any]:
    """The results, masked where the `x` of all ranks is. The first gets their fill value."""
    fills = masks.fills(survey(call.step(), call.name, {}, masks.report(x)))
    mask = _in_core(call, "band", counts, np.ma.getmaskarray(x))
    return masks.put_on(results, mask.array, fills) if mask else [None]


def _apply_function(call: Call, host: HostArray, operator: Operator, counts: Any) -> Any:
    found = _dry_run(call, host, operator.name, counts)
    host = (np.ma.asarray(host) if found.masked else host).astype(found.dtype, copy=False)
    if operator.is_associative and not found.masked:
        dtype = operator.join(*[host.reshape(-1)[:0]] * 2).dtype
        if dtype in kinds.NUMERIC:

            def join(a: bytearray, b: bytearray) -> Any:
                return operator.join(np.frombuffer(a, dtype), np.frombuffer(b, dtype)).tobytes()

            total = _in_core(call, operator.name, counts, host.astype(dtype, copy=False), join=join)
            may_be_alone = call.scan or call.comm.size == 1
            return total and (operator.finish_array(total.array) if may_be_alone else total.array)
    # Any other function gets whole arrays: it may be a product of matrices, say.
    return _fold_arrays(call, host, operator, counts, in_turn=True)


def _fold_arrays(call: Call, x: HostArray, operator: Operator, counts: Any, in_turn: bool) -> Any:
    call.serializer = None
    call.expect(counts=counts)
    result = merge(call, kinds.to_writable(x), operator.join_arrays, operator.finish_array, in_turn)
    if call.scatters:
        return splits.blocks(call.name, result, counts, call.comm.size)[call.comm.rank].copy()
    return result


def _reduce_pairs(call: Call, x: Sequence[Any], operator: Operator, out: Any, counts: Any) -> Any:
    values, locations = numbers.to_pair(x, operator.name, out)
    found, places = (_dry_run(call, part, operator.name, counts) for part in (values, locations))
    pairs = numbers.packed(values.astype(found.dtype, copy=False), locations, operator.name)
    best = _in_core(call, operator.name, counts, pairs)
    results: list[Any] = numbers.unpacked(best.array, found.dtype, places.dtype) if best else [None]
    if found.masked:
        results = _with_mask(call, values, counts, results)
    delivered = call.deliver(results, x, out or (None, None))
    return best and tuple(delivered)


def fsum(call: Call, x: Any, axis: Any) -> Any:
    addends, kept = numbers.axes_last(numbers.to_addends(x), axis)
    stated = labels.of_axes(x, kept)
    options = {"keep": len(kept), "masked": kinds.is_masked(addends), "labels": stated}
    total = call.run("rw_fsum", options, [numbers.filled(addends, "sum")])
    assert total is not None
    if not kept:
        return float(total.array)
    if total.masked:
        return _with_mask(call, numbers.masked_sums(total.array, addends), None, [total.array])[0]
    return kinds.Out(None).finish(total.array, x)
