"""NetCDF files that ranks read and write together."""

from rankwise._grid.slabs import Slab
from rankwise._netcdf.attributes import history_line
from rankwise._netcdf.file import NcFile
from rankwise._netcdf.library import library_facts
from rankwise._netcdf.variable import Variable

__all__ = ["NcFile", "Slab", "Variable", "history_line", "library_facts"]
