"""The part of `NcFile` that is about groups, dimensions and attributes."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

import numpy as np

from rankwise._convert.arguments import flag
from rankwise._grid.slabs import sizes
from rankwise._netcdf import attributes, values
from rankwise._netcdf.attributes import Attributes
from rankwise._netcdf.link import Linked, collective_if_writable, text

GroupPath = str | os.PathLike[str]


class Structure(Linked):
    """Names refer to the current group, and may begin with a path to another."""

    @collective_if_writable
    def def_grp(self, name: GroupPath) -> None:
        """Collective. Make a group, which must not exist. The current group stays."""
        self._link.edit("def_grp", name=text(name))

    @collective_if_writable
    def def_grp_p(self, path: GroupPath) -> None:
        """Collective. Make every missing group on the path. The current group stays."""
        self._link.edit("def_grp_p", name=text(path))

    @collective_if_writable
    def rename_grp(self, old: GroupPath, new: str) -> None:
        """Collective. Rename a group within its parent."""
        self._link.rename("group", text(old), text(new))

    def set_grp(self, path: GroupPath = "") -> None:
        """Local. Change the current group. "" and "/" are the top, and ".." the parent."""
        self._link.call_locally("set_grp", {"name": text(path)})

    def get_current_path(self) -> str:
        """Local. The absolute path of the current group."""
        return str(self._link.ask("file")["current"])

    def grp_is_defined(self, path: GroupPath) -> bool:
        """Local. Whether there is a group at the path."""
        return self._link.exists("group", text(path))

    def get_grps(self) -> list[str]:
        """Local. The absolute paths of the current group's children."""
        return list(self._listing()["groups"])

    def get_grps_r(self) -> list[str]:
        """Local. The absolute paths of all groups below the current one, in order of creation."""
        return list(self._listing()["descendants"])

    def _listing(self) -> Any:
        return self._link.ask("group", name=".")

    @collective_if_writable
    def def_dim(self, name: str, size: SupportsIndex | None) -> None:
        """Collective. Make a dimension; a `size` of None or 0 makes it unlimited."""
        self._link.edit("def_dim", name=text(name), size=size_of(size))

    @collective_if_writable
    def rename_dim(self, old: str, new: str) -> None:
        """Collective. Rename a dimension."""
        self._link.edit("rename_dim", name=text(old), to=text(new))

    def dim_is_defined(self, name: str) -> bool:
        """Local. Whether the current group or one above it has this dimension."""
        return self._link.exists("dim", name)

    def get_dim_size(self, name: str) -> int:
        """Local. The present length of a dimension."""
        return int(self._link.ask("dim", name=text(name))["size"])

    def get_dims_shape(self, names: Iterable[str]) -> tuple[int, ...]:
        """Local. The present lengths of several dimensions."""
        return tuple(map(self.get_dim_size, names_of(names)))

    def get_dims(self, include_parents: bool = True) -> list[str]:
        """Local. The names of the visible dimensions, each once, in order of definition."""
        listing = self._listing()
        if flag("include_parents", include_parents):
            return list(listing["visible_dims"])
        return [dim["name"] for dim in listing["dims"]]

    def get_unlim_dims(self) -> list[str]:
        """Local. The names of the current group's own unlimited dimensions."""
        return [dim["name"] for dim in self._listing()["dims"] if dim["unlimited"]]

    @property
    def attrs(self) -> Attributes:
        """Local. The current group's attributes, as a mapping; changing it is collective."""
        return Attributes(self._link, "")

    @collective_if_writable
    def put_att(self, name: str, value: Any, var: str = "", dtype: Any = None) -> None:
        """Collective. Store rank 0's `value` on the variable `var`, or on the current group.

        A value is a number, a sequence of numbers, a string or a list of strings. `dtype` is the
        type to store it as.
        """
        self._link.edit("put_att", var=text(var), atts=[attributes.describe(name, value, dtype)])

    @collective_if_writable
    def put_atts(self, atts: Mapping[str, Any] | None, var: str = "") -> None:
        """Collective. Store all of rank 0's attributes."""
        self._link.edit("put_atts", var=text(var), atts=attributes.describe_all(atts))

    @collective_if_writable
    def del_att(self, name: str, var: str = "") -> None:
        """Collective. Remove an attribute."""
        self._link.edit("del_att", var=text(var), name=text(name))

    @collective_if_writable
    def rename_att(self, old: str, new: str, var: str = "") -> None:
        """Collective. Rename an attribute."""
        self._link.edit("rename_att", var=text(var), name=text(old), to=text(new))

    def att_is_defined(self, name: str, var: str = "") -> bool:
        """Local. Whether the variable, or the current group, has this attribute."""
        return bool(self._link.ask("has_att", var=text(var), name=text(name)))

    def get_att(self, name: str, var: str = "", dtype: Any = None) -> Any:
        """Local. An attribute: a scalar if it has one value, else an array or a list of strings.

        `dtype` converts between numbers, never to or from text.
        """
        wanted = "" if dtype is None else values.type_name(dtype)
        boolean = wanted == "int8" and np.dtype(dtype).kind == "b"
        options = {"var": text(var), "name": text(name), "type": "float64" if boolean else wanted}
        value = attributes.value_of(self._link.ask("att", **options))
        return value != 0 if boolean else value

    def get_att_vec(self, name: str, var: str = "", dtype: Any = None) -> Any:
        """Local. `get_att`, but an array or a list of strings even for one value."""
        value = self.get_att(name, var, dtype)
        if isinstance(value, str | bytes):
            return [value]
        return value if isinstance(value, list) else np.atleast_1d(value)

    def get_atts(self, var: str = "", dtype: Any = None) -> dict[str, Any]:
        """Local. All attributes of the variable, or of the current group."""
        found = attributes.read_all(self._link, text(var))
        return found if dtype is None else {name: self.get_att(name, var, dtype) for name in found}


def names_of(dims: str | Iterable[str]) -> list[str]:
    """The names of dimensions, of which one may stand alone."""
    return [text(name, "a dimension") for name in ([dims] if isinstance(dims, str) else dims)]


def size_of(size: SupportsIndex | None) -> int:
    """The size of a dimension, as the core takes it: 0 is unlimited."""
    return 0 if size is None else sizes([size], "size")[0]
