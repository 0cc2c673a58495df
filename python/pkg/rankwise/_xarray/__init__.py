"""xarray datasets that are cut over the ranks. xarray does the CF coding, and NcFile the rest."""

try:
    import xarray  # noqa: F401
except ImportError as error:
    raise ImportError(
        "read_xarray and write_xarray need xarray: pip install 'rankwise[xarray]'"
    ) from error

from rankwise._xarray.reader import read_xarray
from rankwise._xarray.writer import write_xarray

__all__ = ["read_xarray", "write_xarray"]
