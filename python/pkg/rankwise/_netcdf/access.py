"""Reading and writing the raw values of a variable."""

import codecs
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from rankwise._convert import host
from rankwise._grid.slabs import Slab, integers
from rankwise._netcdf import attributes, missing, times, values
from rankwise._netcdf.conventions import Conventions
from rankwise._netcdf.link import Link
from rankwise._netcdf.values import Array
from rankwise._runtime import errors

Where = Slab | Sequence[int] | None
Selection = list[dict[str, Any]]
Prepared = tuple[dict[str, object], list[Array]]  # a write's options and arrays


class Stored:
    """What the file says of a variable whose values can be read."""

    def __init__(self, link: Link, name: str, selection: Selection | None = None) -> None:
        info = link.ask("var", name=name, atts=True, access=True, selection=selection)
        self.name: str = info["path"].lstrip("/")
        self.path: str = info["path"]
        self.type: str = info["type"]
        self.dtype = values.numpy_type(self.type)
        self.dims: list[dict[str, Any]] = info["dims"]
        self.shape: tuple[int, ...] = tuple(dim["size"] for dim in self.dims)
        self.written: bool = info["written"]
        self.fill_is_open: bool = info["fill_is_open"]
        self.is_enum: bool = info["enum"]
        self._link = link
        self._info = info

    @property
    def dim_names(self) -> list[str]:
        return [dim["name"] for dim in self.dims]

    @property
    def atts(self) -> dict[str, Any]:
        return attributes.readable(self._info.get("atts", []))

    @property
    def encoding(self) -> str:
        named = str(self.atts.get("_Encoding", "utf-8"))
        return "utf-8" if named.lower() in ("none", "bytes") else named

    def conventions(self) -> Conventions:
        return Conventions(self.name, self.dtype, self.atts, enum=self.is_enum)

    def without_dates(self, array: Array) -> Array:
        if not times.are_dates(array):
            return array
        return times.to_numbers(array, self.name, self.atts, self.type)

    def read_in_blocks(self, most: int) -> Iterator[Array]:
        """Collective. All the values, shared out among the ranks, `most` or fewer at a time."""
        counts: list[int] = []
        for length in reversed(self.shape):
            counts.insert(0, max(1, min(length, most // math.prod(counts))))
        starts = itertools.product(*map(range, [0] * len(counts), self.shape, counts))
        comm = self._link.comm
        while turn := list(itertools.islice(starts, comm.size)):
            mine = zip(turn[min(comm.rank, len(turn) - 1)], counts, self.shape, strict=True)
            yield read(
                self._link, self, [{"start": i, "count": min(n, end - i)} for i, n, end in mine]
            )


def selection_of(where: Where) -> Selection | None:
    """The selection of a slab, or of the one element that a tuple names."""
    if where is None:
        return None
    if not isinstance(where, Slab):
        index = integers(where, "slab, if it is no rankwise.Slab,")
        where = Slab(index, [1] * len(index))
    return [{"start": i, "count": n} for i, n in zip(where.start, where.count, strict=True)]


def target_of(out: Any, dtype: Any) -> host.Target:
    """The `out` of `get_var`."""
    target = host.Target(out)
    if dtype is not None and np.dtype(dtype) != target.host.dtype:
        raise errors.error("type", f"dtype is {dtype}, but out is of {target.host.dtype}")
    return target


def read_into(link: Link, stored: Stored, selection: Selection, out: Array) -> None:
    """Fill `out` with numbers or characters."""
    if stored.type == values.STRING:
        raise errors.error(
            "type", f"variable {stored.name!r} holds strings, which read only as str, without out="
        )
    if out.dtype == "S1":
        _read(link, stored, selection, values.CHAR, out.view("u1"))
    elif out.dtype.kind not in "biufc":
        raise errors.error("type", f"variable {stored.name!r} cannot be read into {out.dtype}")
    elif (nearest := values.nearest_type(out.dtype)) == out.dtype:
        _read(link, stored, selection, "", out)
    else:
        staging = np.empty(out.shape, nearest)
        _read(link, stored, selection, "", staging)
        out[...] = staging


def read(link: Link, stored: Stored, selection: Selection, dtype: Any = None) -> Array:
    """A new array in the shape of the selection's counts; by default of the stored type."""
    shape = tuple(axis["count"] for axis in selection)
    dtype = stored.dtype if dtype is None else np.dtype(dtype)
    if values.type_name(dtype) == values.STRING:
        encoding = codecs.lookup(stored.encoding).name  # fail while the others can still be told
        strings = _read(link, stored, selection, values.STRING).buffers[0]
        return values.decode_strings(strings, shape, encoding)
    out = np.empty(shape, dtype)
    read_into(link, stored, selection, out)
    return out


def _read(link: Link, stored: Stored, selection: Selection, text: str, *out: Array) -> Any:
    options = {"name": stored.path, "selection": selection, "text": text, "threads": link.threads}
    if link.mode == "r":
        return link.call_locally("get_var_local", options, out)
    return link.call("get_var", options, out)


def array_to_write(link: Link, where: Where, data: Any) -> Array | None:
    """The data of `put_var` as an array; None if this rank has none that counts."""
    if where is None and data is not None:
        raise errors.error(
            "value",
            "slab is None, which means nothing to write, but there is data; pass a rankwise.Slab, "
            "a tuple of indices for one value, or () for a scalar variable",
        )
    if where is None or (not isinstance(where, Slab) and link.comm.rank != 0):
        return None
    if data is not None:
        return values.to_array(data)
    if isinstance(where, Slab) and where.size == 0:
        return np.empty(0)
    raise errors.error("value", "data is None; a rank with nothing to write passes slab=None too")


def prepared(
    link: Link, selection: Selection | None, array: Array, stored: str, encoding: str = "utf-8"
) -> Prepared:
    """The options and arrays with which the core writes `array` to a variable of type `stored`."""
    options: dict[str, object] = {"selection": selection, "threads": link.threads}
    if not values.is_text(array):
        return options, [array]
    if array.dtype == "S1" and stored != values.STRING:
        return options | {"text": values.CHAR}, [array.view("u1")]
    joined = b"\0".join([*values.encode_strings(array, encoding), b""])
    return options | {"text": values.STRING, "shape": array.shape}, [np.frombuffer(joined, "u1")]


def write_options(
    link: Link, where: Where, array: Array | None, stored: str, encoding: str = "utf-8"
) -> Prepared:
    """`prepared`, for the arguments of `put_var`."""
    selection, single = selection_of(where), where is not None and not isinstance(where, Slab)
    if array is None:
        return {"selection": selection, "threads": link.threads, "single": single}, []
    if stored == values.CHAR:
        array = values.to_chars(array, _row_width(where), encoding)
    options, arrays = prepared(link, selection, array, stored, encoding)
    return options | {"single": single}, arrays


def _row_width(where: Where) -> int:
    return where.count[-1] if isinstance(where, Slab) and where.count else 1


def put(link: Link, name: str, where: Where, data: Any) -> None:
    """`NcFile.put_var`."""
    array = array_to_write(link, where, data)
    if array is None or (
        type(array) is np.ndarray and array.dtype.kind in "biuf" and not link.chosen_marks
    ):
        options, arrays = write_options(link, where, array, "")
        if not link.call("put_var", {"name": name, **options}, arrays).value:
            write_masked(link, Stored(link, name), array, lambda _: (options, arrays), tried=True)
        return
    stored = Stored(link, name)
    array = stored.without_dates(array)
    if stored.type == values.CHAR:
        array = values.to_chars(array, _row_width(where), stored.encoding)

    def prepare(conventions: Conventions) -> Prepared:
        raw = conventions.filled(array) if np.ma.is_masked(array) else array
        return write_options(link, where, raw, stored.type, stored.encoding)

    write_masked(link, stored, array, prepare)


def write_masked(
    link: Link,
    stored: Stored,
    array: Array | None,
    prepare: Callable[[Conventions], Prepared],
    *,
    tried: bool = False,
    gaps: bool = False,
) -> None:
    """Collective. Write what `prepare` makes of `array`, in which any rank may have masked values.

    If the variable lacks a mark for those, the first try only checks the arguments and tells all
    ranks. `tried` says that this rank has had that answer, and `gaps` that the write leaves cells
    without a value, which need a mark too.
    """

    def write(stored: Stored) -> bool:
        conventions = stored.conventions()
        if array is not None:
            missing.check_mark_is_unused(link, stored, array)
        options, arrays = prepare(conventions)
        needs_mark = gaps or (array is not None and np.ma.is_masked(array))
        incomplete = needs_mark and conventions.lacks_mark()
        options = options | {"name": stored.path, "incomplete": bool(incomplete)}
        return bool(link.call("put_var", options, arrays).value)

    if tried or not write(stored):
        missing.declare_mark(link, stored, array)
        write(Stored(link, stored.path))
