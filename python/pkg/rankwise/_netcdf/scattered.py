"""Values at scattered indices of one dimension: a mesh's cells, or those of a long index array.

The ranks first sort them into contiguous blocks, which the file reads and writes at full speed.
"""

import math
import weakref
from typing import Any, NamedTuple, Self

import numpy as np

from rankwise._convert import host
from rankwise._grid.order import Indices, Order
from rankwise._netcdf import access, indexing, values
from rankwise._netcdf.access import Selection, Stored
from rankwise._netcdf.conventions import Conventions
from rankwise._netcdf.indexing import Index
from rankwise._netcdf.link import Link
from rankwise._netcdf.values import Array
from rankwise._runtime import errors

_LONG = 1000  # indices; for fewer, planning a route takes longer than the access
_WINDOW = 1 << 22  # values that a rank reads at a time by itself
_SPARSE = 1000  # values that can be read in the time of looking one up
_OUT_OF_RANGE = -60

_last_order: weakref.WeakKeyDictionary[Link, tuple[Indices, Order]] = weakref.WeakKeyDictionary()


def are_numbers(stored: Stored) -> bool:
    return stored.type not in (values.CHAR, values.STRING) and not stored.is_enum


def cast(array: Array, dtype: np.dtype[Any], name: str) -> Array:
    """Numbers as `dtype`, by the rule of `put_var` and `get_var`."""
    if array.dtype == dtype or array.size == 0:
        return array.astype(dtype, copy=False)
    if array.dtype.kind not in "biuf" or dtype.kind not in "biufc":
        message = f"variable {name!r} holds numbers, so it cannot convert {array.dtype} to {dtype}"
        raise errors.error("netcdf", message, code=-56, also="type")
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
    outside = []
    if dtype.kind in "iu":
        limits, ends = np.iinfo(dtype), (array.min().item(), array.max().item())
        outside = [n for n in ends if not limits.min - 1 < n < limits.max + 1]
    elif dtype.itemsize < array.dtype.itemsize:
        outside = array[np.isinf(result) & np.isfinite(array)].tolist()
    if outside:
        message = f"the value {outside[0]} is outside the range of {dtype}, for variable {name!r}"
        raise errors.error("netcdf", message, code=_OUT_OF_RANGE, also="value")
    return result


class Route(NamedTuple):
    """The way between a variable and arrays whose `axis` follows this rank's indices."""

    link: Link
    stored: Stored
    order: Order
    axis: int
    selection: Selection  # the same on all ranks; its entry for `axis` is not used

    def shape(self, length: int) -> tuple[int, ...]:
        return tuple(part["count"] for part in self._with({"count": length}))

    def read(self) -> Array:
        """Collective. This rank's values, of the stored type."""
        block = access.read(self.link, self.stored, self._block())
        result = np.empty(self.shape(self.order.given), block.dtype)
        self.order.unsort(self.link.comm, self._last(block), self._last(result), self._note())
        return result

    def prepare(self, raw: Array) -> access.Prepared:
        """Collective. This rank's part in writing every rank's values."""
        raw = cast(raw, self.stored.dtype, self.stored.name)
        block = np.empty(self.shape(len(self.order.held)), raw.dtype)
        if self.order.gaps:
            self._fill(block)
        self.order.sort(self.link.comm, self._last(raw), self._last(block), self._note())
        return access.prepared(self.link, self._block(), block, self.stored.type)

    def _fill(self, block: Array) -> None:
        """Give the block what the file has, or would read as, so that its gaps do not change."""
        stored = self.stored
        block[...] = stored.atts.get("_FillValue", stored.conventions().default_fill())
        if stored.written:
            existing = list(map(below, self._block(), stored.shape))
            known = tuple(slice(part["count"]) for part in existing)
            access.read_into(self.link, stored, existing, block[known])

    def _block(self) -> Selection:
        held = self.order.held
        if isinstance(held, range):
            return self._with({"start": held.start, "count": len(held)})
        return self._with({"count": len(held), "points": held.tolist()})

    def _with(self, part: dict[str, Any]) -> Selection:
        return [*self.selection[: self.axis], part, *self.selection[self.axis + 1 :]]

    def _last(self, array: Array) -> Array:
        return np.moveaxis(array, self.axis, -1)

    def _note(self) -> str:
        starts = [part.get("start", 0) for part in self._with({})]
        return f"variable {self.stored.name!r} from {starts}"


def below(part: dict[str, Any], size: int) -> dict[str, Any]:
    """The indices of one axis of a selection that lie inside a dimension."""
    if "points" in part:
        points = [point for point in part["points"] if point < size]
        return {"count": len(points)} | ({"points": points} if points else {})
    inside = range(part.get("start", 0), size, part.get("step", 1))
    return part | {"count": min(part["count"], len(inside))}


class LongIndex(NamedTuple):
    """An index whose part for one dimension is taken as a list of indices, in the order given."""

    axis: int
    indices: Indices
    rest: Index  # for arranging values; it takes that dimension whole

    @classmethod
    def of(cls, key: Any, stored: Stored, axis: int, value_shape: tuple[int, ...] | None) -> Self:
        parts, dims = indexing.expand(key, len(stored.dims)), list(stored.dims)
        at = [i for i, part in enumerate(parts) if part is not None][axis]
        if not _length(parts[at]):
            rest = Index(key, dims, value_shape)
            part = rest.selection[axis]
            steps = np.arange(part["count"], dtype="i8") * part.get("step", 1)
            return cls(axis, part.get("start", 0) + steps, rest)
        grows = value_shape is not None and dims[axis]["unlimited"]
        indices = host.to_host(parts[at])
        is_plain = type(indices) is np.ndarray and indices.dtype == "i8"
        if not is_plain or indices.min() < 0 or indices.max() >= dims[axis]["size"]:
            indices = indexing.points_of(indices, dims[axis], grows)
        parts[at], dims[axis] = slice(None), dims[axis] | {"size": len(indices), "unlimited": False}
        return cls(axis, indices, Index(tuple(parts), dims, value_shape))


def _length(part: Any) -> int:
    """The number of items of a part of an index that is a sequence, and otherwise 0."""
    return len(part) if type(part) not in (int, slice) and np.ndim(part) == 1 else 0


def _longest(key: Any, stored: Stored) -> tuple[int, int]:
    """The length of the longest sequence in an index, and its dimension."""
    parts = [part for part in indexing.expand(key, len(stored.dims)) if part is not None]
    return max(((_length(part), axis) for axis, part in enumerate(parts)), default=(0, 0))


def _route(
    link: Link, stored: Stored, key: Any, value_shape: tuple[int, ...] | None
) -> tuple[Route, Index] | None:
    """Collective. None unless a rank has a long index, and all agree on the other dimensions."""
    if not are_numbers(stored) or not stored.dims:
        return None
    length, axis = _longest(key, stored)
    length, axis = divmod(
        link.comm.allreduce(length * len(stored.dims) + axis, "max"), len(stored.dims)
    )
    if length < _LONG:
        return None
    mine = LongIndex.of(key, stored, axis, value_shape)
    takes = 0 not in mine.rest.counts
    others = [part if i != axis else {} for i, part in enumerate(mine.rest.selection)]
    distinct = link.comm.allreduce([others] if takes else [], _up_to_two)
    if len(distinct) != 1:
        return None
    order = _order_of(link, mine.indices if takes else mine.indices[:0])
    return Route(link, stored, order, axis, distinct[0]), mine.rest


def _order_of(link: Link, indices: Indices) -> Order:
    """Collective. A time loop uses the same indices again and again, so the last order is kept."""
    is_known = link in _last_order and np.array_equal(_last_order[link][0], indices)
    if not link.comm.allreduce(int(is_known), "min"):
        _last_order.pop(link, None)
        kept = indices.copy()
        _last_order[link] = kept, Order.of(link.comm, kept)
    return _last_order[link][1]


def _up_to_two(lower: list[Selection], higher: list[Selection]) -> list[Selection]:
    return (lower + [selection for selection in higher if selection not in lower])[:2]


def read(link: Link, stored: Stored, key: Any) -> tuple[Index, Array] | None:
    """Collective, but local in mode "r". Stored values, if a long index makes this way faster."""
    if link.mode == "r":
        return _read_alone(link, stored, key)
    if not (found := _route(link, stored, key, None)):
        return None
    route, index = found
    return index, route.read().reshape(index.counts)


def _read_alone(link: Link, stored: Stored, key: Any) -> tuple[Index, Array] | None:
    length, axis = _longest(key, stored)
    if length < _LONG or not are_numbers(stored):
        return None
    _, indices, index = LongIndex.of(key, stored, axis, None)
    if 0 in index.counts or np.ptp(indices) > _SPARSE * len(indices):
        return None
    result = np.empty(index.counts, stored.dtype)
    width = max(1, _WINDOW * len(indices) // math.prod(index.counts))
    windows = (indices - indices.min()) // width
    by_window = np.argsort(windows.astype(np.min_scalar_type(windows.max())), kind="stable")
    for places in np.split(by_window, np.flatnonzero(np.diff(windows[by_window])) + 1):
        wanted, selection = indices[places], list(index.selection)
        first = int(wanted.min())
        selection[axis] = {"start": first, "count": int(wanted.max()) + 1 - first}
        window = access.read(link, stored, selection)
        result[(slice(None),) * axis + (places,)] = window.take(wanted - first, axis)
    return index, result


def assign(link: Link, stored: Stored, key: Any, array: Array) -> bool:
    """Collective. Write packed values, if a long index makes this way faster."""
    if not (found := _route(link, stored, key, array.shape)):
        return False
    route, index = found

    def prepare(conventions: Conventions) -> access.Prepared:
        raw = index.spread(conventions.filled(array), stored.name)
        return route.prepare(raw.reshape(route.shape(route.order.given)))

    access.write_masked(link, stored, array, prepare)
    return True
