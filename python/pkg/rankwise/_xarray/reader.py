"""Each rank's block of a dataset, from one file or several."""

import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from rankwise._comm import Comm
from rankwise._context import Context, worker_count
from rankwise._convert import arguments
from rankwise._runtime import core, errors
from rankwise._runtime.channel import CommLike
from rankwise._xarray import common, sources
from rankwise._xarray.common import Array
from rankwise._xarray.sources import Header


class _Source(NamedTuple):
    path: str
    records: int
    first_date: Any
    repacked: frozenset[str]  # the variables that it stores in another way than the first file


def read(
    file: object, split: object, variables: object, comm: CommLike, context: Context | None
) -> xr.Dataset:
    """Collective. `read_xarray`."""
    patterns = arguments.paths("file", file)
    dims = None if split is None else common.dimensions(split)
    wanted = None if variables is None else arguments.texts("variables", variables)
    ranks = common.begin(comm, "read_xarray", file=patterns, split=dims, variables=wanted)
    reader = _Reader(ranks, Context(nthread=worker_count(context, ranks)), wanted)

    first, record, files = reader.survey(patterns)
    sizes = first.sizes | ({record: sum(f.records for f in files)} if record else {})
    dims = _choose(first, record, sizes) if dims is None else _checked(first, dims)
    cut = common.default_block(ranks, map(sizes.__getitem__, dims)) if dims else None
    block = {dim: range(size) for dim, size in sizes.items() if dim == record}
    if cut:
        block |= {
            dim: range(start, start + count)
            for dim, start, count in zip(dims, cut["start"], cut["count"], strict=True)
        }
    dataset = _joined(ranks, list(reader.pieces(files, record, block)), record)

    for name in frozenset().union(*(f.repacked for f in files)):
        for key in (
            "dtype",
            "char_dim_name",
            *common.PACKING,
        ):  # they may not suit the other files' values
            dataset.variables[name].encoding.pop(key, None)
    dataset.encoding = {"source": files[0].path, "unlimited_dims": set(first.unlimited)}
    dataset.encoding[common.RANKS] = dict(zip(dims, cut["ranks"], strict=True)) if cut else {}
    ranks._agree("read_xarray")
    return dataset


class _Reader:
    def __init__(self, comm: Comm, context: Context, wanted: list[str] | None) -> None:
        self._comm, self._wanted = comm, wanted
        self._open = functools.partial(sources.opened, comm=comm, context=context)

    def survey(self, patterns: list[str]) -> tuple[Header, str | None, list[_Source]]:
        """Collective. A file's header, the record dimension, and the files in order."""
        found = self._look_at_first(patterns) if self._comm.rank == 0 else None
        paths, first, record, digests = self._comm.bcast(found)
        if len(paths) == 1:
            return first, record, [_Source(paths[0], first.sizes.get(record, 0), None, frozenset())]
        mine = {
            i: self._compare(paths[i], first, record, digests)
            for i in range(self._comm.rank, len(paths), self._comm.size)
        }
        files = [f for _, f in sorted(common.merge(self._comm, mine, min).items())]
        if len(patterns) == 1 and all(f.first_date or not f.records for f in files):
            files.sort(key=lambda f: (not f.records, f.first_date or ()))
        return first, record, files

    def _look_at_first(self, patterns: list[str]) -> tuple[Any, ...]:
        paths = [part["path"] for part in core.call("rw_files_list", {"files": patterns}).value]
        with self._open(paths[0]) as f:
            first = sources.header_of(f, paths[0], self._wanted)
            record = first.record(joining=len(paths) > 1)
            if len(paths) == 1:
                return paths, first, record, {}
            if record is None:
                raise errors.error(
                    "value",
                    f"{paths[0]} and {paths[1]} cannot be joined: the variables to read have no "
                    "dimension that is unlimited or holds dates",
                )
            return paths, first, record, sources.digests_of(f, first, record)

    def _compare(self, path: str, first: Header, record: str, digests: dict[str, int]) -> _Source:
        with self._open(path) as f:
            present = self._wanted and [name for name in self._wanted if name in f]
            header = sources.header_of(f, path, present)
            own = digests if path == first.path else sources.digests_of(f, header, record)
            if reason := sources.misfit(first, header, record, [digests, own]):
                raise errors.error(
                    "value", f"{first.path} and {path} do not fit together: {reason}"
                )
            repacked = (n for n, a in first.fields.items() if sources.repacked(a, header.fields[n]))
            date = sources.first_date(f, header, record)
            return _Source(path, header.sizes[record], date, frozenset(repacked))

    def pieces(
        self, files: list[_Source], record: str | None, block: dict[str, range]
    ) -> Iterable[xr.Dataset]:
        """Local. The block's stored values: all of the first file's, and the others' records."""
        ends = itertools.accumulate(source.records for source in files)
        for i, (source, end) in enumerate(zip(files, ends, strict=True)):
            here = dict(block)
            if record:
                start, mine = end - source.records, block[record]
                here[record] = range(max(mine.start, start) - start, min(mine.stop, end) - start)
                if i and not here[record]:
                    continue
            with self._open(source.path) as f:
                header = sources.header_of(f, source.path, self._wanted)
                names = [n for n, field in header.fields.items() if not i or record in field.dims]
                yield sources.read_raw(f, header, names, here)


def _choose(header: Header, record: str | None, sizes: dict[str, int]) -> tuple[str, ...]:
    axes = [dim for field in header.fields.values() for dim in field.axes]
    if record in axes:
        return (record,)
    return (max(axes, key=sizes.__getitem__),) if axes else ()


def _checked(header: Header, dims: tuple[str, ...]) -> tuple[str, ...]:
    axes = list(dict.fromkeys(dim for field in header.fields.values() for dim in field.axes))
    for dim in dims:
        if dim not in axes:
            message = f"split names {dim!r}, but the dimensions of {header.path} are {axes}"
            raise errors.error("value", message)
    return dims


def _joined(comm: Comm, pieces: list[xr.Dataset], record: str | None) -> xr.Dataset:
    """Collective. The pieces decoded and joined, with the same types on all ranks."""
    decoded = [_decode(piece, True) for piece in pieces]
    found: dict[Any, frozenset[Any]] = {}
    for piece in decoded:
        for name, variable in piece.variables.items():
            if variable.size:
                found[name] = found.get(name, frozenset()) | {variable.dtype}
    types = common.merge(comm, found, operator.or_)
    # Where datetime64 cannot hold some rank's dates, all use cftime, as for the whole dataset.
    mixed = [name for name, kinds in types.items() if {t.kind for t in kinds} == {"M", "O"}]
    if mixed:
        coders = dict.fromkeys(mixed, xr.coders.CFDatetimeCoder(use_cftime=True))
        decoded = [_decode(piece, coders) for piece in pieces]

    first, joined = decoded[0], {}
    for name, variable in first.variables.items():
        dtype = object if name in mixed else np.result_type(*types.get(name, [variable.dtype]))
        parts = [piece.variables[name].values for piece in decoded if name in piece.variables]
        data = _concatenate(parts, variable.dims.index(record) if parts[1:] else 0, dtype)
        encoding = variable.encoding | ({"dtype": dtype} if data.dtype.kind == "U" else {})
        joined[name] = xr.Variable(variable.dims, data, variable.attrs, encoding)
    coords = {name: joined.pop(name) for name in first.coords}
    return xr.Dataset(joined, coords, first.attrs)


def _decode(raw: xr.Dataset, times: Any) -> xr.Dataset:
    # xarray cannot decode an empty array of dates in most calendars, so zeros stand in for it.
    empty = {dim: slice(0) for dim, size in raw.sizes.items() if not size}
    filled = {
        name: xr.Variable(v.dims, np.zeros([n or 1 for n in v.shape], v.dtype), v.attrs, v.encoding)
        for name, v in raw.variables.items()
        if not v.size
    }
    if filled:
        raw = xr.Dataset({**raw.variables, **filled}, attrs=raw.attrs)
    return xr.decode_cf(raw, decode_times=times).load().isel(empty, missing_dims="ignore")


def _concatenate(parts: list[Array], axis: int, dtype: Any) -> Array:
    """The first part may have no records, and then a type of its own."""
    if parts[1:] and not parts[0].shape[axis]:
        parts = parts[1:]
    parts = [part.astype(dtype, copy=False) for part in parts]
    return np.concatenate(parts, axis) if parts[1:] else parts[0]
