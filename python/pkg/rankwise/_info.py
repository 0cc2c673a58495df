"""What rankwise finds on this machine, with the remedy for each thing that it does not."""

import platform
import shlex
import sys
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import rankwise
from rankwise import _context, _launch, _netcdf, _table
from rankwise._runtime import startup

_LABEL_WIDTH = 11
_GET_MPI = "install your system's Open MPI or MPICH, or `pip install mpich` in this environment"
_NETCDF_FEATURES = {
    "direct_chunks": ("compression on all ranks", "upgrade netCDF4"),
    "zstd": ("zstd", "upgrade netCDF4, or point HDF5_PLUGIN_PATH at its filter"),
    "parallel": ("MPI-IO", "only parallel=True needs it: conda-forge's netcdf4=*=mpi_* has it"),
}


def show() -> int:
    """Print the report on rank 0. The result is 1 if something essential is broken, else 0."""
    try:
        comm = rankwise.Comm()
    except (rankwise.Error, ImportError) as error:  # the ranks cannot meet, so each says why
        print(_entry("rankwise", _package()), _entry("cannot run", str(error)), sep="\n")
        return 1

    essential: dict[str, Callable[[], str]] = {
        "rankwise": _package,
        "MPI": _mpi_library,
        "launcher": _launcher,
        "ranks": partial(_ranks, comm),
        "threads": partial(_threads, comm),
        "scanner": _scanner,
        "NetCDF": _netcdf_library,
    }
    optional: dict[str, Callable[[], str]] = {
        "perf": partial(_counter, "perf"),
        "PAPI": partial(_counter, "papi"),
        "GPUs": lambda: ", ".join(_context.gpu_names()),
    }
    status = 0
    for label, probe in (essential | optional).items():
        try:
            finding = probe()
        except (rankwise.Error, ImportError) as error:
            finding = f"unavailable: {error}"
            status |= label in essential
        comm.print(_entry(label, finding))
    return status


def _entry(label: str, finding: str) -> str:
    first, later = label.ljust(_LABEL_WIDTH), " " * _LABEL_WIDTH
    wrapper = textwrap.TextWrapper(
        100, first, later, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(finding)


def _package() -> str:
    python = f"Python {platform.python_version()} on {platform.machine()}"
    return f"{rankwise.__version__} in {Path(rankwise.__file__).parent}; {python}"


def _mpi_library() -> str:
    mpi = startup.module()
    if mpi is None:
        return f"none, so every program is one rank; {_GET_MPI}"
    name, version = mpi.get_vendor()
    return (
        f"{name} {'.'.join(map(str, version))}, through mpi4py {sys.modules['mpi4py'].__version__}"
    )


def _launcher() -> str:
    if launcher := _launch.find_launcher():
        return shlex.join(launcher)
    return f"no mpiexec on PATH; load your site's MPI module, {_GET_MPI}"


def _ranks(comm: rankwise.Comm) -> str:
    if comm.size == 1:
        return "1; check a launcher with `mpiexec -n 2 python -m rankwise info`"
    machines = comm.allreduce(int(comm.local_rank == 0))
    return f"{comm.size} on {machines} machine{'s' * (machines > 1)}; the findings are rank 0's"


def _threads(comm: rankwise.Comm) -> str:
    threads = rankwise.Context(comm=comm).threads
    return (
        f"{threads} for this rank; the limits are the launcher's binding (--bind-to), the other "
        "ranks on the same cores, OMP_NUM_THREADS and the container's CPU quota"
    )


def _scanner() -> str:
    kernel = _table.kernel_name()
    if kernel == "portable":
        return "portable; a vector scanner needs AVX2 or NEON, and RANKWISE_KERNEL unset"
    return kernel


def _netcdf_library() -> str:
    facts = _netcdf.library_facts()
    findings = [f"libnetcdf {facts['netcdf']} on HDF5 {facts['hdf5']}"]
    for key, (feature, remedy) in _NETCDF_FEATURES.items():
        findings.append(feature if facts[key] else f"no {feature} ({remedy})")
    return "; ".join(findings)


def _counter(backend: Literal["perf", "papi"]) -> str:
    counter = rankwise.FlopCounter(backend=backend)
    return "counts flops" if counter.source == backend else f"unavailable: {counter.reason}"
