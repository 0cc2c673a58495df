"""NumPy's indices as the core's selections.

As in netCDF4, each array in an index picks along its own dimension, independently of the others.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rankwise._convert import host
from rankwise._netcdf.values import Array
from rankwise._runtime import errors

Dimension = dict[str, Any]


class Pick(NamedTuple):
    """What an index takes of one dimension. The core takes it once each, in ascending order."""

    axis: dict[str, Any]
    length: int | None  # in the result; None if an integer drops the dimension
    to_asked: slice | Array = slice(None)  # from the core's order to the one asked for
    from_asked: slice | Array = slice(None)  # and back; of repeats, the last


class Index:
    """An index into a variable. When writing, `value_shape` is that of the value."""

    def __init__(
        self, key: Any, dims: Sequence[Dimension], value_shape: tuple[int, ...] | None = None
    ) -> None:
        parts = expand(key, len(dims))
        taking = [part for part in parts if part is not None]

        def picks_for(shape: tuple[int, ...]) -> list[Pick]:
            lengths = _value_lengths(parts, shape)
            return [
                _pick(part, dim, value_shape is not None and dim["unlimited"], length, not shape)
                for part, dim, length in zip(taking, dims, lengths, strict=True)
            ]

        self._picks = picks_for(value_shape or ())
        if value_shape and (absent := sum(map(_has_axis, parts)) - len(value_shape)) > 0:
            # A value that fills the leading axes exactly, such as a column, sets their lengths.
            leading = picks_for(value_shape + (1,) * absent)
            if math.prod(pick.axis["count"] for pick in leading) == math.prod(value_shape):
                self._picks = leading
        self.selection = [pick.axis for pick in self._picks]
        self.counts = tuple(pick.axis["count"] for pick in self._picks)
        picks = iter(self._picks)
        shape = (1 if part is None else next(picks).length for part in parts)
        self.shape = tuple(length for length in shape if length is not None)

    def keeps_last_dimension(self, length: int) -> bool:
        return bool(self._picks) and self._picks[-1].length == length

    def arrange(self, values: Array) -> Array:
        """The values that the core read, as the index asked for them."""
        for axis, pick in enumerate(self._picks):
            values = values[(slice(None),) * axis + (pick.to_asked,)]
        return values.reshape(self.shape)

    def spread(self, value: Array, name: str) -> Array:
        """A value to assign, broadcast and ordered as the core writes it."""
        squeezed = [n for n in value.shape if n != 1] == [n for n in self.shape if n != 1]
        if squeezed or (value.ndim == 1 and value.size == math.prod(self.shape)):
            value = value.reshape(self.shape)
        while value.ndim > len(self.shape) and value.shape[0] == 1:
            value = value[0, ...]
        try:
            value = np.broadcast_to(value, self.shape)
        except ValueError:
            raise errors.error(
                "value",
                f"cannot assign an array of shape {value.shape} to a part of variable {name!r} "
                f"of shape {self.shape}",
            ) from None
        value = value.reshape([1 if pick.length is None else pick.length for pick in self._picks])
        for axis, pick in enumerate(self._picks):
            value = value[(slice(None),) * axis + (pick.from_asked,)]
        return value


def expand(key: Any, ndim: int) -> list[Any]:
    """One part for each dimension, and None for each new axis."""
    parts = list(key) if isinstance(key, tuple) else [key]
    if ndim == 0 and len(parts) == 1 and isinstance(parts[0], slice) and parts[0] == slice(None):
        return []  # netCDF4's way to take a scalar
    ellipses = [i for i, part in enumerate(parts) if part is Ellipsis]
    given = sum(part is not None for part in parts) - len(ellipses)
    if len(ellipses) > 1:
        raise errors.error("index", "an index can have only one ellipsis")
    if given > ndim:
        raise errors.error("index", f"{given} indices are too many for {ndim} dimensions")
    at = ellipses[0] if ellipses else len(parts)
    parts[at : at + 1] = [slice(None)] * (ndim - given)
    return parts


def lined_up(value: Array, axes: Sequence[Any], key: Any, dims: Sequence[str]) -> Array:
    """A value whose `axes` are some of `dims`, in order, shaped to broadcast by those names."""
    parts, names = expand(key, len(dims)), iter(dims)
    labels = [None if part is None else next(names) for part in parts]
    kept = [label for label, part in zip(labels, parts, strict=True) if _has_axis(part)]
    if not axes or any(kept.count(axis) != 1 for axis in axes):
        return value
    lengths = dict(zip(axes, value.shape, strict=True))
    return value.reshape([lengths.get(label, 1) for label in kept[kept.index(axes[0]) :]])


def _has_axis(part: Any) -> bool:
    return part is None or isinstance(part, slice) or (type(part) is not int and np.ndim(part) > 0)


def _value_lengths(parts: list[Any], shape: tuple[int, ...]) -> list[int | None]:
    """For each dimension, the length of the value's axis that lines up with it."""
    lengths, remaining = [], list(shape)
    for part in reversed(parts):
        lined_up = _has_axis(part) or len(shape) == len(parts)
        length = remaining.pop() if remaining and lined_up else None
        if part is not None:
            lengths.append(length)
    return lengths[::-1]


def _pick(part: Any, dim: Dimension, grows: bool, value_length: int | None, scalar: bool) -> Pick:
    if isinstance(part, slice):
        size = _grown_size(part, dim["size"], value_length, scalar) if grows else dim["size"]
        taken = range(*part.indices(size))
        order = slice(None, None, 1 if taken.step > 0 else -1)
        ascending = taken[order] if taken else range(0)
        step = ascending.step if len(taken) > 1 else 1
        axis = {"start": ascending.start, "count": len(taken), "step": step}
        return Pick(axis, len(taken), order, order)
    if type(part) is int and 0 <= part < dim["size"]:  # the usual case, without NumPy's cost
        return Pick({"start": part, "count": 1}, None)
    points = points_of(part, dim, grows)
    if points.ndim == 0:
        return Pick({"start": int(points), "count": 1}, None)
    unique, to_asked = np.unique(points, return_inverse=True)
    axis = {"count": unique.size} | ({"points": unique.tolist()} if unique.size else {})
    if np.array_equal(unique, points):
        return Pick(axis, points.size)
    last = points.size - 1 - np.unique(points[::-1], return_index=True)[1]
    return Pick(axis, points.size, to_asked, last)


def _grown_size(part: slice, size: int, value_length: int | None, scalar: bool) -> int:
    """The length of an unlimited dimension against which a slice to write is measured."""
    start, stop, step = (
        None if n is None else operator.index(n) for n in (part.start, part.stop, part.step)
    )
    if step is not None and step < 0:
        return max(size, (start or 0) + 1)
    if start is not None and start < 0:
        return size
    if stop is not None:
        return max(size, stop)
    if scalar:
        return max(size, 1)
    if value_length is None:
        return max(size, (start or 0) + 1)
    return max(0, (start or 0) + (value_length - 1) * (step or 1) + 1)


def points_of(part: Any, dim: Dimension, grows: bool) -> Array:
    """An integer, or a sequence of integers or of booleans, as indices from 0."""
    points, size = host.to_host(part), dim["size"]
    where = f"dimension {dim['name']!r}, whose length is {size}"
    if np.ma.is_masked(points) and points.dtype.kind != "b":
        raise errors.error("index", f"a missing value cannot index {where}; drop those first")
    points = np.asarray(np.ma.filled(points, False))
    if points.dtype.kind == "b" and points.ndim == 1:
        if points.size != size and not grows:
            raise errors.error("index", f"{points.size} booleans cannot index {where}")
        return np.flatnonzero(points)
    if points.ndim > 1 or (points.size and points.dtype.kind not in "iu"):
        raise errors.error(
            "index",
            "an index is made of integers, slices, an ellipsis, None, and one-dimensional "
            f"sequences of integers or booleans; not {part!r:.80}",
        )
    outside = points[(points < -size) | (points >= (1 << 62 if grows else size))]
    if outside.size:
        raise errors.error("index", f"index {outside[0]} is outside {where}")
    points = points.astype("i8")
    return np.where(points < 0, points + size, points)
