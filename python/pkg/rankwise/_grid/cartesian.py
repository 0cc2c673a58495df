"""The process grid and the periods that a Cartesian communicator lays down."""

from rankwise._runtime import errors
from rankwise._runtime.channel import Channel

Ranks = tuple[int, ...] | None
Periodic = tuple[bool, ...] | None


def follow(comm: Channel, ndim: int, ranks: Ranks, periodic: Periodic) -> tuple[Ranks, Periodic]:
    """`ranks` and `periodic` for a grid of `ndim` axes; None where they are left open."""
    mpi = comm.mpi
    if mpi is None or mpi.size != comm.size:  # a communicator of threads has no topology
        return ranks, periodic
    from mpi4py import MPI

    if mpi.Get_topology() != MPI.CART:
        return ranks, periodic
    counts, flags, _ = MPI.Cartcomm(mpi).Get_topo()
    dims, periods = tuple(counts), tuple(map(bool, flags))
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
