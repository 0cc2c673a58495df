"""The files of one dataset: what each holds, and whether they fit together."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from rankwise._comm import Comm
from rankwise._context import Context
from rankwise._netcdf import NcFile, Slab
from rankwise._runtime import errors
from rankwise._xarray import common
from rankwise._xarray.common import Array

_BLOCK = 1 << 22  # values that are compared at a time
_SAME_DAYS = {"standard", "proleptic_gregorian"}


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
    sizes = {dim: f.get_dim_size(dim) for field in fields.values() for dim in field.dims}
    return Header(path, fields, sizes, [dim for dim in f.get_unlim_dims() if dim in sizes], attrs)


def _field(f: NcFile, name: str) -> Field:
    variable = f[name]
    return Field(variable.dimensions, variable.dtype, dict(variable.attrs))


def read_raw(f: NcFile, header: Header, names: list[str], block: Mapping[str, range]) -> xr.Dataset:
    """The stored values of a block. It is whole on the dimensions that it does not name."""
    variables = {}
    for name in names:
        dims, dtype, attrs = header.fields[name]
        ranges = [block.get(dim, range(header.sizes[dim])) for dim in dims]
        data = f.get_var(name, Slab([r.start for r in ranges], map(len, ranges)))
        encoding = {"dtype": dtype, "source": header.path}
        variables[name] = xr.Variable(dims, data, attrs, encoding)
    coords = {name: variables.pop(name) for name in names if header.fields[name].dims == (name,)}
    # Indexes wait for the decoded values: they would change the type of stored ones.
    return xr.Dataset(variables, xr.Coordinates(coords, indexes={}), header.attrs)


def digests_of(f: NcFile, header: Header, record: str) -> dict[str, int]:
    """Fingerprints of the variables that have no records."""
    return {
        name: common.digest(_blocks(f, name))
        for name, field in header.fields.items()
        if record not in field.dims
    }


def _blocks(f: NcFile, name: str) -> Iterator[Array]:
    shape = f[name].shape
    if not shape:
        yield np.asarray(f.get_var(name))
        return
    rows = max(1, _BLOCK * shape[0] // max(f[name].size, 1))
    for first in range(0, shape[0], rows):
        start, count = [first] + [0] * len(shape[1:]), (min(rows, shape[0] - first), *shape[1:])
        yield f.get_var(name, Slab(start, count))


def first_date(f: NcFile, header: Header, record: str) -> Any:
    """The date of the file's first record, in a form that sorts; None if it has none."""
    field = header.fields.get(record)
    if not field or field.dims != (record,) or not common.calendar_of(field.attrs):
        return None
    raw = read_raw(f, header, [record], {record: range(min(1, header.sizes[record]))})
    coder = xr.coders.CFDatetimeCoder(use_cftime=True)
    dates = xr.decode_cf(raw, decode_times=coder)[record].values
    return next(((*date.timetuple()[:6], date.microsecond) for date in dates), None)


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
            if calendars[0] != calendars[1] and set(calendars) != _SAME_DAYS:
                return f"{name!r} has the calendars {calendars[0]} and {calendars[1]}"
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
