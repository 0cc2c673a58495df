"""Run Python as an MPI job for a test, a benchmark or a demonstration.

Jobs start as root and with more ranks than cores, on Open MPI and MPICH, also from a process that
uses MPI itself. From a shell: `python -m rankwise._launch RANKS PROGRAM [ARGUMENT...]`.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

Word = str | os.PathLike[str]
Changes = Mapping[str, str | None]

NO_LAUNCHER = (
    "Running several ranks needs mpiexec: install Open MPI or MPICH, "
    "or name the launcher in RANKWISE_MPIEXEC."
)

# What a launcher tells its ranks. A new job that inherited these would join the old one.
_JOB_VARIABLES = (
    "HYDI_",
    "MPI_LOCAL",
    "OMPI_APP_CTX_",
    "OMPI_COMM_WORLD_",
    "OMPI_MCA_ess",
    "OMPI_MCA_orte_",
    "OMPI_MCA_pmix",
    "OMPI_UNIVERSE_SIZE",
    "PMI_",
    "PMIX_",
    "PRTE_LAUNCHED",
)
_PERMISSIONS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",  # Open MPI 4
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",  # Open MPI 5
}
# Ranks that spin while they share a core make each collective a hundred times slower.
_YIELDING = {"OMPI_MCA_mpi_yield_when_idle": "1", "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}
_SECONDS_TO_CLEAN_UP = 3


@dataclass(frozen=True)
class Result:
    """How a job ended."""

    status: int
    stdout: str
    stderr: str


def find_launcher() -> list[str] | None:
    """The command that starts a job: RANKWISE_MPIEXEC, else `mpiexec`, or None without one."""
    if command := os.environ.get("RANKWISE_MPIEXEC"):
        return shlex.split(command)
    # mpi4py prefers the library of this environment, which need not be activated.
    found = shutil.which("mpiexec", path=Path(sys.prefix, "bin")) or shutil.which("mpiexec")
    return [found] if found else None


def job_environment(ranks: int | None, changes: Changes | None = None) -> dict[str, str]:
    """The environment of a new job. In `changes`, None removes a variable."""
    defaults = dict(_PERMISSIONS)
    if ranks and ranks > len(os.sched_getaffinity(0)):
        defaults |= _YIELDING
    if library := _launchers_library():
        defaults["MPI4PY_LIBMPI"] = str(library)
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_JOB_VARIABLES)}
    merged = {**defaults, **inherited, **(changes or {})}
    return {name: value for name, value in merged.items() if value is not None}


def _launchers_library() -> Path | None:
    """The library installed with the launcher, which the loader's search path may not lead to."""
    launcher = find_launcher()
    program = shutil.which(launcher[0]) if launcher else None
    if program is None:
        return None
    prefix = Path(program).resolve().parents[1]
    return min(prefix.glob("lib/libmpi.so.[0-9][0-9]"), default=None)


class Job:
    """A running command, on `ranks` ranks or, with None, as a plain process.

    Leaving the `with` block ends whatever is left of it.
    """

    def __init__(
        self,
        command: Sequence[Word],
        ranks: int | None,
        *,
        env: Changes | None = None,
        cwd: Word | None = None,
        stdout: IO[bytes] | int | None = None,
        stderr: IO[bytes] | int | None = None,
    ) -> None:
        if ranks is not None:
            launcher = find_launcher()
            if launcher is None:
                raise FileNotFoundError(NO_LAUNCHER)
            command = [*launcher, "-n", str(ranks), *command]
        self.process = subprocess.Popen(
            command,
            env=job_environment(ranks, env),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def kill(self) -> None:
        """End the job's processes, and no others."""
        if self.process.poll() is not None:
            return
        # Launchers give ranks their own process groups, so the family tree is the only link.
        family = _descendants(self.process.pid)
        self.process.terminate()  # gives the launcher a chance to remove its shared memory
        try:
            self.process.wait(_SECONDS_TO_CLEAN_UP)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        for pid in family:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def _descendants(ancestor: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # the process has ended since the listing
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    family = [ancestor]
    for pid in family:
        family += children.get(pid, [])
    return family[1:]


def run(
    arguments: Sequence[Word],
    ranks: int | None,
    *,
    timeout: float | None = None,
    env: Changes | None = None,
    cwd: Word | None = None,
) -> Result:
    """Run `python ARGUMENTS` to its end; raise TimeoutError, with its output, if it overruns."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        command = [sys.executable, "-u", *arguments]
        with Job(command, ranks, env=env, cwd=cwd, stdout=stdout, stderr=stderr) as job:
            try:
                status = job.process.wait(timeout)
            except subprocess.TimeoutExpired:
                status = None
        out, err = _text(stdout), _text(stderr)
    if status is None:
        raise TimeoutError(f"The job ran past {timeout} s.\n--- stdout\n{out}\n--- stderr\n{err}")
    return Result(status, out, err)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def run_visibly(arguments: Sequence[Word], ranks: int | None, *, env: Changes | None = None) -> int:
    """Run `python ARGUMENTS` with this process's output, and return its exit status."""
    with Job([sys.executable, *arguments], ranks, env=env) as job:
        return job.process.wait()


if __name__ == "__main__":
    # Unwind on SIGTERM, so that the job does not outlive this process.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.exit(run_visibly(sys.argv[2:], int(sys.argv[1])))
