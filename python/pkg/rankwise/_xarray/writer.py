"""One file from the ranks' blocks of a dataset."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import xarray as xr

from rankwise._comm import Comm
from rankwise._context import Context
from rankwise._convert import arguments
from rankwise._convert.arguments import PathLike
from rankwise._grid.slabs import sizes
from rankwise._netcdf import NcFile, Slab
from rankwise._runtime import errors
from rankwise._runtime.channel import CommLike
from rankwise._xarray import blocks, coding, common


class _Definition(NamedTuple):
    """A variable as one rank has it."""

    rank: int
    sizes: tuple[tuple[str, int | None], ...]  # None for a dimension that is cut
    dtype: Any
    attrs: dict[Any, Any]
    is_empty: bool

    def traits(self) -> dict[str, object]:
        """What the ranks' blocks must have in common. An empty one has no say in the coding."""
        shape: dict[str, object] = {"the dimensions": dict(self.sizes), "in the order": self.dims}
        if self.is_empty:
            return shape
        coded_by = (*common.PACKING, "units", "calendar")
        attrs = {name: common.plain(self.attrs.get(name)) for name in coded_by}
        return shape | {"the type": self.dtype} | attrs

    @property
    def dims(self) -> list[str]:
        return [dim for dim, _ in self.sizes]


class _Outline(NamedTuple):
    """A dataset as the lowest rank with one has it."""

    attrs: dict[Any, Any]
    unlimited: list[str]
    ranks: tuple[int, ...] | None  # of `read_xarray`


def write(
    dataset: xr.Dataset | None,
    path: PathLike,
    split: object,
    compression: Literal["zlib", "zstd"] | None,
    level: int,
    ranks: Iterable[int] | None,
    comm: CommLike,
    context: Context | None,
) -> None:
    """Collective. `write_xarray`."""
    dims, path = common.dimensions(split), arguments.path("path", path)
    grid = None if ranks is None else sizes(ranks, "ranks")
    _check(dataset, dims)
    group = common.begin(comm, "write_xarray", split=dims, ranks=grid)
    variables, attrs = coding.encode(group, xr.Dataset() if dataset is None else dataset)
    outline = _outline(group, dataset, attrs, dims)
    definitions = _define(group, variables, dims, takes_part=dataset is not None)

    lengths = {dim: 0 if dataset is None else dataset.sizes[dim] for dim in dims}
    labels = [common.digest([variables[dim].values]) if dim in variables else 0 for dim in dims]
    values = (variables[name].values for name in sorted(variables))
    place = blocks.place(group, lengths, labels, lambda: common.digest(values), grid, outline.ranks)
    writes = _first_copies(group, variables, place)

    with NcFile(path, "w", atomic=True, comm=group, context=context) as f:
        f.put_atts(outline.attrs)
        lengths = {dim: n or 0 for d in definitions.values() for dim, n in d.sizes} | place.sizes
        for dim, length in lengths.items():
            f.def_dim(dim, None if dim in outline.unlimited else length)
        for name, d in definitions.items():
            method = compression if d.dims and d.dtype is not str else None
            f.def_var(name, d.dtype, d.dims, d.attrs, compression=method, level=level)
        # The first write settles the chunks, which should follow the largest variables' blocks.
        for name, d in sorted(definitions.items(), key=lambda entry: -len(entry[1].dims)):
            if name in writes:
                start = [place.starts.get(dim, 0) for dim in d.dims]
                f.put_var(name, Slab(start, variables[name].shape), variables[name].values)
            else:
                f.put_var(name, None, None)


def _check(dataset: object, dims: tuple[str, ...]) -> None:
    if not dims:
        raise errors.error("value", "split must name the dimension along which the ranks differ")
    if dataset is None and len(dims) == 1:
        return
    if not isinstance(dataset, xr.Dataset):
        advice = "; use its to_dataset()" * isinstance(dataset, xr.DataArray)
        kind = type(dataset).__name__
        raise errors.error("type", f"dataset must be an xarray.Dataset, not {kind}{advice}")
    for dim in dims:
        if dim not in dataset.dims:
            message = f"split names {dim!r}, but the dataset's dimensions are {list(dataset.dims)}"
            raise errors.error("value", message)


def _outline(
    comm: Comm, dataset: xr.Dataset | None, attrs: dict[Any, Any], dims: tuple[str, ...]
) -> _Outline:
    mine = {}
    if dataset is not None:
        unlimited = dataset.encoding.get("unlimited_dims") or ()
        cut = dataset.encoding.get(common.RANKS, {})
        hint = tuple(cut.values()) if tuple(cut) == dims else None
        mine[0] = _Outline(attrs, arguments.texts("unlimited_dims", unlimited), hint)
    if not (found := common.merge(comm, mine, lambda lower, _: lower)):
        raise errors.error("value", "dataset is None on every rank")
    return found[0]


def _define(
    comm: Comm, variables: dict[str, xr.Variable], dims: tuple[str, ...], *, takes_part: bool
) -> dict[str, _Definition]:
    """Collective. The variables of the file, as the lowest rank with values of each has it."""
    mine = {}
    for name, v in variables.items():
        if "/" in arguments.text("the name of a variable", name):
            raise errors.error("value", f"the name of the variable {name!r} cannot have a slash")
        names = arguments.texts("the dimensions", v.dims)
        lengths = tuple((dim, None if dim in dims else v.sizes[dim]) for dim in names)
        dtype = str if v.dtype.kind in "OUT" else v.dtype.newbyteorder("=")
        mine[name] = _Definition(comm.rank, lengths, dtype, v.attrs, not v.size)
    definitions = common.merge(comm, mine, lambda a, b: b if a.is_empty and not b.is_empty else a)
    for name, theirs in definitions.items() if takes_part else ():
        if name not in mine:
            message = f"the dataset has no variable {name!r}, which rank {theirs.rank}'s has"
            raise errors.error("mismatch", message)
        expected = theirs.traits()
        for trait, value in mine[name].traits().items():
            if expected.get(trait, value) != value:
                raise errors.error(
                    "mismatch",
                    f"the variable {name!r} has {trait} {value}, but {expected[trait]} on rank "
                    f"{theirs.rank}; the blocks may differ only in their lengths along {dims}",
                )
    return definitions


def _first_copies(comm: Comm, variables: dict[str, xr.Variable], place: blocks.Place) -> set[str]:
    """Collective. The variables whose values no lower rank has too. Copies must be equal."""
    coords = place.coords
    mine = {
        (name, tuple(i for dim, i in coords.items() if dim in v.dims)): (
            comm.rank,
            common.digest([v.values]),
        )
        for name, v in variables.items()
        if not set(coords) <= set(v.dims) and v.size
    }
    firsts = common.merge(comm, mine, min)
    copies = set(variables if place.is_copy else ())
    for key, (rank, digest) in mine.items():
        name, first = key[0], firsts[key]
        if digest != first[1]:
            missing = next(dim for dim in coords if dim not in variables[name].dims)
            raise errors.error(
                "mismatch",
                f"the variable {name!r} has no dimension {missing!r}, yet its values differ from "
                f"rank {first[0]}'s; reduce it over the ranks, or drop it",
            )
        if rank != first[0]:
            copies.add(name)
    return {name for name, v in variables.items() if v.size and name not in copies}
