"""Finds the MPI library through mpi4py, and hands its constants to the core."""

import functools
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from rankwise._runtime import core, errors, launchers, notebook, uncaught

if TYPE_CHECKING:
    from mpi4py import MPI


@functools.cache
def module() -> ModuleType | None:
    """`mpi4py.MPI`, or None for a lone process on a machine with no MPI library.

    A rank's child process is alone too: MPI_Init would end it, and perhaps the job.
    """
    if "mpi4py.MPI" not in sys.modules and launchers.is_outside_mpi():
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as cause:
        if evidence := launchers.evidence():
            raise errors.error(
                "runtime",
                f"this process is one of several ({evidence}), but mpi4py cannot load an MPI "
                f"library: {cause}; put the launcher's own MPI library on LD_LIBRARY_PATH",
            ) from cause
        return None
    return MPI


def world() -> "MPI.Intracomm | None":
    mpi = module()
    return mpi.COMM_WORLD if mpi else None


def handle_of(comm: object) -> int:
    """The handle of a user's communicator, with MPI bound."""
    mpi = module()
    if mpi is None or not isinstance(comm, mpi.Comm) or isinstance(comm, mpi.Intercomm):
        raise errors.error(
            "type",
            "comm must be an rw.Comm, an mpi4py intracommunicator or None, "
            f"not {type(comm).__name__}",
        )
    if comm == mpi.COMM_NULL:
        raise errors.error("value", "comm is MPI.COMM_NULL: it was freed, or leaves this rank out")
    bind(mpi)
    return int(comm.handle)


@functools.cache
def bind(mpi: ModuleType) -> None:
    """Local. Hand the running MPI library to the core."""
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise errors.error(
            "runtime",
            "MPI is not initialised, or has been finalized; "
            "make every rankwise call between MPI.Init() and MPI.Finalize()",
        )
    size = mpi.COMM_WORLD.Get_size()
    if size == 1 and (evidence := launchers.evidence()) and not launchers.is_outside_mpi():
        library = " ".join(mpi.Get_library_version().splitlines()[0].strip("\0").split())
        raise errors.error(
            "runtime",
            f"a launcher started several processes ({evidence}), but each is rank 0 of 1: the "
            f"launcher does not belong to the MPI library that mpi4py loaded ({library}); "
            "use that library's mpiexec, or point MPI4PY_LIBMPI at the launcher's library",
        )
    levels = ("single", "funneled", "serialized", "multiple")
    level_names = {getattr(mpi, f"THREAD_{level.upper()}"): level for level in levels}
    is_open_mpi = mpi.get_vendor()[0] == "Open MPI"
    abi = {
        "library": mpi.__file__,
        "handle_size": mpi._sizeof(mpi.Comm),
        "thread_level": level_names[mpi.Query_thread()],
        "comm_world": mpi.COMM_WORLD.handle,
        "comm_self": mpi.COMM_SELF.handle,
        "byte": mpi.BYTE.handle,
        "errors_return": mpi.ERRORS_RETURN.handle,
        "any_source": mpi.ANY_SOURCE,
        "tag_ub": mpi.TAG_UB,
        "name_service": os.environ.get("PMIX_NAMESPACE", "job") if launchers.is_mpiexec() else "",
        "prompt_callbacks": is_open_mpi,
        "finalize_waits": is_open_mpi or os.environ.get("MPI_LOCALNRANKS") == str(size),
    }
    core.call("rw_mpi_bind", abi)
    errors.world_rank = mpi.COMM_WORLD.Get_rank()
    if size > 1:
        uncaught.install()
        notebook.watch_cells()
