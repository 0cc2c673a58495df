"""A variable that is indexed like an array."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from rankwise._netcdf import access, display, scattered, times, values
from rankwise._netcdf.attributes import Attributes
from rankwise._netcdf.conventions import Conventions
from rankwise._netcdf.indexing import Index, lined_up
from rankwise._netcdf.link import Link, Linked, collective_if_writable
from rankwise._netcdf.values import Array
from rankwise._runtime import errors


def dtype_of(link: Link, name: str) -> Any:
    """A variable's NumPy dtype, or `str`."""
    stored = link.ask("var", name=name, access=True)["type"]
    return str if stored == values.STRING else values.numpy_type(stored)


class Variable(Linked):
    """A variable of an `NcFile`, from `f["name"]`.

    Each rank indexes it in its own way. Assigning is collective, and so is reading, except that it
    is local in mode "r"; a rank with nothing to do takes an empty slice. Indices, masks, scale and
    offset are netCDF4's.
    """

    __module__ = "rankwise"

    def __init__(self, link: Link, path: str) -> None:
        self._link = link
        self._path = path

    @property
    def name(self) -> str:
        """Local. The name, without its group."""
        return self._path.rpartition("/")[2]

    @property
    def shape(self) -> tuple[int, ...]:
        """Local. The present lengths of the dimensions."""
        return tuple(dim["size"] for dim in self._link.ask("var", name=self._path)["dims"])

    @property
    def dimensions(self) -> tuple[str, ...]:
        """Local. The names of the dimensions."""
        return tuple(dim["name"] for dim in self._link.ask("var", name=self._path)["dims"])

    @property
    def ndim(self) -> int:
        """Local. The number of dimensions."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """Local. The number of elements."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        """Local. The stored type: a NumPy dtype, or `str`."""
        return dtype_of(self._link, self._path)

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """Local. The shape of the chunks, or None. Default ones settle at the first write."""
        return tuple(self._link.ask("var", name=self._path)["chunks"] or ()) or None

    @property
    def compression(self) -> str | None:
        """Local. "zlib", "zstd", another program's "szip", "bzip2" or "blosc", or None."""
        return self._link.ask("var", name=self._path)["compression"] or None

    @property
    def attrs(self) -> Attributes:
        """Local. The attributes, as a mapping; changing it is collective."""
        return Attributes(self._link, self._path)

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise errors.error("type", f"variable {self.name!r} is a scalar, and has no length")
        return shape[0]

    def __getitem__(self, key: Any) -> Any:
        """Collective, but local in mode "r". This rank's part, masked, scaled and offset."""
        stored, index, raw = self._read(key)
        raw = index.arrange(raw)
        if stored.type == values.STRING:
            return raw[()]
        if (
            stored.type == values.CHAR
            and "_Encoding" in stored.atts
            and stored.shape
            and index.keeps_last_dimension(stored.shape[-1])
        ):
            return values.from_chars(raw, str(stored.atts["_Encoding"]))
        return stored.conventions().unpack(raw)

    @collective_if_writable
    def _read(self, key: Any) -> tuple[access.Stored, Index, Array]:
        stored = access.Stored(self._link, self._path)
        if found := scattered.read(self._link, stored, key):
            return stored, *found
        index = Index(key, stored.dims)
        return stored, index, access.read(self._link, stored, index.selection)

    @collective_if_writable
    def __setitem__(self, key: Any, value: Any) -> None:
        """Collective. Write this rank's part; where parts overlap the highest rank wins."""
        stored = access.Stored(self._link, self._path)
        value = values.in_order(value, stored.dim_names)
        array = values.to_array(value)
        if values.has_named_axes(value) and stored.type != values.CHAR:
            array = lined_up(array, value.dims, key, stored.dim_names)
        if times.are_dates(array):
            array = stored.without_dates(array)
        elif stored.type == values.CHAR:
            counts = Index(key, stored.dims, ()).counts
            array = values.to_chars(array, counts[-1] if counts else 1, stored.encoding)
        else:
            array = stored.conventions().pack(array)
        if scattered.assign(self._link, stored, key, array):
            return
        index = Index(key, stored.dims, array.shape)

        def prepare(conventions: Conventions) -> access.Prepared:
            raw = index.spread(conventions.filled(array), stored.name)
            return access.prepared(self._link, index.selection, raw, stored.type, stored.encoding)

        access.write_masked(self._link, stored, array, prepare)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise errors.error("value", "a variable of a file cannot be read without a copy")
        return np.asanyarray(self[...], dtype)

    def __repr__(self) -> str:
        return display.as_text(*display.describe_variable(self._link, self._path))

    def _repr_html_(self) -> str:
        return display.as_html(*display.describe_variable(self._link, self._path))
