"""The libnetcdf inside the netCDF4 package, which is imported only when a file is opened."""

import os
from typing import Any

from rankwise._comm import Comm
from rankwise._netcdf.link import encode
from rankwise._runtime import core, errors

_NO_PARALLEL_IO = -114  # libnetcdf's NC_ENOPAR


def _package() -> Any:
    try:
        import netCDF4
    except ImportError as error:
        message = f"NetCDF files need the netCDF4 package ({error}); run pip install netCDF4"
        raise errors.error("import", message) from error
    return netCDF4


def location() -> str:
    """The extension module through which the core finds libnetcdf and HDF5."""
    return encode(os.fsencode(_package()._netCDF4.__file__))


def _has_parallel_io() -> bool:
    return bool(_package().__has_parallel4_support__ or _package().__has_pnetcdf_support__)


def library_facts() -> dict[str, Any]:
    """The library's versions and path, and whether it has parallel, zstd and direct_chunks."""
    return {
        "netcdf": _package().__netcdf4libversion__,
        "hdf5": _package().__hdf5libversion__,
        "path": _package()._netCDF4.__file__,
        "parallel": _has_parallel_io(),
        **core.call("rw_netcdf_probe", {"library": location()}).value,
    }


def mpi_handles(comm: Comm) -> dict[str, int]:
    """The communicator and the hints for libnetcdf's own parallel I/O."""
    if comm.mpi is None or not _has_parallel_io():
        raise errors.error(
            "netcdf",
            "parallel=True needs MPI and an MPI build of netCDF4, and this build has no parallel "
            'I/O; leave it out, or install one, such as conda-forge\'s "netcdf4=*=mpi_*"',
            code=_NO_PARALLEL_IO,
            also="value",
        )
    from mpi4py import MPI

    return {"comm": comm.mpi.py2f(), "info": MPI.INFO_NULL.py2f()}


def second_communicator(comm: Comm) -> Comm | None:
    """Collective. One on which a thread may write while the program makes its own MPI calls.

    None if there can be none, and `put_var` must then do all its work before it returns.
    """
    if comm._member:
        return None
    if comm.mpi is not None:
        from mpi4py import MPI

        if MPI.Query_thread() < MPI.THREAD_MULTIPLE:
            return None
    return comm.dup()
