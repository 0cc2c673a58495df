"""The files of one dataset: what each holds, and whether they fit together."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from rankwise._comm import Comm
from rankwise._context import Context
from rankwise._netcdf import NcFile, Slab, access, times
from rankwise._runtime import errors
from rankwise._xarray import common

_BLOCK = 1 << 22  # values that are compared at a time
_UNWRITTEN = 9.969209968386869e36  # the default fill value of both types of float


@contextlib.contextmanager
def opened(path: str, comm: Comm, context: Context) -> Iterator[NcFile]:
    """Local. A file that this rank reads by itself."""
    alone = None
    if comm.mpi is not None:
        from mpi4py import MPI

        alone = MPI.COMM_SELF
    try:
        with contextlib.closing(NcFile(path, comm=alone, context=context)) as f:
            yield f
    except errors.Error as error:
        # An error of one rank's own communicator passes for one that the others know.
        raise errors.from_fault(errors.to_fault(error)) from None


class Field(NamedTuple):
    """A variable, without its values."""

    dims: tuple[str, ...]
    dtype: Any
    attrs: dict[str, Any]

    @property
    def axes(self) -> tuple[str, ...]:
        """Its dimensions once characters are joined into strings."""
        return self.dims[:-1] if self.dtype == "S1" else self.dims


class Header(NamedTuple):
    """What a file holds, of the variables that are wanted."""

    path: str
    fields: dict[str, Field]
    sizes: dict[str, int]
    unlimited: list[str]
    attrs: dict[str, Any]

    def record(self, *, joining: bool) -> str | None:
        """The record dimension. For `joining` files, one of dates will do if none is unlimited."""
        dated = [
            dim
            for dim in self.sizes
            if dim in self.fields and common.calendar_of(self.fields[dim].attrs)
        ]
        ranked = sorted(self.unlimited, key=lambda dim: dim not in dated)
        return next(iter(ranked + dated * joining), None)


def header_of(f: NcFile, path: str, wanted: list[str] | None) -> Header:
    names = f.get_var_names()
    if missing := [name for name in wanted or () if name not in names]:
        raise errors.error("key", f"{path} has no variable {missing[0]!r}; it has {names}")
    dims, attrs = {name: f[name].dimensions for name in names}, dict(f.attrs)
    if wanted is not None:
        listed = [attrs, *(f[name].attrs for name in names)]
        coords = {name for a in listed for name in str(a.get("coordinates", "")).split()}
        used = {dim for name in wanted for dim in dims[name]}
        names = [
            name
            for name in names
            if name in wanted or (name in used | coords and used.issuperset(_field(f, name).axes))
        ]
    fields = {name: _field(f, name) for name in names}
    _settle_units(f, fields)
    sizes = {dim: f.get_dim_size(dim) for field in fields.values() for dim in field.dims}
    return Header(path, fields, sizes, [dim for dim in f.get_unlim_dims() if dim in sizes], attrs)


def _field(f: NcFile, name: str) -> Field:
    variable = f[name]
    return Field(variable.dimensions, variable.dtype, dict(variable.attrs))


def _settle_units(f: NcFile, fields: dict[str, Field]) -> None:
    """Give each variable of dates its own units, in a plain form. Bounds have their parent's."""
    for name in f:
        parent = f[name].attrs
        if "bounds" in parent and common.calendar_of(parent):
            bounds = fields.get(str(parent["bounds"]))
            for key in ("units", "calendar"):
                if bounds and key in parent:
                    bounds.attrs.setdefault(key, parent[key])
    for name, field in fields.items():
        if common.calendar_of(field.attrs):
            field.attrs["units"] = times.plain_units(str(field.attrs["units"]), name)


def read_raw(f: NcFile, header: Header, names: list[str], block: Mapping[str, range]) -> xr.Dataset:
    """The stored values of a block. It is whole on the dimensions that it does not name."""
    variables = {}
    for name in names:
        dims, dtype, attrs = header.fields[name]
        ranges = [block.get(dim, range(header.sizes[dim])) for dim in dims]
        data = f.get_var(name, Slab([r.start for r in ranges], map(len, ranges)))
        if data.dtype.kind == "f" and "_FillValue" not in attrs:
            data[data == _UNWRITTEN] = np.nan  # xarray knows only the marks that attributes name
        if data.dtype.kind in "iu":
            attrs = _with_usable_marks(xr.Variable(dims, data, attrs))
        encoding = {"dtype": dtype, "source": header.path}
        variables[name] = xr.Variable(dims, data, attrs, encoding)
    coords = {name: variables.pop(name) for name in names if header.fields[name].dims == (name,)}
    # Indexes wait for the decoded values: they would change the type of stored ones.
    return xr.Dataset(variables, xr.Coordinates(coords, indexes={}), header.attrs)


def _with_usable_marks(raw: xr.Variable) -> dict[str, Any]:
    """The attributes of integers, in a form in which xarray finds the missing ones."""
    attrs, marks = dict(raw.attrs), marks_of(raw)
    if "_Unsigned" in attrs and np.asarray(attrs.get("missing_value")).dtype == raw.dtype:
        attrs.setdefault("_FillValue", np.ravel(attrs["missing_value"])[0])  # it converts only this
    if any(float(np.float32(mark)) != mark for mark in marks):
        # It looks for them after a cast to the type of these.
        for name in attrs.keys() & {"scale_factor", "add_offset"}:
            attrs[name] = np.float64(attrs[name])
    return attrs


def digests_of(f: NcFile, header: Header, record: str) -> dict[str, int]:
    """Fingerprints of the variables that have no records."""
    return {
        name: common.digest(access.Stored(f._link, name).read_in_blocks(_BLOCK))
        for name, field in header.fields.items()
        if record not in field.dims
    }


def marks_of(raw: xr.Variable) -> list[Any]:
    """The stored numbers that stand for a missing one."""
    given = (np.ravel(raw.attrs.get(name, ())) for name in ("_FillValue", "missing_value"))
    marks = [mark for some in given if some.dtype.kind in "iuf" for mark in some.tolist()]
    if raw.dtype.kind == "f":
        return list(np.array(marks, raw.dtype))
    return marks + [np.iinfo("i8").min] * (raw.dtype == "i8")  # xarray stores NaT as that


class Span(NamedTuple):
    """The ends of a file's record coordinate, as tuples that sort."""

    first: tuple[Any, ...]
    last: tuple[Any, ...]
    is_axis: bool  # it only rises or only falls, unlike labels or the times of observations


def span_of(f: NcFile, header: Header, record: str) -> Span | None:
    """None if the file has no numbers or dates for its records."""
    field = header.fields.get(record)
    if not field or field.dims != (record,) or np.dtype(field.dtype).kind not in "iuf":
        return None
    raw = read_raw(f, header, [record], {}).variables[record]
    numbers = raw.values[~np.isin(raw.values, marks_of(raw)) & ~np.isnan(raw.values)]
    if not numbers.size:
        return None
    ends = xr.Dataset({"ends": ("end", numbers[[0, -1]], raw.attrs)})
    first, last = map(_sortable, xr.decode_cf(ends, decode_timedelta=False)["ends"].values)
    is_axis = (numbers[1:] > numbers[:-1]).all() or (numbers[1:] < numbers[:-1]).all()
    return Span(first, last, bool(is_axis))


def _sortable(value: Any) -> tuple[Any, ...]:
    """One form for datetime64 and cftime, since files of one dataset may decode as either."""
    if isinstance(value, np.number):
        return (value.item(),)
    date = pd.Timestamp(value) if isinstance(value, np.datetime64) else value
    return (*date.timetuple()[:6], date.microsecond, getattr(date, "nanosecond", 0))


def misfit(first: Header, other: Header, record: str, digests: list[dict[str, int]]) -> str | None:
    """Why two files cannot be joined, to end a sentence that names both; None if they can."""
    for name in [*first.fields, *other.fields]:
        if name not in first.fields or name not in other.fields:
            which = "first" if name in first.fields else "second"
            return f"only the {which} has the variable {name!r}; leave it out with variables="
    for name, a in first.fields.items():
        b = other.fields[name]
        if a.axes != b.axes:
            return f"{name!r} has the dimensions {a.dims} in the first and {b.dims} in the second"
        for dim in a.axes:
            if dim != record and (sizes := (first.sizes[dim], other.sizes[dim]))[0] != sizes[1]:
                return f"the dimension {dim!r} has the lengths {sizes[0]} and {sizes[1]}"
        if (np.dtype(a.dtype).kind in "SU") != (np.dtype(b.dtype).kind in "SU"):
            return f"{name!r} holds text in one and numbers in the other"
        calendars = common.calendar_of(a.attrs), common.calendar_of(b.attrs)
        units = a.attrs.get("units"), b.attrs.get("units")
        if None not in calendars:
            if calendars[0] != calendars[1] and set(calendars) != times.REAL_CALENDARS:
                return f"{name!r} has the calendars {calendars[0]} and {calendars[1]}"
            # xarray leaves these as numbers, which count from each file's own origin.
            spans = str(a.attrs.get("climatology"))
            ends = first.fields.get(spans)
            if ends and units[0] != units[1] and not common.calendar_of(ends.attrs):
                return f"{spans!r} counts from two origins; leave it out with variables="
        elif common.plain(units[0]) != common.plain(units[1]):
            return f"{name!r} has the units {units[0]!r} and {units[1]!r}"
        if record not in a.dims and (digests[0][name] != digests[1][name] or repacked(a, b)):
            remedy = "" if a.dims == (name,) else "; leave it out with variables="
            return f"{name!r} has no dimension {record!r}, yet its values differ{remedy}"
    return None


def repacked(a: Field, b: Field) -> bool:
    """Whether the same value would be stored differently in two files' variables."""
    names = (*common.PACKING, "units")
    return (a.dims, a.dtype) != (b.dims, b.dtype) or any(
        common.plain(a.attrs.get(name)) != common.plain(b.attrs.get(name)) for name in names
    )
