"""What a launcher's variables say of this process. Nothing here starts MPI or communicates."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class _Variables(NamedTuple):
    """The names under which one kind of launcher gives a process its place."""

    rank: str
    size: str = ""
    local_rank: str = ""
    local_size: str = ""


# A process also inherits the variables of the batch system around its launcher, so those are last.
_LAUNCHERS = (
    _Variables(
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ),
    _Variables(
        "MV2_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_SIZE",
        "MV2_COMM_WORLD_LOCAL_RANK",
        "MV2_COMM_WORLD_LOCAL_SIZE",
    ),
    _Variables("PMI_RANK", "PMI_SIZE"),
    _Variables("PMI_ID", "", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),  # MPICH's and Intel's mpiexec
    _Variables("PALS_RANKID", "", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"),
    _Variables("FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID"),
    _Variables("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
    _Variables("PMIX_RANK"),
)
_NAMES = tuple(name for launcher in _LAUNCHERS for name in launcher if name)
_OF_MPIEXEC = ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS")
_LAUNCHER_PROGRAMS = ("mpiexec", "mpirun", "hydra_", "orte", "prte", "srun", "slurmstepd")


class Place(NamedTuple):
    """A process's number among the ranks of its job, and among those on its node."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1


def _number(name: str) -> int | None:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else None


def _present() -> list[_Variables]:
    """The launchers that have set variables, innermost first."""
    if _in_interactive_step():
        return []
    found = [names for names in _LAUNCHERS if any(_number(name) is not None for name in names)]
    # A batch script has a rank too, but only srun's tasks have a size.
    in_step = _number("SLURM_STEP_NUM_TASKS") is not None
    return [names for names in found if in_step or names.rank != "SLURM_PROCID"]


def is_mpiexec() -> bool:
    """Whether the launcher is Open MPI's, MPICH's or Intel's own, rather than a batch system's."""
    return any(name in os.environ for name in _OF_MPIEXEC)


def evidence() -> str | None:
    """The variable that shows this process to be one of several, with its value."""
    for names in _present():
        for name, alone in zip(names, Place(), strict=True):
            if (_number(name) or 0) > alone:
                shown = names.size if (_number(names.size) or 0) > 1 else name
                return f"{shown}={os.environ[shown]}"
        if _number(names.size) or names.local_size == "MPI_LOCALNRANKS":
            break  # a job of one, perhaps inside a larger allocation
    return None


def is_rank() -> bool:
    """Whether a launcher started this process as a rank of an MPI job, even a job of one."""
    by_batch_system = all(names.rank in ("SLURM_PROCID", "FLUX_TASK_RANK") for names in _present())
    return (not by_batch_system or evidence() is not None) and not is_outside_mpi()


def is_outside_mpi() -> bool:
    """Whether this process has only inherited a rank's variables, so that MPI_Init would fail."""
    return _in_interactive_step() or _is_child_of_rank()


def place() -> Place:
    """This process's place in its job, as far as is known. A rank's child has its parent's."""
    given = [
        next((n for name in column if (n := _number(name)) is not None), None)
        for column in zip(*_present(), strict=True)
    ]
    rank, size, local_rank, local_size = given or [None] * 4
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized():
        rank, size = mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size()
    if size == 1 or not given:
        return Place(rank or 0, size or 1)
    local_size = max(local_size or _slurm_local_size(), (local_rank or 0) + 1)
    return Place(rank or 0, max(size or local_size, (rank or 0) + 1), local_rank or 0, local_size)


def _slurm_local_size() -> int:
    """This node's entry in a list such as "16(x3),12"."""
    node = _number("SLURM_NODEID") or 0
    listing = os.environ.get("SLURM_STEP_TASKS_PER_NODE", "")
    for tasks, nodes in re.findall(r"(\d+)(?:\(x(\d+)\))?", listing):
        if (node := node - int(nodes or 1)) < 0:
            return int(tasks)
    return 1


class _Process(NamedTuple):
    pid: int
    program: str
    has_terminal: bool


def proc_file(pid: int | str, name: str) -> str:
    """A file about a process. Importing pathlib would be a fifth of the package's start-up."""
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read())


def _lineage() -> Iterator[_Process]:
    """This process, its parent and so on."""
    pid = os.getpid()
    with contextlib.suppress(OSError):
        while pid:
            name, _, rest = proc_file(pid, "stat").rpartition(")")
            _, parent, _, _, terminal, *_ = rest.split()
            yield _Process(pid, name.partition("(")[2], terminal != "0")
            pid = int(parent)


def _in_interactive_step() -> bool:
    """Whether this was typed into the shell of `srun --pty`, whose other tasks do not run it."""
    if "SLURM_PTY_PORT" not in os.environ or _number("SLURM_PROCID") or is_mpiexec():
        return False
    lineage = list(_lineage())
    for depth, process in enumerate(lineage):
        if process.program == "slurmstepd":  # a further srun in that shell inherits the variable
            return depth > 1 and lineage[depth - 1].has_terminal
    return True


def _is_child_of_rank() -> bool:
    """Whether an ancestor with the same variables has taken this place in the job.

    One that has not started MPI is only a wrapper, such as a shell script or a profiler.
    """
    mine = _launcher_variables(os.environ)
    lone = mine == {"PMIX_RANK": "0"}  # Open MPI sets this late, in a process without a launcher
    with contextlib.suppress(OSError):
        for ancestor in list(_lineage())[1:] if mine else ():
            entries = proc_file(ancestor.pid, "environ").split("\0")
            theirs = dict(entry.partition("=")[::2] for entry in entries)
            same = lone or _launcher_variables(theirs) == mine
            if not same or ancestor.program.startswith(_LAUNCHER_PROGRAMS):
                break
            if "/mpi4py/MPI." in proc_file(ancestor.pid, "maps"):
                return True
    return False


def _launcher_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in _NAMES if name in environment}
