"""The collectives, for every kind of operand. The core moves and reduces; this only converts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Unpack, overload

from rankwise._context import Context
from rankwise._convert.arguments import flag
from rankwise._convert.encoding import Serializer
from rankwise._convert.operators import Op, Ops
from rankwise._convert.splits import Axis, Counts, Ranges, Root, refuse, to_counts, to_root
from rankwise._convert.types import Array, Converted, Gathering, Key, Moving, Reducing, T, Table
from rankwise._operands import moves, reductions
from rankwise._operands.call import Call
from rankwise._operands.shortcut import collective_with_shortcut
from rankwise._runtime.channel import Channel
from rankwise._runtime.collective import collective


class Operands(Channel):
    """The part of `Comm` that moves and reduces data."""

    # fmt: off
    @overload
    def bcast(self, x: Converted | None = None, root: Root = 0, *, key: Key | None = None,
              **more: Unpack[Moving]) -> Any: ...
    @overload
    def bcast(self, x: T | None, root: Root = 0, **more: Unpack[Moving]) -> T: ...
    @collective
    def bcast(
        self, x: Any = None, root: Root = 0, *, out: Any = None, key: Key | None = None,
        compress: bool = False, serializer: Serializer | None = None,
    ) -> Any:
        """Collective. Give every rank a copy of root's array, map or object.

        The other ranks may pass None. `out` receives an array, and may be `x`. Arrow data arrives
        as a `pyarrow.Table`. `compress` compresses what travels; `serializer` replaces pickle.
        """
        call = Call(self, "bcast", to_root(root, self.size), compress, serializer)
        return moves.bcast(call, x, out, key)

    @overload
    def gather(self, x: Array, root: Root = 0,  # type: ignore[overload-overlap]
               **more: Unpack[Gathering]) -> Array | None: ...
    @overload
    def gather(self, x: Converted, root: Root = 0, *, key: Key | None = None, merge: bool = False,
               **more: Unpack[Gathering]) -> Any: ...
    @overload
    def gather(self, x: T, root: Root = 0, *, merge: Literal[True],
               **more: Unpack[Moving]) -> T | None: ...
    @overload
    def gather(self, x: T, root: Root = 0, **more: Unpack[Moving]) -> list[T] | None: ...
    @collective
    def gather(
        self, x: Any, root: Root = 0, *, out: Any = None, ranges: Ranges | None = None,
        key: Key | None = None, merge: bool = False, compress: bool = False,
        serializer: Serializer | None = None,
    ) -> Any:
        """Collective. As `allgather`, but only root gets the result; the others get None."""
        call = Call(self, "gather", to_root(root, self.size), compress, serializer)
        return moves.gather(call, x, out, ranges, key, merge)

    @overload
    def allgather(self, x: Array,  # type: ignore[overload-overlap]
                  **more: Unpack[Gathering]) -> Array: ...
    @overload
    def allgather(self, x: Converted, *, key: Key | None = None, merge: bool = False,
                  **more: Unpack[Gathering]) -> Any: ...
    @overload
    def allgather(self, x: T, *, merge: Literal[True], **more: Unpack[Moving]) -> T: ...
    @overload
    def allgather(self, x: T, **more: Unpack[Moving]) -> list[T]: ...
    @collective
    def allgather(
        self, x: Any, *, out: Any = None, ranges: Ranges | None = None, key: Key | None = None,
        merge: bool = False, compress: bool = False, serializer: Serializer | None = None,
    ) -> Any:
        """Collective. Give every rank all ranks' values, in rank order.

        Arrays are joined on axis 0, and their lengths may differ. Anything else gives a list.
        With `merge`, maps (dicts, or Arrow data with `key`) give their union, in which a repeated
        key has the highest rank's value.

        With `ranges`, a `(start, stop)` for each rank, every rank passes a full-length array, and
        each rank's rows are copied to the same rows of the others', in place.
        """
        call = Call(self, "allgather", None, compress, serializer)
        return moves.gather(call, x, out, ranges, key, merge)

    @collective
    def scatter(
        self, x: Any = None, root: Root = 0, counts: Counts | None = None, *,
        out: Any = None, ranges: Ranges | None = None, key: Key | None = None,
        compress: bool = False, serializer: Serializer | None = None,
    ) -> Any:
        """Collective. Give each rank its part of root's array, or its item of root's list.

        An array is split on axis 0 as `numpy.array_split` does, or by `counts`. The other ranks
        may pass None.

        With `ranges`, a `(start, stop)` for each rank, every rank passes a full-length array, and
        gets its own rows of root's in the same rows, in place.
        """
        call = Call(self, "scatter", to_root(root, self.size), compress, serializer)
        if ranges is None:
            return moves.scatter(call, x, counts, out, key)
        refuse("cannot go with ranges=", counts=counts, key=key)
        return moves.move_ranges(call, "rw_scatter", x, ranges, out)

    @collective
    def alltoall(
        self, parts: Sequence[Any], *, compress: bool = False, serializer: Serializer | None = None
    ) -> list[Any]:
        """Collective. Send `parts[r]` to rank r, and give the list of what each rank sent here.

        A part is an array of any length, Arrow data, any other object, or None.
        """
        return moves.alltoall(Call(self, "alltoall", None, compress, serializer), parts)

    @overload
    def reduce(self, x: Any, op: Ops = "sum", root: Root = 0, *, key: Key,
               **more: Unpack[Reducing]) -> Table | None: ...
    @overload
    def reduce(self, x: T, op: Op = "sum", root: Root = 0,
               **more: Unpack[Reducing]) -> T | None: ...
    @collective
    def reduce(
        self, x: Any, op: Ops = "sum", root: Root = 0, *, out: Any = None,
        key: Key | None = None, compress: bool = False, serializer: Serializer | None = None,
        context: Context | None = None,
    ) -> Any:
        """Collective. As `allreduce`, but only root gets the result; the others get None."""
        call = Call(self, "reduce", to_root(root, self.size), compress, serializer, context)
        return reductions.reduce(call, x, op, out, key)

    @overload
    def allreduce(self, x: Any, op: Ops = "sum", *, key: Key,
                  **more: Unpack[Reducing]) -> Table: ...
    @overload
    def allreduce(self, x: T, op: Op = "sum", **more: Unpack[Reducing]) -> T: ...
    @collective_with_shortcut
    def allreduce(
        self, x: Any, op: Ops = "sum", *, out: Any = None, key: Key | None = None,
        compress: bool = False, serializer: Serializer | None = None,
        context: Context | None = None,
    ) -> Any:
        """Collective. Combine all ranks' values, with the same result on every rank, bit for bit.

        Arrays are reduced element by element; `out` receives the result, and may be `x`. Masked
        elements are skipped, and an integer that does not fit is an `OverflowError`. Dicts are
        reduced by key, and pandas data by label. So is Arrow data, by the columns `key`, giving a
        `pyarrow.Table`; `op` may then be a dict by column. `context` sets the threads for a map.

        `op` is "sum", "prod", "max", "min", "band", "bor", "bxor", "union", "intersection" or
        "concat"; "maxloc" or "minloc" for a `(values, locations)` pair; a NumPy ufunc; or a
        function `f(a, b)`, folded in rank order.
        """
        call = Call(self, "allreduce", None, compress, serializer, context)
        return reductions.reduce(call, x, op, out, key)

    @overload
    def reduce_scatter(self, x: Any, op: Ops = "sum", *, key: Key,
                       **more: Unpack[Reducing]) -> Table: ...
    @overload
    def reduce_scatter(self, x: list[T], op: Op = "sum", **more: Unpack[Reducing]) -> T: ...
    @overload
    def reduce_scatter(self, x: T, op: Op = "sum", counts: Counts | None = None,
                       **more: Unpack[Reducing]) -> T: ...
    @collective
    def reduce_scatter(
        self, x: Any, op: Ops = "sum", counts: Counts | None = None, *, out: Any = None,
        key: Key | None = None, compress: bool = False, serializer: Serializer | None = None,
        context: Context | None = None,
    ) -> Any:
        """Collective. As `allreduce`, but each rank gets only its part of the result.

        Of an array, that is its block of axis 0, as `numpy.array_split` cuts it or by `counts`. Of
        one map, it is some of the keys: each ends on one rank. Of a list with a map or other value
        for each rank, rank r gets the reduction of the r-th items.
        """
        call = Call(self, "reduce_scatter", None, compress, serializer, context)
        return reductions.reduce(call, x, op, out, key, to_counts(counts))

    @overload
    def scan(self, x: T, op: Op = "sum", *, exclusive: Literal[False] = False,
             **more: Unpack[Moving]) -> T: ...
    @overload
    def scan(self, x: T, op: Op = "sum", *, exclusive: bool,
             **more: Unpack[Moving]) -> T | None: ...
    @collective
    def scan(
        self, x: Any, op: Op = "sum", *, exclusive: bool = False, out: Any = None,
        compress: bool = False, serializer: Serializer | None = None,
    ) -> Any:
        """Collective. As `allreduce`, but over the ranks up to and including this one.

        With `exclusive`, it is over the ranks before this one, and rank 0 gets None.
        """
        scan = "exclusive" if flag("exclusive", exclusive) else "inclusive"
        call = Call(self, "scan", None, compress, serializer, scan=scan)
        return reductions.reduce(call, x, op, out, None)

    @overload
    def fsum(self, x: Any, axis: None = None) -> float: ...
    @overload
    def fsum(self, x: Any, axis: Axis) -> Array: ...
    @collective
    def fsum(self, x: Any, axis: Axis | None = None) -> Any:
        """Collective. The correctly rounded sum of all elements on all ranks.

        It equals `math.fsum` of them, however they are split among however many ranks. `x` is an
        array, a number, or an iterable of numbers. With `axis`, one or several, the sums run over
        those axes and the ranks, and give a float64 array with the shape of the other axes.
        """
        return reductions.fsum(Call(self, "fsum"), x, axis)
