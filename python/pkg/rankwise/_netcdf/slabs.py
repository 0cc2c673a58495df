"""Each rank's block of a variable or a grid."""

import dataclasses
import math
import operator
from collections.abc import Iterable
from typing import Any, Self, SupportsIndex

import numpy as np
import numpy.typing as npt

from rankwise._runtime import core, errors
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective

Integers = SupportsIndex | Iterable[SupportsIndex]


def integers(values: Any, name: str) -> tuple[int, ...]:
    """A sequence of integers, or one, as a tuple."""
    try:
        result = tuple(map(operator.index, values if np.iterable(values) else [values]))
    except TypeError:
        raise errors.error("type", f"{name} must be integers, not {values!r}") from None
    if any(abs(value) >= 1 << 63 for value in result):
        raise errors.error("value", f"{name} is {result}, which is too large")
    return result


def sizes(values: Any, name: str) -> tuple[int, ...]:
    """`integers`, none of them negative."""
    result = integers(values, name)
    if min(result, default=0) < 0:
        raise errors.error("value", f"{name} is {result}, but cannot be negative")
    return result


def size_of(size: SupportsIndex | None) -> int:
    """The size of a dimension, as the core takes it: 0 is unlimited."""
    return 0 if size is None else sizes([size], "size")[0]


@dataclasses.dataclass(frozen=True, init=False)
class Slab:
    """Local. A block of a variable: `count` indices from `start` on each dimension."""

    __module__ = "rankwise"

    start: tuple[int, ...]
    count: tuple[int, ...]

    def __init__(self, start: Integers, count: Integers) -> None:
        # Negative values are left for the call that uses the slab, which tells all ranks.
        object.__setattr__(self, "start", integers(start, "start"))
        object.__setattr__(self, "count", integers(count, "count"))
        if len(self.start) != len(self.count):
            raise errors.error(
                "value", f"start {self.start} and count {self.count} differ in length"
            )

    @classmethod
    @collective
    def stacked(cls, n: SupportsIndex, comm: CommLike = None) -> Self:
        """Collective. This rank's `n` items of one dimension, after those of the lower ranks."""
        count = operator.index(n)
        return cls(core.call("rw_slab_stack", {"count": count}, comm=channel_of(comm)).value, count)

    def at(self, i: SupportsIndex, n: SupportsIndex = 1) -> Self:
        """Local. The same block in the `n` records from `i`, which become the first dimension."""
        return type(self)((i, *self.start), (n, *self.count))

    @property
    def size(self) -> int:
        """Local. The number of elements."""
        return math.prod(self.count)

    @property
    def slices(self) -> tuple[slice, ...]:
        """Local. The block as an index into the whole array."""
        return tuple(slice(i, i + n) for i, n in zip(self.start, self.count, strict=True))


class Decomposition:
    """Collective. A grid of this `shape`, cut into one block for each rank.

    Each dimension is cut as `numpy.array_split` does, so blocks may be uneven or empty. `ranks` is
    the process grid, whose last dimension varies fastest, as in `MPI.Intracomm.Create_cart`; it,
    or its entries that are 0 or None, are chosen to make the largest block and its faces small.
    `halo` is the width of the border that local arrays have on both sides: one number, or one for
    each dimension.
    """

    __module__ = "rankwise"

    @collective
    def __init__(
        self,
        shape: Integers,
        *,
        halo: Integers = 0,
        ranks: SupportsIndex | Iterable[SupportsIndex | None] | None = None,
        comm: CommLike = None,
    ) -> None:
        self._shape = sizes(shape, "shape")
        self._halo = sizes(halo, "halo") * (1 if np.iterable(halo) else len(self._shape))
        if len(self._halo) != len(self._shape):
            raise errors.error(
                "value",
                f"halo is {self._halo}, but shape {self._shape} needs a width for each axis",
            )
        if np.iterable(ranks):
            ranks = [0 if n is None else n for n in ranks]
        options = {"shape": self._shape, "ranks": None if ranks is None else sizes(ranks, "ranks")}
        block = core.call("rw_decompose", options, comm=channel_of(comm)).value
        self._ranks: tuple[int, ...] = tuple(block["ranks"])
        self._coords: tuple[int, ...] = tuple(block["coords"])
        self._slab = Slab(block["start"], block["count"])

    @property
    def shape(self) -> tuple[int, ...]:
        """Local. The shape of the whole grid."""
        return self._shape

    @property
    def halo(self) -> tuple[int, ...]:
        """Local. The width of the halo on each dimension."""
        return self._halo

    @property
    def ranks(self) -> tuple[int, ...]:
        """Local. The number of blocks along each dimension."""
        return self._ranks

    @property
    def coords(self) -> tuple[int, ...]:
        """Local. The place of this rank's block in the process grid."""
        return self._coords

    @property
    def slab(self) -> Slab:
        """Local. This rank's block, for `put_var` and `get_var`."""
        return self._slab

    @property
    def slices(self) -> tuple[slice, ...]:
        """Local. This rank's block, as an index into the whole grid."""
        return self._slab.slices

    @property
    def interior(self) -> tuple[slice, ...]:
        """Local. This rank's block, as an index into its local array, which has the halo too."""
        return Slab(self._halo, self._slab.count).slices

    @property
    def local_shape(self) -> tuple[int, ...]:
        """Local. The shape of this rank's local array: its block and the halo."""
        return tuple(n + 2 * width for n, width in zip(self._slab.count, self._halo, strict=True))

    def zeros(self, dtype: npt.DTypeLike = float) -> npt.NDArray[Any]:
        """Local. A new local array."""
        return np.zeros(self.local_shape, dtype)

    def __repr__(self) -> str:
        return (
            f"<rankwise.Decomposition of {self._shape} on ranks {self._ranks}: "
            f"{self._slab}, halo {self._halo}>"
        )
