"""Each rank's block of a variable."""

import dataclasses
import math
import operator
from collections.abc import Iterable
from typing import Any, Self, SupportsIndex

import numpy as np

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
    if result and max(map(abs, result)) >= 1 << 63:
        raise errors.error("value", f"{name} is {result}, which is too large")
    return result


def sizes(values: Any, name: str) -> tuple[int, ...]:
    """`integers`, none of them negative."""
    result = integers(values, name)
    if min(result, default=0) < 0:
        raise errors.error("value", f"{name} is {result}, but cannot be negative")
    return result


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
        slab = object.__new__(type(self))  # a time loop need not check the block again each step
        i, n = integers((i, n), "the record and the number of records")
        vars(slab).update(start=(i, *self.start), count=(n, *self.count))
        return slab

    @property
    def size(self) -> int:
        """Local. The number of elements."""
        return math.prod(self.count)

    @property
    def slices(self) -> tuple[slice, ...]:
        """Local. The block as an index into the whole array."""
        return tuple(slice(i, i + n) for i, n in zip(self.start, self.count, strict=True))
