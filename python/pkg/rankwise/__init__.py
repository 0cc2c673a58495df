"""Tables, reductions, NetCDF output and flop counts for MPI programs.

A collective call gives every rank a consistent result or raises on every rank. Importing the
package starts neither MPI nor the Go core; the first call that needs one does.
"""

import importlib
from typing import TYPE_CHECKING

from rankwise._runtime import uncaught as _uncaught
from rankwise._runtime.errors import (
    CollectiveTimeout,
    Error,
    MismatchError,
    NcError,
    ParseError,
    PeerError,
    RankExited,
    TableWarning,
)

if TYPE_CHECKING:
    from rankwise._comm import Comm
    from rankwise._context import Context, Device
    from rankwise._flops import FlopCounter, FlopReport
    from rankwise._grid import Decomposition, IndexMap, Slab
    from rankwise._netcdf import NcFile, Variable, history_line
    from rankwise._parquet import read_parquet, scan_parquet, write_parquet
    from rankwise._profile import Profile, ProfileReport
    from rankwise._rows import aggregate, shuffle, sort
    from rankwise._table import (
        Table,
        balance,
        read_csv,
        read_csv2,
        read_table,
        write_csv,
        write_csv2,
        write_table,
    )
    from rankwise._table.batches import scan_csv, scan_csv2, scan_table
    from rankwise._xarray import read_xarray, write_xarray

__version__ = "0.1.0"

__all__ = [
    "CollectiveTimeout",
    "Comm",
    "Context",
    "Decomposition",
    "Device",
    "Error",
    "FlopCounter",
    "FlopReport",
    "IndexMap",
    "MismatchError",
    "NcError",
    "NcFile",
    "ParseError",
    "PeerError",
    "Profile",
    "ProfileReport",
    "RankExited",
    "Slab",
    "Table",
    "TableWarning",
    "Variable",
    "aggregate",
    "balance",
    "history_line",
    "read_csv",
    "read_csv2",
    "read_parquet",
    "read_table",
    "read_xarray",
    "scan_csv",
    "scan_csv2",
    "scan_parquet",
    "scan_table",
    "shuffle",
    "sort",
    "write_csv",
    "write_csv2",
    "write_parquet",
    "write_table",
    "write_xarray",
]

# Imported on first use, so that the pytest plugin and `import rankwise` stay cheap.
_NAMES_IN = {
    "_comm": "Comm",
    "_context": "Context Device",
    "_flops": "FlopCounter FlopReport",
    "_grid": "Decomposition IndexMap Slab",
    "_netcdf": "NcFile Variable history_line",
    "_parquet": "read_parquet scan_parquet write_parquet",
    "_profile": "Profile ProfileReport",
    "_rows": "aggregate shuffle sort",
    "_table": "Table balance read_csv read_csv2 read_table write_csv write_csv2 write_table",
    "_table.batches": "scan_csv scan_csv2 scan_table",
    "_xarray": "read_xarray write_xarray",
}

if not TYPE_CHECKING:  # a type checker would otherwise accept any misspelt name

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_IN.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


_uncaught.install_if_rank()
