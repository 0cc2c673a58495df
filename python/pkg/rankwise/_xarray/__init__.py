"""xarray datasets that are cut over the ranks. xarray does the CF coding, and NcFile the rest.

xarray is optional, so the modules that need it are imported inside the calls.
"""

import importlib.util
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from rankwise._context import Context
from rankwise._convert.arguments import PathLike
from rankwise._runtime.channel import CommLike
from rankwise._runtime.collective import collective

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["read_xarray", "write_xarray"]


@collective
def read_xarray(
    file: PathLike | Iterable[PathLike],
    *,
    split: str | Iterable[str] | None = None,
    variables: str | Iterable[str] | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> "xr.Dataset":
    """Collective. This rank's block of a NetCDF dataset, decoded and in memory.

    `split` names the dimension, or several, to cut as `Decomposition` does; by default the record
    dimension, else the longest. `variables` are those to read, with their coordinates.

    `file` is a path, a glob or a list. Several files are joined along the record dimension: a list
    in its order, and the files of a glob by that dimension's coordinate, in which they must not
    overlap. A record that ends one file and begins the next counts once. Each file may have its own
    time origin and packing. The attributes are the first file's.
    """
    _require_xarray()
    from rankwise._xarray import reader

    return reader.read(file, split, variables, comm, context)


@collective
def write_xarray(
    dataset: "xr.Dataset | None",
    path: PathLike,
    *,
    split: str | Iterable[str],
    compression: Literal["zlib", "zstd"] | None = None,
    level: int = 4,
    ranks: Iterable[int] | None = None,
    comm: CommLike = None,
    context: Context | None = None,
) -> None:
    """Collective. Join the ranks' blocks in one NetCDF-4 file, which appears whole or not at all.

    `split` names the dimension, or several, along which the dataset is cut. Along one, the blocks
    follow each other in rank order, and a rank may pass None. Along several, they lie on a process
    grid as a `Decomposition`'s do; `ranks` is that grid, and is needed only where the blocks'
    lengths and coordinates leave it open. Blocks with equal coordinates and values count once.

    Values are encoded as by `Dataset.to_netcdf`. A variable without a dimension of `split` must be
    the same on the ranks that share it. The attributes are rank 0's.
    """
    _require_xarray()
    from rankwise._xarray import writer

    writer.write(dataset, path, split, compression, level, ranks, comm, context)


def _require_xarray() -> None:
    if importlib.util.find_spec("xarray") is None:
        raise ImportError("read_xarray and write_xarray need xarray: pip install xarray cftime")
