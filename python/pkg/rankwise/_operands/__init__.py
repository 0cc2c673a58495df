"""The seven collectives and `fsum`, for every kind of operand."""

import array
import struct
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

import numpy as np

from rankwise._context import Context
from rankwise._operands import kinds, moves, reductions
from rankwise._operands.call import Call, Counts, Serializer, flag, rank_of, refuse, to_counts
from rankwise._operands.moves import Ranges
from rankwise._operands.operators import Op
from rankwise._operands.shortcut import collective_with_shortcut
from rankwise._runtime import core
from rankwise._runtime.channel import Channel
from rankwise._runtime.collective import collective


class Operands(Channel):
    """The part of `Comm` that moves and reduces data."""

    @collective
    def bcast(
        self,
        x: Any = None,
        root: SupportsIndex = 0,
        *,
        out: Any = None,
        key: str | None = None,
        compress: bool = False,
        serializer: Serializer | None = None,
    ) -> Any:
        """Collective. Give every rank a copy of root's array, map or object.

        The other ranks may pass None. `out` receives an array, and may be `x`. Arrow data arrives
        as a `pyarrow.Table`. `compress` compresses what travels; `serializer` replaces pickle.
        """
        call = Call(self, "bcast", rank_of(self, root), compress, serializer)
        return moves.bcast(call, x, out, key)

    @collective
    def gather(
        self,
        x: Any,
        root: SupportsIndex = 0,
        *,
        out: Any = None,
        ranges: Ranges | None = None,
        key: str | None = None,
        merge: bool = False,
        compress: bool = False,
        serializer: Serializer | None = None,
    ) -> Any:
        """Collective. As `allgather`, but only root gets the result; the others get None."""
        call = Call(self, "gather", rank_of(self, root), compress, serializer)
        return _gather(call, x, out, ranges, key, merge)

    @collective
    def allgather(
        self,
        x: Any,
        *,
        out: Any = None,
        ranges: Ranges | None = None,
        key: str | None = None,
        merge: bool = False,
        compress: bool = False,
        serializer: Serializer | None = None,
    ) -> Any:
        """Collective. Give every rank all ranks' values, in rank order.

        Arrays are joined on axis 0, and their lengths may differ. Anything else gives a list.
        With `merge`, maps (dicts, or Arrow data with `key`) give their union, in which a repeated
        key has the highest rank's value.

        With `ranges`, a `(start, stop)` for each rank, every rank passes a full-length array, and
        each rank's rows are copied to the same rows of the others', in place.
        """
        call = Call(self, "allgather", None, compress, serializer)
        return _gather(call, x, out, ranges, key, merge)

    @collective
    def scatter(
        self,
        x: Any = None,
        root: SupportsIndex = 0,
        counts: Counts | None = None,
        *,
        out: Any = None,
        ranges: Ranges | None = None,
        key: str | None = None,
        compress: bool = False,
        serializer: Serializer | None = None,
    ) -> Any:
        """Collective. Give each rank its part of root's array, or its item of root's list.

        An array is split on axis 0 as `numpy.array_split` does, or by `counts`. The other ranks
        may pass None.

        With `ranges`, a `(start, stop)` for each rank, every rank passes a full-length array, and
        gets its own rows of root's in the same rows, in place.
        """
        call = Call(self, "scatter", rank_of(self, root), compress, serializer)
        if ranges is None:
            return moves.scatter(call, x, counts, out, key)
        refuse("cannot go with ranges=", counts=counts, key=key)
        return moves.move_ranges(call, "rw_scatter", x, ranges, out)

    @collective
    def reduce(
        self,
        x: Any,
        op: Op | Mapping[str, Op] = "sum",
        root: SupportsIndex = 0,
        *,
        out: Any = None,
        key: str | None = None,
        compress: bool = False,
        serializer: Serializer | None = None,
        context: Context | None = None,
    ) -> Any:
        """Collective. As `allreduce`, but only root gets the result; the others get None."""
        call = Call(self, "reduce", rank_of(self, root), compress, serializer, context)
        return reductions.reduce(call, x, op, out, key)

    @collective_with_shortcut
    def allreduce(
        self,
        x: Any,
        op: Op | Mapping[str, Op] = "sum",
        *,
        out: Any = None,
        key: str | None = None,
        compress: bool = False,
        serializer: Serializer | None = None,
        context: Context | None = None,
    ) -> Any:
        """Collective. Combine all ranks' values, with the same result on every rank, bit for bit.

        Arrays are reduced element by element; `out` receives the result, and may be `x`. Dicts are
        reduced by key. So is Arrow data, by the column `key`, giving a `pyarrow.Table`; `op` may
        then be a dict by column. `context` says how many threads may work on a map.

        `op` is "sum", "prod", "max", "min", "band", "bor", "bxor", "union", "intersection" or
        "concat"; "maxloc" or "minloc" for a `(values, locations)` pair; a NumPy ufunc; or a
        function `f(a, b)`, folded in rank order.
        """
        call = Call(self, "allreduce", None, compress, serializer, context)
        return reductions.reduce(call, x, op, out, key)

    @collective
    def reduce_scatter(
        self,
        x: Any,
        op: Op | Mapping[str, Op] = "sum",
        counts: Counts | None = None,
        *,
        out: Any = None,
        key: str | None = None,
        compress: bool = False,
        serializer: Serializer | None = None,
        context: Context | None = None,
    ) -> Any:
        """Collective. As `allreduce`, but each rank gets only its part of the result.

        Of an array, that is its block of axis 0, as `numpy.array_split` cuts it or by `counts`. Of
        one map, it is some of the keys: each ends on one rank. Of a list with a map or other value
        for each rank, rank r gets the reduction of the r-th items.
        """
        call = Call(self, "reduce_scatter", None, compress, serializer, context)
        return reductions.reduce(call, x, op, out, key, to_counts(counts))

    @collective
    def fsum(self, x: Any) -> float:
        """Collective. The correctly rounded sum of all elements on all ranks.

        It equals `math.fsum` of them, however they are split among however many ranks. `x` is an
        array, a number, or an iterable of numbers.
        """
        bits = core.call("rw_fsum", comm=self, arrays=[_to_addends(x)]).value
        total: float = struct.unpack("d", struct.pack("Q", bits))[0]
        return total


def _gather(
    call: Call, x: Any, out: Any, ranges: Ranges | None, key: str | None, merge: bool
) -> Any:
    if ranges is None:
        return moves.gather(call, x, out, key, flag("merge", merge))
    refuse("cannot go with ranges=", key=key, merge=merge or None)
    return moves.move_ranges(call, "rw_gather", x, ranges, out)


def _to_addends(x: Any) -> object:
    if kinds.is_array(x) or hasattr(type(x), "__array__"):
        if kinds.has_nulls(x):
            raise TypeError("fsum cannot add nulls; drop or fill them first")
        host = kinds.to_host(x if kinds.is_array(x) else np.asarray(x))
        if host.dtype == np.float16:
            host = host.astype(np.float32)
        return kinds.to_numbers(host, "fsum")
    try:
        if isinstance(x, str | bytes | Mapping):
            raise TypeError(f"not {type(x).__name__}")
        return array.array("d", x if isinstance(x, Iterable) else [x])
    except TypeError as error:
        raise TypeError(f"fsum needs an array, a real number or a list of them: {error}") from None
