"""What reading and writing share."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from rankwise._comm import Comm
from rankwise._convert import arguments
from rankwise._grid import cartesian
from rankwise._netcdf import times
from rankwise._runtime import core, errors
from rankwise._runtime.channel import CommLike

Array: TypeAlias = npt.NDArray[Any]
Value = TypeVar("Value")

# The attributes that say what a stored number means, apart from its units.
PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
# The key of a dataset's encoding that holds the number of blocks on each dimension that is cut.
RANKS = "rankwise_ranks"


def begin(comm: CommLike, call: str, **alike: object) -> Comm:
    """Collective. Compare the ranks' arguments, and give the communicator for the later steps."""
    ranks = Comm(comm)
    name = f"{call}({', '.join(f'{name}={value!r}' for name, value in alike.items())})"
    core.call("rw_comm_agree", {"name": name}, comm=ranks)
    return Comm(ranks, timeout=math.inf)  # all have arrived


def dimensions(split: object) -> tuple[str, ...]:
    names = tuple(arguments.texts("split", split))
    if len(set(names)) < len(names):
        raise errors.error("value", f"split is {names}, but can name a dimension only once")
    return names


def default_block(comm: Comm, shape: Iterable[int]) -> dict[str, list[int]]:
    """Local. This rank's block of a `Decomposition` of that shape."""
    shape = tuple(shape)
    cut = {"shape": shape, "ranks": cartesian.dims_for(comm, len(shape))}
    block: dict[str, Any] = core.call("rw_grid_new", cut, comm=comm).value
    core.Handle(block.pop("handle")).release()
    return block


class _Entries(NamedTuple):
    """A dict that `allreduce` hands to its operator whole."""

    by_name: dict[Any, Any]


def merge(
    comm: Comm, mine: Mapping[Any, Value], join: Callable[[Value, Value], Value]
) -> dict[Any, Value]:
    """Collective. All ranks' entries, with those of one name joined in rank order."""

    def both(lower: _Entries, higher: _Entries) -> _Entries:
        entries = dict(lower.by_name)
        for name, value in higher.by_name.items():
            entries[name] = join(entries[name], value) if name in entries else value
        return _Entries(entries)

    return dict(comm.allreduce(_Entries(dict(mine)), both).by_name)


def digest(blocks: Iterable[Array]) -> int:
    """A fingerprint of the values."""
    state = hashlib.sha1(usedforsecurity=False)
    for block in blocks:
        exact = repr(block.tolist()).encode() if block.dtype.hasobject else block.tobytes()
        state.update(exact)
    return int.from_bytes(state.digest()[:7])


def calendar_of(attrs: Mapping[Any, Any]) -> str | None:
    """The calendar of a variable of dates, under one of its names; None for any other variable."""
    return times.calendar_of(attrs) if " since " in str(attrs.get("units", "")) else None


def plain(value: Any) -> str:
    """An attribute in a form that is equal where the values are, NaN too."""
    return repr(np.asarray(value).tolist())
