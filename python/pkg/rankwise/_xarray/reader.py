"""Each rank's block of a dataset, from one file or several."""

import functools
import itertools
import operator
import re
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
    span: sources.Span | None
    repacked: frozenset[str]  # the variables that it stores in another way than the first file
    skipped: int = 0  # 1 if its first record is the last of the file before; `records` omits it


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
    dims = _dims_to_cut(first, dims, record, sizes)
    cut = common.default_block(ranks, map(sizes.__getitem__, dims)) if dims else None
    block = {dim: range(size) for dim, size in sizes.items() if dim == record}
    if cut:
        block |= {
            dim: range(start, start + count)
            for dim, start, count in zip(dims, cut["start"], cut["count"], strict=True)
        }
    dataset = _joined(ranks, list(reader.pieces(files, record, block)), record)

    for name in frozenset().union(*(f.repacked for f in files)):
        # These are about the first file's stored numbers, and may not suit the others' values.
        variable = dataset.variables[name]
        if "units" in variable.encoding or {"scale_factor", "add_offset"} & set(variable.encoding):
            for key in ("valid_min", "valid_max", "valid_range"):
                variable.attrs.pop(key, None)
        for key in ("dtype", "char_dim_name", *common.PACKING):
            variable.encoding.pop(key, None)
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
        globs, first, record, digests = self._comm.bcast(found)
        paths = list(itertools.chain(*globs))
        if len(paths) == 1:
            return first, record, [_Source(paths[0], first.sizes.get(record, 0), None, frozenset())]
        mine = {
            i: self._compare(paths[i], first, record, digests)
            for i in range(self._comm.rank, len(paths), self._comm.size)
        }
        files = [f for _, f in sorted(common.merge(self._comm, mine, min).items())]
        rest = iter(files)
        ordered = [_in_order(list(itertools.islice(rest, len(glob)))) for glob in globs]
        return first, record, _without_overlap(list(itertools.chain(*ordered)), record)

    def _look_at_first(self, patterns: list[str]) -> tuple[Any, ...]:
        globs = [_matches(pattern) for pattern in patterns]
        paths = list(itertools.chain(*globs))
        with self._open(paths[0]) as f:
            first = sources.header_of(f, paths[0], self._wanted)
            record = first.record(joining=len(paths) > 1)
            if len(paths) == 1:
                return globs, first, record, {}
            if record is None:
                raise errors.error(
                    "value",
                    f"{paths[0]} and {paths[1]} cannot be joined: the variables to read have no "
                    "dimension that is unlimited or holds dates",
                )
            return globs, first, record, sources.digests_of(f, first, record)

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
            span = sources.span_of(f, header, record)
            return _Source(path, header.sizes[record], span, frozenset(repacked))

    def pieces(
        self, files: list[_Source], record: str | None, block: dict[str, range]
    ) -> Iterable[xr.Dataset]:
        """Local. The block's stored values: all of the first file's, and the others' records."""
        ends = itertools.accumulate(source.records for source in files)
        for i, (source, end) in enumerate(zip(files, ends, strict=True)):
            here = dict(block)
            if record:
                start, mine = end - source.records, block[record]
                if source.skipped and start - 1 in mine:
                    self._check_repeat(files[i - 1], source, record, block)
                zero = start - source.skipped
                here[record] = range(max(mine.start, start) - zero, min(mine.stop, end) - zero)
                if i and not here[record]:
                    continue
            yield self._read(source, here, record if i else None)

    def _read(self, source: _Source, block: dict[str, range], along: str | None) -> xr.Dataset:
        """The stored values of the variables that have the dimension `along`, or else of all."""
        with self._open(source.path) as f:
            header = sources.header_of(f, source.path, self._wanted)
            names = [n for n, field in header.fields.items() if not along or along in field.dims]
            return sources.read_raw(f, header, names, block)

    def _check_repeat(self, a: _Source, b: _Source, record: str, block: dict[str, range]) -> None:
        """Local. Refuse two files whose common record differs in this rank's block."""
        last, first = (
            _decode(self._read(source, block | {record: range(i, i + 1)}, record), True)
            for source, i in ((a, a.skipped + a.records - 1), (b, 0))
        )
        for name, variable in last.variables.items():
            if not variable.equals(first.variables[name]):  # type: ignore[no-untyped-call]
                raise errors.error(
                    "value",
                    f"{a.path} and {b.path} do not fit together: their values of {record!r} "
                    f"overlap by one record, in which those of {name!r} differ; leave that out "
                    "with variables=, or read each file by itself",
                )


def _matches(pattern: str) -> list[str]:
    """A glob's files by name, with run_2 before run_10."""
    paths = [part["path"] for part in core.call("rw_files_list", {"files": [pattern]}).value]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(32), path))


def _in_order(files: list[_Source]) -> list[_Source]:
    """A glob's files along their record coordinate. Those without one come last, by name."""
    spans = {f: f.span for f in files if f.span}
    steps = [s.last < s.first for s in spans.values() if s.is_axis and s.first != s.last]
    falls = bool(steps) and all(steps)
    known = sorted((f for f in files if f.span), key=spans.__getitem__, reverse=falls)
    return known + sorted((f for f in files if not f.span), key=lambda f: not f.records)


def _without_overlap(files: list[_Source], record: str) -> list[_Source]:
    """A file may begin with the record that ends the one before, as after a restart."""
    axes = {i: f.span for i, f in enumerate(files) if f.span and f.span.is_axis}
    ranges, joined = sorted((sorted(span[:2]), i) for i, span in axes.items()), list(files)
    for ((_, end), i), ((start, _), j) in itertools.pairwise(ranges):
        if start > end:
            continue
        i, j = sorted((i, j))
        if j != i + 1 or not start == end == axes[i].last == axes[j].first:
            raise errors.error(
                "value",
                f"{files[i].path} and {files[j].path} do not fit together: their values of "
                f"{record!r} overlap; leave one out, or read each by itself and drop the records "
                "that repeat",
            )
        joined[j] = files[j]._replace(records=files[j].records - 1, skipped=1)
    return joined


def _dims_to_cut(
    header: Header, dims: tuple[str, ...] | None, record: str | None, sizes: dict[str, int]
) -> tuple[str, ...]:
    axes = list(dict.fromkeys(dim for field in header.fields.values() for dim in field.axes))
    if dims is None:
        return (record if record in axes else max(axes, key=sizes.__getitem__),) if axes else ()
    for dim in dims:
        if dim not in axes:
            message = f"split names {dim!r}, but the dimensions of {header.path} are {axes}"
            raise errors.error("value", message)
    return dims


def _joined(comm: Comm, pieces: list[xr.Dataset], record: str | None) -> xr.Dataset:
    """Collective. The pieces decoded and joined, with the same types on all ranks."""
    gaps = [_fill_dates(piece) for piece in pieces]
    decoded = [_decode(piece, True) for piece in pieces]
    found: dict[Any, frozenset[Any]] = {}
    for piece, absent in zip(decoded, gaps, strict=True):
        for name, variable in piece.variables.items():
            if variable.size and not np.all(absent.get(name, False)):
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
        parts = [
            _with_gaps(piece.variables[name].values, absent.get(name), dtype)
            for piece, absent in zip(decoded, gaps, strict=True)
            if name in piece.variables
        ]
        data = _concatenate(parts, variable.dims.index(record) if parts[1:] else 0, dtype)
        encoding = variable.encoding | ({"dtype": dtype} if data.dtype.kind == "U" else {})
        joined[name] = xr.Variable(variable.dims, data, variable.attrs, encoding)
    coords = {name: joined.pop(name) for name in first.coords}
    return xr.Dataset(joined, coords, first.attrs)


def _fill_dates(raw: xr.Dataset) -> dict[Any, Array]:
    """Put stand-ins for missing dates, and tell where. With cftime they would be the origin."""
    gaps = {}
    for name, v in raw.variables.items():
        if common.calendar_of(v.attrs) and v.dtype.kind in "iuf":
            marks = sources.marks_of(v)
            if (absent := np.isin(v.values, marks) | np.isnan(v.values)).any():
                unmarked = np.setdiff1d(range(len(marks) + 1), marks)
                v.values[absent] = (unmarked if absent.all() else v.values[~absent])[0]
                gaps[name] = absent
    return gaps


def _with_gaps(dates: Array, absent: Array | None, dtype: Any) -> Array:
    if absent is None:
        return dates
    result = np.full(dates.shape, np.nan if np.dtype(dtype).hasobject else "NaT", dtype)
    result[~absent] = dates[~absent]
    return result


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
