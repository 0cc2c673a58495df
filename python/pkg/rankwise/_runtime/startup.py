"""Finds the MPI library through mpi4py, and hands its constants to the core."""

import functools
import multiprocessing
import os
from types import ModuleType
from typing import TYPE_CHECKING

from rankwise._runtime import core, errors, uncaught

if TYPE_CHECKING:
    from mpi4py import MPI

# Where launchers give the job's size; a rank of PMIx's proves a size of at least one more.
_SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
)
_RANK_VARIABLE = "PMIX_RANK"
# Tells child processes which process holds the place in the job that they inherit variables for.
_OWNER_VARIABLE = "_RANKWISE_RANK_PID"


def launcher_evidence() -> str | None:
    """The variable that shows this process to be one of several, with its value."""
    for name in _SIZE_VARIABLES:
        if (size := os.environ.get(name, "")).isdecimal():
            return f"{name}={size}" if int(size) > 1 else None
    rank = os.environ.get(_RANK_VARIABLE, "")
    return f"{_RANK_VARIABLE}={rank}" if rank.isdecimal() and int(rank) > 0 else None


@functools.cache
def module() -> ModuleType | None:
    """`mpi4py.MPI`, or None for a lone process on a machine with no MPI library.

    A rank's `multiprocessing` worker is alone too: MPI_Init would end it, and perhaps the job.
    """
    parent = multiprocessing.parent_process()
    if parent and os.environ.get(_OWNER_VARIABLE) == str(parent.pid):
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as cause:
        if evidence := launcher_evidence():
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
    _bind(mpi)
    return int(comm.handle)


@functools.cache
def _bind(mpi: ModuleType) -> None:
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise errors.error(
            "runtime",
            "MPI is not initialised, or has been finalized; "
            "make every rankwise call between MPI.Init() and MPI.Finalize()",
        )
    size = mpi.COMM_WORLD.Get_size()
    if size == 1 and (evidence := launcher_evidence()):
        library = " ".join(mpi.Get_library_version().splitlines()[0].strip("\0").split())
        raise errors.error(
            "runtime",
            f"a launcher started several processes ({evidence}), but each is rank 0 of 1: the "
            f"launcher does not belong to the MPI library that mpi4py loaded ({library}); "
            "use that library's mpiexec, or point MPI4PY_LIBMPI at the launcher's library",
        )
    levels = ("single", "funneled", "serialized", "multiple")
    level_names = {getattr(mpi, f"THREAD_{level.upper()}"): level for level in levels}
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
    }
    core.call("rw_mpi_bind", abi)
    errors.world_rank = mpi.COMM_WORLD.Get_rank()
    os.environ[_OWNER_VARIABLE] = str(os.getpid())
    if size > 1:
        uncaught.install()
