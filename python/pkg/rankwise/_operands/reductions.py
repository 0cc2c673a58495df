"""reduce, allreduce and reduce_scatter: picks the way for each operand; arrays and objects."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rankwise import _native
from rankwise._convert.host import HostArray
from rankwise._operands import dicts, kinds, moves
from rankwise._operands.call import (
    Call,
    block_bounds,
    moved_in,
    one_for_each_rank,
    refuse,
)
from rankwise._operands.operators import CODES, LOCATING, Operator, resolve, sequence_kind
from rankwise._runtime import core


def reduce(
    call: Call, x: Any, op: object, out: Any, key: str | None, counts: list[int] | None = None
) -> Any:
    is_split = call.scatters and isinstance(x, list | tuple)
    if key is not None:
        from rankwise._operands import tables

        refuse("is for arrays", out=out, counts=counts)
        parts = one_for_each_rank(call, x, "a list") if is_split else None
        return tables.reduce(call, parts or [x], op, key, is_split)
    if kinds.is_table(x) or (is_split and any(map(kinds.is_table, x))):
        raise TypeError(f"{call.name} of Arrow data needs key=, the name of its key column")

    operator = resolve(op)
    if operator.name in LOCATING and _is_pair_of_arrays(x):
        return _reduce_pairs(call, x, operator, out, counts)
    if kinds.is_array(x):
        return _reduce_array(call, x, operator, out, counts)
    refuse("is for arrays", out=out, counts=counts)
    if isinstance(x, Mapping):
        return dicts.reduce(call, [x], operator, is_split=False)
    if not call.scatters:
        return _reduce_object(call, x, operator)
    parts = one_for_each_rank(call, x, "an array, a map, or a list")
    if all(isinstance(part, Mapping) for part in parts):
        return dicts.reduce(call, parts, operator, is_split=True)
    call.expect(operand="a list", op=operator.name)
    result = operator.fold(call.alltoall(parts))
    call.finish()
    return result


def _reduce_object(call: Call, x: object, operator: Operator) -> Any:
    operator.check(x)
    if operator.name in CODES and call.serializer is None:
        comm, root = call.comm, -1 if call.root is None else call.root
        total = _native.reduce_number(comm._handle, comm._timeout, CODES[operator.name], root, x)
        if total is not None:
            return total if call.receives else None
    return fold_objects(call, x, operator)


def fold_objects(call: Call, x: object, operator: Operator) -> Any:
    """The way for all but plain numbers: whoever gets the result folds every rank's value."""
    call.expect(operand="an object", op=operator.name)
    if operator.name == "concat":
        call.expect(type=sequence_kind(x).__name__)
    values = call.gather(x, call.root)
    result = None if values is None else operator.fold(values)
    call.finish()
    return result


def _reduce_array(
    call: Call, x: Any, operator: Operator, out: Any, counts: list[int] | None
) -> Any:
    if operator.name == "concat":
        if call.scatters:
            raise TypeError('op="concat" cannot split an array; pass a list of one for each rank')
        call.expect(operand="an array", op=operator.name)
        return moves.gather(call, x, out, key=None, merge=False)
    host = kinds.to_numbers(x, call.name)
    if operator.name in CODES:
        target = kinds.Out(out if call.receives else None)
        return target.finish(_reduce_in_core(call, host, operator, counts, target.host), x)

    operator.check(host)
    call.expect(operand="an array", op=operator.name, root=call.root, dtype=host.dtype)
    call.expect(shape=host.shape, counts=counts)
    if isinstance(operator.function, np.ufunc) and operator.function.signature is None:
        result = _fold_blocks(call, host, operator, counts)
    else:
        result = _fold_whole(call, host, operator, counts)
    return _deliver(call, None if result is None else [result], [x], [out])[0]


def _reduce_in_core(
    call: Call, host: HostArray, operator: Operator, counts: list[int] | None, out: HostArray | None
) -> Any:
    options = call.reduction_options() | {"op": operator.name, "counts": counts}
    arrays = (host,) if out is None else (host, out)
    moved = moved_in(core.call("rw_reduce", options, comm=call.step(), arrays=arrays))
    return None if moved is None else moved.array


def _fold_blocks(
    call: Call, host: HostArray, operator: Operator, counts: list[int] | None
) -> HostArray | None:
    """A ufunc works element by element, so each rank folds only one block."""
    rows = host if call.scatters else host.reshape(-1)
    bounds = block_bounds(call, rows.shape, counts)
    dtype = operator.fold([rows[:0], rows[:0]]).dtype
    sizes = [stop - start for start, stop in itertools.pairwise(bounds)]
    blocks = call.move("rw_alltoall", rows, counts=sizes)
    assert blocks is not None
    block: HostArray = operator.fold(np.split(blocks.array, call.comm.size))
    if call.comm.size == 1:
        block = block.astype(dtype)
    if call.scatters:
        return block
    joined = call.move("rw_gather", kinds.to_numbers(block, "the result of op"), root=call.root)
    return None if joined is None else joined.array.reshape(host.shape)


def _fold_whole(
    call: Call, host: HostArray, operator: Operator, counts: list[int] | None
) -> HostArray | None:
    """Any other function gets whole arrays: it may be a product of matrices, say."""
    stack = call.move("rw_gather", host[np.newaxis], root=call.root)
    if stack is None:
        return None
    total = operator.fold([stack.array[rank, ...] for rank in range(call.comm.size)])
    if total is None:
        raise TypeError(f"op {operator.name} returned None; it must return the combined array")
    result = np.asarray(total)
    if call.scatters:
        bounds = block_bounds(call, result.shape, counts)
        result = result[bounds[call.comm.rank] : bounds[call.comm.rank + 1]]
    return result if result.base is None else result.copy()  # a view would keep the stack alive


def _is_pair_of_arrays(x: object) -> bool:
    is_pair = isinstance(x, tuple | list) and len(x) == 2
    return is_pair and (kinds.is_array(x[0]) or isinstance(x[0], list))  # type: ignore[index]


def _reduce_pairs(
    call: Call, x: Sequence[Any], operator: Operator, out: Any, counts: list[int] | None
) -> tuple[Any, ...] | None:
    purpose = f'op="{operator.name}"'
    values, locations = (kinds.to_numbers(part, purpose) for part in x)
    if values.dtype.kind == "c" or locations.dtype.kind not in "iu":
        raise TypeError(f"{purpose} needs real values and integer locations")
    if locations.shape not in (values.shape, ()):
        raise ValueError(
            f"{purpose} needs one location, or one for each of the values; "
            f"their shapes are {locations.shape} and {values.shape}"
        )
    if locations.max(initial=0) >= 2**63:
        raise OverflowError(f"{purpose} needs locations below 2**63")
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError(f"with {purpose}, out must be a (values, locations) pair of arrays")
    call.expect(operand="an array", op=operator.name, dtype=(values.dtype, locations.dtype))
    call.survey(None)  # the core sees only the widened types

    wide = {"f": np.float64, "u": np.uint64}.get(values.dtype.kind, np.int64)
    pairs: HostArray = np.empty((*values.shape, 2), wide)
    pairs[..., 0], pairs.view(np.int64)[..., 1] = values, locations
    best = _reduce_in_core(call, pairs, operator, counts, None)
    results = None
    if best is not None:
        where = best.view(np.int64)[..., 1]
        results = [best[..., 0].astype(values.dtype), where.astype(locations.dtype)]
    delivered = tuple(_deliver(call, results, x, out or (None, None)))
    return None if best is None else delivered


def _deliver(
    call: Call, results: list[HostArray] | None, inputs: Sequence[Any], outs: Sequence[Any]
) -> list[Any]:
    """End a call whose results were made here. `outs` are written only if all ranks succeed."""
    if results is None:
        call.finish()
        return [None]
    targets = [_target_for(result, out) for result, out in zip(results, outs, strict=True)]
    call.finish()
    for result, target in zip(results, targets, strict=True):
        if target.host is not None:
            target.host[...] = result
    return list(map(kinds.Out.finish, targets, results, inputs))


def _target_for(result: HostArray, out: Any) -> kinds.Out:
    target = kinds.Out(out)
    if target.host is not None and target.host.dtype != result.dtype:
        raise TypeError(f"out holds {target.host.dtype}, but the result is {result.dtype}")
    if target.host is not None and target.host.shape != result.shape:
        raise ValueError(f"out has shape {target.host.shape}, but the result has {result.shape}")
    return target
