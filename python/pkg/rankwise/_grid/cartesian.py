"""The process grid and the periods that a Cartesian communicator lays down."""

from rankwise._runtime import errors
from rankwise._runtime.channel import Channel

Ranks = tuple[int, ...] | None
Periodic = tuple[bool, ...] | None


def _topology(comm: Channel) -> tuple[tuple[int, ...], tuple[bool, ...]] | None:
    mpi = comm.mpi
    if mpi is None or mpi.size != comm.size:  # a communicator of threads has none
        return None
    from mpi4py import MPI

    if mpi.Get_topology() != MPI.CART:
        return None
    dims, periods, _ = MPI.Cartcomm(mpi).Get_topo()
    return tuple(dims), tuple(map(bool, periods))


def dims_for(comm: Channel, ndim: int) -> Ranks:
    """The communicator's process grid, if it has one of `ndim` axes."""
    topology = _topology(comm)
    return topology[0] if topology and len(topology[0]) == ndim else None


def follow(comm: Channel, ndim: int, ranks: Ranks, periodic: Periodic) -> tuple[Ranks, Periodic]:
    """`ranks` and `periodic` for a grid of `ndim` axes; None where they are left open."""
    if not (topology := _topology(comm)):
        return ranks, periodic
    dims, periods = topology
    theirs = f"the Cartesian communicator has dims {dims} and periods {periods}"
    if len(dims) != ndim:
        cuts = ranks and [n for n in ranks if n != 1]
        if cuts != [n for n in dims if n != 1] or (periodic is None and any(periods)):
            raise errors.error(
                "value",
                f"the grid has {ndim} axes, but {theirs}; say which axes those are by ranks= "
                "(the dims in order, and 1 for an axis that is not cut) and periodic=",
            )
        return ranks, periodic
    if ranks is not None and (
        len(ranks) != ndim or any(n not in (0, dim) for n, dim in zip(ranks, dims, strict=True))
    ):
        raise errors.error("value", f"ranks is {ranks}, but {theirs}; leave ranks out")
    if periodic not in (None, periods):
        raise errors.error("value", f"periodic is {periodic}, but {theirs}; leave periodic out")
    return dims, periods
