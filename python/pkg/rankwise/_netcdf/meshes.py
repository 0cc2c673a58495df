"""An `IndexMap` as the slab of `put_var` and `get_var`."""

import math
import weakref
from typing import Any, TypeAlias

import numpy as np

from rankwise._comm import Comm
from rankwise._grid.index_map import Cells, IndexMap
from rankwise._grid.order import Order
from rankwise._grid.slabs import Slab
from rankwise._netcdf import access, missing, scattered, times, values
from rankwise._netcdf.access import Stored
from rankwise._netcdf.conventions import Conventions
from rankwise._netcdf.link import Link, text
from rankwise._netcdf.values import Array
from rankwise._runtime import errors
from rankwise._runtime.collective import collective

Mesh: TypeAlias = IndexMap | Cells
_WRONG_DIMENSIONS = 1001

_has_land: weakref.WeakKeyDictionary[Order, bool] = weakref.WeakKeyDictionary()


def _route(link: Link, name: str, where: Mesh) -> tuple[scattered.Route, IndexMap]:
    mesh, first = (where, Slab((), ())) if isinstance(where, IndexMap) else where
    stored = Stored(link, name)
    if len(first.count) >= len(stored.dims):
        raise errors.error(
            "netcdf",
            f"the slab has {len(first.count)} dimensions before the mesh's, but variable "
            f"{stored.name!r} has {stored.dim_names}",
            code=_WRONG_DIMENSIONS,
            also="value",
        )
    last = stored.dims[-1]
    if last["size"] != mesh.size and not last["unlimited"]:
        raise errors.error(
            "value",
            f"the IndexMap has {mesh.size} cells, but {last['name']!r}, the last dimension of "
            f"variable {stored.name!r}, has {last['size']}",
        )
    whole = [{"start": 0, "count": n} for n in stored.shape[len(first.count) :]]
    selection = (access.selection_of(first) or []) + whole
    return scattered.Route(link, stored, mesh._order, len(selection) - 1, selection), mesh


def _listed(route: scattered.Route, mesh: IndexMap) -> tuple[access.Selection, Array]:
    """For text, which takes no route: the selection of the owned cells, and their order."""
    order = np.argsort(mesh.owned)
    points = {"points": mesh.owned[order].tolist()} if order.size else {}
    return [*route.selection[:-1], {"count": order.size} | points], order


def _check_shape(array: Array, shape: tuple[int, ...], name: str) -> None:
    squeezed = [n for n in array.shape if n != 1] == [n for n in shape if n != 1]
    if not squeezed and (array.size != math.prod(shape) or (array.size and array.ndim != 1)):
        raise errors.error(
            "value",
            f"the array for variable {name!r} has shape {array.shape}, but the owned cells take "
            f"{shape}; pass an array of that shape (without its ghosts)",
        )


def type_of(comm: Comm, dtype: Any, data: Any) -> str:
    """Collective. The type of the variable that `defput_var` makes; by default the data's."""
    if dtype is not None:
        return values.type_name(dtype)
    array = values.to_array(() if data is None else data)
    name = "float64" if times.are_dates(array) else values.type_name(array.dtype)
    names = comm.allreduce(frozenset([name] if array.size else []), frozenset.union) or {name}
    if len(names) > 1:
        raise errors.error("mismatch", f"the ranks' data are of {sorted(names)}; pass dtype=")
    return str(min(names))


def put(link: Link, name: str, where: Mesh, data: Any) -> None:
    """Collective. `NcFile.put_var`."""
    route, mesh = _route(link, name, where)
    stored, shape = route.stored, route.shape(len(mesh.owned))
    if data is None and 0 not in shape:
        raise errors.error("value", "data is None, but this rank owns cells of the IndexMap")
    array = stored.without_dates(values.to_array(() if data is None else data))
    _check_shape(array, shape, stored.name)
    array = array.reshape(shape)

    def prepare(conventions: Conventions) -> access.Prepared:
        raw = conventions.filled(array) if np.ma.is_masked(array) else np.ma.getdata(array)
        if scattered.are_numbers(stored):
            return route.prepare(raw)
        selection, order = _listed(route, mesh)
        return access.prepared(link, selection, raw[..., order], stored.type, stored.encoding)

    if mesh._order not in _has_land:
        _has_land[mesh._order] = link.comm.allreduce(len(mesh.owned)) < mesh.size
    is_byte = stored.dtype.itemsize == 1
    land = _has_land[mesh._order] and scattered.are_numbers(stored)
    gaps = land and (not is_byte or _bytes_need_mark(route, mesh, array))
    access.write_masked(link, stored, array, prepare, gaps=gaps)
    if land and not is_byte and "missing_value" in stored.atts and "_FillValue" not in stored.atts:
        _mark_land(route)


def _bytes_need_mark(route: scattered.Route, mesh: IndexMap, array: Array) -> bool:
    """Collective. Whether to declare the default fill value missing, for the sake of unowned cells.

    It is an error if they would hold that byte, and it may be data elsewhere.
    """
    link, stored = route.link, route.stored
    conventions = stored.conventions()
    default = conventions.default_fill()
    if "_FillValue" in stored.atts or conventions.marks_default() or 0 in route.shape(1):
        return False
    if conventions.lacks_mark() and missing.default_byte_is_free(link, stored, array):
        return True
    inside = route.selection == list(map(scattered.below, route.selection, stored.shape))
    if stored.written and inside and stored.shape[-1] >= mesh.size:
        in_all = np.count_nonzero(access.read(link, stored, _share(route, stored)) == default)
        if not link.comm.allreduce(int(in_all - np.count_nonzero(route.read() == default))):
            return False
    raise errors.error(
        "value",
        f"variable {stored.name!r} has cells with no owner, which would read as the value "
        f"{default}; give def_var a fill_value that the data lacks, or first assign "
        "numpy.ma.masked to the whole record",
    )


def _share(route: scattered.Route, stored: Stored) -> access.Selection:
    """This rank's equal share of all the cells, owned or not, in the records of a write."""
    comm = route.link.comm
    start, end = (stored.shape[-1] * rank // comm.size for rank in (comm.rank, comm.rank + 1))
    cells = [*route.selection[:-1], {"start": start, "count": end - start}]
    return list(map(scattered.below, cells, stored.shape))


def _mark_land(route: scattered.Route) -> None:
    """Collective. Put the `missing_value` in unwritten cells: xarray knows no default fill."""
    link = route.link
    stored = Stored(link, route.stored.path)
    conventions = stored.conventions()
    if conventions.marks_default():
        return
    selection = _share(route, stored)
    block = access.read(link, stored, selection)
    block = conventions.filled(np.ma.masked_array(block, block == conventions.default_fill()))
    options = {"name": stored.path, "selection": selection, "threads": link.threads}
    link.call("put_var", options, [block])


@collective
def get_var(link: Link, name: str, where: Mesh, out: Any, dtype: Any, *, comm: Comm) -> Any:
    """Collective, also in mode "r". `NcFile.get_var`."""
    route, mesh = _route(link, text(name), where)
    stored, target = route.stored, None if out is None else access.target_of(out, dtype)
    if target is not None:
        _check_shape(target.host, route.shape(len(mesh.owned)), stored.name)
        dtype = target.host.dtype
    if scattered.are_numbers(stored):
        result = route.read()
        result = result if dtype is None else scattered.cast(result, np.dtype(dtype), stored.name)
    else:
        selection, order = _listed(route, mesh)
        result = access.read(link, stored, selection, dtype)[..., np.argsort(order)]
    comm._agree("get_var")
    if target is None:
        return result
    target.host[...] = result.reshape(target.host.shape)
    return target.finish()
