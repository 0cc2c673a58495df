"""Operands in the form that the core reduces: masks filled, pairs packed, addends ordered."""

import array
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rankwise._convert import kinds, labels, masks
from rankwise._convert.host import HostArray
from rankwise._convert.splits import Axis


def filled(values: HostArray, op: str) -> HostArray:
    """The array with each masked element replaced by one that leaves the result as it is."""
    if not kinds.is_masked(values):
        return values
    dtype = values.dtype
    low, high = -np.inf, np.inf
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    elif dtype.kind == "b":
        low, high = False, True
    neutral = {"prod": 1, "max": low, "maxloc": low, "min": high, "minloc": high, "band": -1}
    value = np.array(neutral.get(op, -0.0)).astype(dtype)
    return np.where(np.ma.getmaskarray(values), value, np.ma.getdata(values))


def is_pair_of_arrays(x: object) -> bool:
    if not (isinstance(x, tuple | list) and len(x) == 2) or kinds.has_own_arithmetic(x[0]):
        return False
    return kinds.is_array(x[0]) or isinstance(x[0], list)


def to_pair(x: Sequence[Any], op: str, out: object) -> tuple[HostArray, HostArray]:
    """The values and the locations of "maxloc" or "minloc", in one shape."""
    purpose = f'op="{op}"'
    values, locations = (kinds.to_numbers(part, purpose) for part in x)
    if values.dtype.kind == "c" or locations.dtype.kind not in "iu":
        raise TypeError(f"{purpose} needs real values and integer locations")
    if locations.shape not in (values.shape, ()):
        raise ValueError(
            f"{purpose} needs one location, or one for each of the values; "
            f"their shapes are {locations.shape} and {values.shape}"
        )
    if kinds.is_masked(locations):
        if (np.ma.getmaskarray(locations) & ~np.ma.getmaskarray(values)).any():
            raise ValueError(f"{purpose} has a value whose location is masked; mask the value too")
        locations = np.ma.filled(locations, 0)
    if locations.max(initial=0) >= 2**63:
        raise OverflowError(f"{purpose} needs locations below 2**63")
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError(f"with {purpose}, out must be a (values, locations) pair of arrays")
    return values, np.broadcast_to(locations, values.shape)


def packed(values: HostArray, locations: HostArray, op: str) -> HostArray:
    """Pairs of a 64-bit value and the bits of an int64 location, on a last axis."""
    wide = {"f": np.float64, "u": np.uint64}.get(values.dtype.kind, np.int64)
    pairs: HostArray = np.empty((*values.shape, 2), wide)
    pairs[..., 0], pairs.view(np.int64)[..., 1] = filled(values, op), locations
    if kinds.is_masked(values):  # so that a masked element loses a tie too
        pairs.view(np.int64)[..., 1][np.ma.getmaskarray(values)] = 2**63 - 1
    return pairs


def unpacked(pairs: HostArray, values: Any, locations: Any) -> list[HostArray]:
    """The reverse of `packed`, to these dtypes."""
    return [pairs[..., 0].astype(values), pairs.view(np.int64)[..., 1].astype(locations)]


def to_addends(x: Any) -> HostArray:
    """What `fsum` takes, as an array that may be masked."""
    if is_labelled := labels.kind_of(x) == "xarray.DataArray":
        x = labels.read_once(x)
    if kinds.has_own_arithmetic(x.data if is_labelled else x):
        raise TypeError(
            "fsum needs plain numbers, not an array with a unit or other arithmetic of its own; "
            "pass its values in one unit, or use allreduce"
        )
    if kinds.is_array(x) or hasattr(type(x), "__array__"):
        host = kinds.to_host(x)
        if host.dtype == np.float16:
            host = host.astype(np.float32)
        return kinds.to_numbers(host, "fsum")
    try:
        if isinstance(x, str | bytes | Mapping):
            raise TypeError(f"not {type(x).__name__}")
        items = list(x) if isinstance(x, Iterable) else [x]
        if not masks.any_masked(items):
            return np.asarray(array.array("d", items))
    except TypeError as error:
        raise TypeError(f"fsum needs an array, a real number or a list of them: {error}") from None
    return to_addends(kinds.to_host(items))  # as a float, a masked item would be NaN


def masked_sums(sums: HostArray, addends: HostArray) -> HostArray:
    """The sums over the last axes, masked where all of their `addends` are."""
    empty = np.ma.getmaskarray(addends).all(tuple(range(sums.ndim, addends.ndim)))
    result: HostArray = masks.with_fill(np.ma.array(sums, mask=empty), [masks.fill_of(addends)])
    return result


def axes_last(values: HostArray, axis: Axis | None) -> tuple[Any, list[int]]:
    """A view with these axes, or all, behind the others, and the numbers of the others."""
    if axis is None:
        return values, []
    try:
        axes = list(map(operator.index, axis if isinstance(axis, Sequence) else [axis]))
    except TypeError:
        raise TypeError(f"axis must be an integer or a tuple of them, not {axis!r}") from None
    if not all(-values.ndim <= each < values.ndim for each in axes):
        raise ValueError(f"axis={axis} is out of bounds for an array of shape {values.shape}")
    summed = sorted({each % values.ndim for each in axes})
    if len(summed) < len(axes):
        raise ValueError(f"axis={axis} names an axis twice")
    kept = [each for each in range(values.ndim) if each not in summed]
    return values.transpose(kept + summed), kept
