"""The MPI communicators behind `Comm.split` and `Comm.dup`. Importing this starts MPI."""

import collections
import contextlib

from mpi4py import MPI

# Collecting garbage never communicates, so these are freed by the next split.
_dropped: collections.deque[int] = collections.deque()


class Intracomm(MPI.Intracomm):
    """One that is freed after its last use, as MPICH has only about 2,000 to give."""

    # mpi4py gives the class of a communicator to those that the user makes from it.
    _free_later: collections.deque[int] | None = None

    def __del__(self) -> None:
        if self._free_later is not None and self:  # false once the user has freed it
            self._free_later.append(self.handle)


def split(parent: MPI.Intracomm, color: int | None, key: int) -> MPI.Intracomm | None:
    """Collective, and blocking: every rank must be known to have arrived."""
    with contextlib.suppress(IndexError):
        while True:
            MPI.Comm.fromhandle(_dropped.popleft()).Free()
    part = Intracomm(parent.Split(MPI.UNDEFINED if color is None else color, key))
    part._free_later = _dropped
    return part if part else None
