"""NetCDF files that ranks read and write together."""

from rankwise._netcdf.attributes import history_line
from rankwise._netcdf.file import NcFile
from rankwise._netcdf.library import library_facts
from rankwise._netcdf.slabs import Decomposition, Slab

__all__ = ["Decomposition", "NcFile", "Slab", "history_line", "library_facts"]
