"""A grid that is cut into blocks."""

import copy
import math
import operator
from collections.abc import Iterable
from typing import Any, Self, SupportsIndex

import numpy as np
import numpy.typing as npt

from rankwise._comm import Comm
from rankwise._convert import host, masks
from rankwise._convert.arguments import flag, integer
from rankwise._grid import cartesian, fields
from rankwise._grid.halos import Exchanging, Partition
from rankwise._grid.slabs import Integers, Slab, sizes
from rankwise._runtime import core, errors
from rankwise._runtime.channel import CommLike
from rankwise._runtime.collective import collective
from rankwise._runtime.survey import survey


class Decomposition(Partition):
    """Collective. A grid of this `shape`, cut into one block for each rank.

    Each dimension is cut as `numpy.array_split` does, so blocks may be uneven or empty. `ranks` is
    the process grid, whose last dimension varies fastest; it, or its entries that are 0 or None,
    are chosen to make the largest block and its faces small. `halo` is the width of the border
    that local arrays have on both sides, and `periodic` says whether it wraps around the grid:
    each is one value, or one for each dimension. By default no dimension is periodic. On a
    Cartesian communicator, `ranks` and `periodic` are its dimensions and periods.

    A field is an array of `local_shape`, perhaps after leading axes of its own.
    """

    __module__ = "rankwise"

    @collective
    def __init__(
        self,
        shape: Integers,
        *,
        halo: Integers = 0,
        periodic: bool | Iterable[bool] | None = None,
        ranks: SupportsIndex | Iterable[SupportsIndex | None] | None = None,
        comm: CommLike = None,
    ) -> None:
        self._comm = comm if isinstance(comm, Comm) else Comm(comm)
        shape = sizes(shape, "shape")
        halo = sizes(halo, "halo") * (1 if np.iterable(halo) else len(shape))
        if np.iterable(ranks):
            ranks = [0 if n is None else n for n in ranks]
        given = None if ranks is None else sizes(ranks, "ranks")
        given, periods = cartesian.follow(
            self._comm, len(shape), given, _periods(periodic, len(shape))
        )
        cut = {"shape": shape, "halo": halo, "ranks": given, "extra": (0,) * len(shape)}
        cut["periodic"] = (False,) * len(shape) if periods is None else periods
        core.call("rw_decompose", cut, comm=self._comm)
        self._lines: dict[int, Comm] = {}
        self._adopt(cut)

    def _adopt(self, cut: dict[str, Any]) -> None:
        block = core.call("rw_grid_new", cut, comm=self._comm).value
        self._plan = core.Handle(block["handle"])
        self._cut = cut | {"ranks": tuple(block["ranks"])}
        self._coords: tuple[int, ...] = tuple(block["coords"])
        self._slab = Slab(block["start"], block["count"])
        self._faces: dict[int, Self] = {}
        self._interior = Slab(self.halo, self._slab.count).slices

    @property
    def shape(self) -> tuple[int, ...]:
        """Local. The shape of the whole grid."""
        return tuple(self._cut["shape"])

    @property
    def halo(self) -> tuple[int, ...]:
        """Local. The width of the halo on each dimension."""
        return tuple(self._cut["halo"])

    @property
    def periodic(self) -> tuple[bool, ...]:
        """Local. Whether each dimension wraps around."""
        return tuple(self._cut["periodic"])

    @property
    def ranks(self) -> tuple[int, ...]:
        """Local. The number of blocks along each dimension."""
        return tuple(self._cut["ranks"])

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
        return self._interior

    @property
    def local_shape(self) -> tuple[int, ...]:
        """Local. The shape of this rank's local array: its block and the halo."""
        return tuple(n + 2 * width for n, width in zip(self._slab.count, self.halo, strict=True))

    def zeros(self, dtype: npt.DTypeLike = float) -> npt.NDArray[Any]:
        """Local. A new local array."""
        return np.zeros(self.local_shape, dtype)

    def staggered(self, axis: SupportsIndex) -> Self:
        """Local. The cut of the grid with one more point on `axis`, which the last block holds.

        It is for the faces between cells, where the axis ends in walls. A periodic axis has as
        many faces as cells, so its faces belong on this grid itself.
        """
        index = self._axis(axis)
        if index not in self._faces:
            longer = {
                name: tuple(n + (i == index) for i, n in enumerate(self._cut[name]))
                for name in ("shape", "extra")
            }
            self._faces[index] = copy.copy(self)
            self._faces[index]._adopt(self._cut | longer)
        return self._faces[index]

    @collective
    def along(self, axis: SupportsIndex) -> Comm:
        """Collective. The ranks whose `coords` differ from this one's on `axis` only, in order."""
        index = self._axis(axis)
        name = f"along({index}) on ranks {self.ranks}{', again' * (index in self._lines)}"
        core.call("rw_comm_agree", {"name": name}, comm=self._comm)
        if index not in self._lines:
            first = self._comm.rank - self._coords[index] * math.prod(self.ranks[index + 1 :])
            self._lines[index] = self._comm.split(first)
        return self._lines[index]

    @collective
    def exchange(self, *fields: Any, corners: bool = True) -> None:
        """Collective. Fill the halos of the fields in place, with one message to each neighbour.

        Cells beyond an edge that is not periodic are left alone, and without `corners` so are
        those that lie in the halo of more than one dimension. A rank waits for its neighbours
        only, so one that is far from a fault may raise it from a later call.
        """
        self._exchange(fields, corners)

    @collective
    def exchanging(self, *fields: Any, corners: bool = True) -> Exchanging:
        """Collective. `exchange`, overlapped with a `with` block, which must not use the halos.

        The values sent are those at the start of the block.
        """
        return Exchanging(self, fields, corners)

    @collective
    def gather(self, u: Any, root: SupportsIndex = 0) -> Any:
        """Collective. The whole grid, from each rank's field `u`, on `root`; None on the others."""
        source, root = fields.to_host(u, "u"), integer("root", root)
        shape = self._own_axes(source) + self.shape if self._comm.rank == root else (0,)
        if fills := masks.fills(survey(self._comm, "gather", {}, masks.report(source))):
            source = np.ma.asarray(source)  # one rank's mask makes the whole masked
        whole = fields.new(shape, source.dtype, fills, zeroed=False)
        fields.move("rw_grid_gather", {"root": root}, self._comm, self._plan, source, whole)
        return host.like(whole, u) if self._comm.rank == root else None

    @collective
    def scatter(self, whole: Any, root: SupportsIndex = 0) -> Any:
        """Collective. Each rank's field, with a halo of zeros, from `root`'s `whole` grid.

        The other ranks may pass None.
        """
        root, kind = integer("root", root), None
        if self._comm.rank == root:
            source = fields.to_host(whole, "whole")
            kind = self._own_axes(source), source.dtype, fields.fills(source)
        own_axes, dtype, fills = self._comm.bcast(kind, root)
        if self._comm.rank != root:
            source = fields.new((0,), dtype, fills, zeroed=False)
        u = fields.new(own_axes + self.local_shape, dtype, fills, zeroed=any(self.halo))
        fields.move("rw_grid_scatter", {"root": root}, self._comm, self._plan, source, u)
        return host.like(u, whole)

    @collective
    def redistribute(self, u: Any, other: "Decomposition", *, out: Any = None) -> Any:
        """Collective. The field `u` as a field of `other`, another cut of the same grid.

        The result has a halo of zeros. With `out` it is that array, whose halo is left alone.
        """
        if not isinstance(other, Decomposition):
            raise errors.error("type", f"other must be a Decomposition, not {type(other).__name__}")
        source = fields.to_host(u, "u")
        if out is None:
            shape = self._own_axes(source) + other.local_shape
            result = fields.new(shape, source.dtype, fields.fills(source), zeroed=any(other.halo))
        else:
            target = host.Target(out, keep=any(other.halo))
            result = target.host
            if np.may_share_memory(source, result):
                source = source.copy()
        options = {"other": other._plan.number}
        fields.move("rw_grid_redistribute", options, self._comm, self._plan, source, result)
        return host.like(result, u) if out is None else target.finish()

    def _own_axes(self, field: npt.NDArray[Any]) -> tuple[int, ...]:
        return field.shape[: -len(self.shape)]

    def _axis(self, axis: SupportsIndex) -> int:
        index, ndim = operator.index(axis), len(self.shape)
        if not -ndim <= index < ndim:
            raise errors.error("value", f"axis is {index}, but the grid has {ndim} axes")
        return index % ndim

    def __repr__(self) -> str:
        periodic = f", periodic {self.periodic}" * any(self.periodic)
        return (
            f"<rankwise.Decomposition of {self.shape} on ranks {self.ranks}: "
            f"{self._slab}, halo {self.halo}{periodic}>"
        )


def _periods(periodic: Any, ndim: int) -> tuple[bool, ...] | None:
    if periodic is None:
        return None
    if isinstance(periodic, str) or not np.iterable(periodic):
        return (flag("periodic", periodic),) * ndim
    return tuple(flag("each of periodic", value) for value in periodic)
