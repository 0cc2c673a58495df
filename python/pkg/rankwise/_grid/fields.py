"""Arrays of any type as the core moves them: by their bytes, with a mask as a second array."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rankwise._convert import host, masks
from rankwise._convert.host import HostArray
from rankwise._runtime import core, errors
from rankwise._runtime.channel import Channel

# The types that the core knows by name, and so compares between ranks by itself.
PLAIN = frozenset(map(np.dtype, "?bBhHiIlLqQfdFD"))


def to_host(field: object, name: str) -> HostArray:
    """An array to read from."""
    array = host.to_host(field)
    if not array.ndim:
        raise errors.error("type", f"{name} must be an array, not {type(field).__name__}")
    return array


def buffers(array: HostArray) -> list[HostArray]:
    """Views of all that an array holds."""
    if array.dtype.hasobject:
        raise errors.error(
            "type",
            f"an array of {array.dtype} cannot be moved between blocks; "
            "use a type of fixed width, such as numbers or 'U16'",
        )
    if isinstance(array, np.ma.MaskedArray):
        return buffers(array.data) + buffers(np.ma.getmaskarray(array))
    parts = [field[:2] for field in (array.dtype.fields or {}).values()]
    if parts and sum(kind.itemsize for kind, _ in parts) < array.itemsize:
        # In a view such as state[["u", "v"]], the gaps hold the other fields.
        return [array.getfield(f"V{kind.itemsize}", offset) for kind, offset in parts]
    return [array if array.dtype in PLAIN else array.view(f"V{array.itemsize}")]


def label(arrays: Iterable[HostArray]) -> str:
    """What the ranks must share, and the core cannot see in the buffers."""
    return ", ".join(
        f"{'masked ' * np.ma.isMaskedArray(array)}{array.dtype}"
        for array in arrays
        if np.ma.isMaskedArray(array) or array.dtype not in PLAIN
    )


def unfold_mask(array: HostArray) -> None:
    """Give a masked array a flag for each value, which can then be written in place."""
    if isinstance(array, np.ma.MaskedArray) and array.mask is np.ma.nomask:
        array.mask = False


def fills(array: HostArray) -> list[Any]:
    """For `new`, to make an array that is masked as this one is."""
    return [masks.fill_of(array)] if masks.is_masked(array) else []


def new(
    shape: tuple[int, ...], dtype: np.dtype[Any], fills: Sequence[Any], *, zeroed: bool
) -> HostArray:
    """An array that is masked if there are `fills`: the fill values of the masked sources."""
    array = (np.zeros if zeroed else np.empty)(shape, dtype)
    return masks.with_fill(np.ma.masked_array(array, False), fills) if fills else array


def move(
    call: str,
    options: Mapping[str, object],
    comm: Channel,
    plan: core.Handle,
    source: HostArray,
    target: HostArray,
    note: str = "",
) -> None:
    """Collective. Run one of the core's moves. The ranks must have the same `note`."""
    if source.dtype != target.dtype or np.ma.isMaskedArray(source) != np.ma.isMaskedArray(target):
        kinds = [label([array]) or array.dtype for array in (source, target)]
        raise errors.error("type", f"the array is of {kinds[0]}, but out is of {kinds[1]}")
    unfold_mask(target)
    options = {**options, "label": label([source]) + note}
    for pair in zip(buffers(source), buffers(target), strict=True):
        core.call(call, options, comm=comm, handle=plan, arrays=pair)
