"""An unstructured mesh whose cells are dealt out to the ranks."""

from typing import Any, NamedTuple, SupportsIndex

import numpy as np
import numpy.typing as npt

from rankwise._comm import Comm
from rankwise._convert import host
from rankwise._convert.arguments import integer
from rankwise._grid.halos import Exchanging, Partition
from rankwise._grid.order import Indices, Order
from rankwise._grid.slabs import Slab
from rankwise._runtime import core, errors
from rankwise._runtime.channel import CommLike
from rankwise._runtime.collective import collective


class IndexMap(Partition):
    """Collective. This rank's part of a mesh whose cells have the indices 0 to `size - 1`.

    `owned` lists the rank's own cells, in any order; no cell has two owners, but one may have
    none. `ghosts` lists the cells of which it needs copies. A field has the owned values and then
    the ghosts on its last axis.

    The map is also a `slab` for `put_var` and `get_var`: the owned cells on a variable's last
    dimension, and the whole of the others. Such a call is collective in every mode.
    """

    __module__ = "rankwise"

    @collective
    def __init__(
        self, owned: Any, size: SupportsIndex, *, ghosts: Any = (), comm: CommLike = None
    ) -> None:
        self._comm = comm if isinstance(comm, Comm) else Comm(comm)
        self._owned, self._ghosts = _indices(owned, "owned"), _indices(ghosts, "ghosts")
        self._size = integer("size", size)
        arrays = (self._owned, self._ghosts)
        made = core.call("rw_index_map_new", {"size": self._size}, comm=self._comm, arrays=arrays)
        self._order = Order(made, len(self._owned))
        self._plan = self._order.plan

    @property
    def owned(self) -> Indices:
        """Local. The global indices of this rank's own cells, in the order given; read-only."""
        return self._owned

    @property
    def ghosts(self) -> Indices:
        """Local. The global indices of its ghosts, in the order given; read-only."""
        return self._ghosts

    @property
    def size(self) -> int:
        """Local. The number of cells of the whole mesh."""
        return self._size

    @property
    def local_shape(self) -> tuple[int]:
        """Local. The shape of a field: the owned values and the ghosts."""
        return (len(self._owned) + len(self._ghosts),)

    @property
    def interior(self) -> tuple[slice]:
        """Local. The owned values, as an index into a field."""
        return (slice(0, len(self._owned)),)

    def zeros(self, dtype: npt.DTypeLike = float) -> npt.NDArray[Any]:
        """Local. A new field."""
        return np.zeros(self.local_shape, dtype)

    def at(self, i: SupportsIndex, n: SupportsIndex = 1) -> "Cells":
        """Local. The owned cells in the `n` records from `i`, for `put_var` and `get_var`."""
        return Cells(self, Slab(i, n))

    @collective
    def exchange(self, *fields: Any) -> None:
        """Collective. Fill the ghosts of the fields in place, with one message to each neighbour.

        A rank waits for its neighbours only, so one that is far from a fault may raise it from a
        later call.
        """
        self._exchange(fields, True)

    @collective
    def exchanging(self, *fields: Any) -> Exchanging:
        """Collective. `exchange`, overlapped with a `with` block, which must not use the ghosts."""
        return Exchanging(self, fields, True)

    def __repr__(self) -> str:
        counts = f"{len(self._owned)} owned, {len(self._ghosts)} ghosts"
        return f"<rankwise.IndexMap of {self._size} cells: {counts}>"


class Cells(NamedTuple):
    """The owned cells of a mesh on a variable's last dimension, and a block of its first ones."""

    mesh: IndexMap
    first: Slab

    def at(self, i: SupportsIndex, n: SupportsIndex = 1) -> "Cells":
        """Local. The same in the `n` records from `i`, which become the first dimension."""
        return Cells(self.mesh, self.first.at(i, n))


def _indices(given: Any, name: str) -> Indices:
    if isinstance(given, range):
        given = np.arange(given.start, given.stop, given.step)
    array = host.to_host(given)
    if np.ma.is_masked(array):
        raise errors.error("type", f"{name} has missing values; pass only the indices of cells")
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise errors.error(
            "type",
            f"{name} must be a one-dimensional sequence of integers, not {type(given).__name__} "
            f"of shape {array.shape} and type {array.dtype}",
        )
    if array.dtype.kind == "u" and array.max(initial=0) >= 1 << 63:
        raise errors.error("value", f"{name} has the index {array.max()}, which is too large")
    indices = np.array(array, np.int64)
    indices.flags.writeable = False
    return indices
