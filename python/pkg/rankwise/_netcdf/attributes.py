"""Attributes, as Python values and as the core's."""

import base64
import shlex
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from rankwise._netcdf import times, values
from rankwise._netcdf.link import Link, Linked, collective_if_writable, encode, text
from rankwise._runtime import errors

Described = dict[str, Any]


def history_line(argv: Iterable[object] | None = None) -> str:
    """Local. A line for the `history` attribute: the time in UTC, the command line, a newline."""
    words = map(str, sys.argv if argv is None else argv)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {shlex.join(words)}\n"


def describe(name: object, value: Any, dtype: Any = None) -> Described:
    """An attribute to write. None is for the ranks other than 0, whose values are not stored."""
    attribute: Described = {"name": text(name, "an attribute's name")}
    if value is None:
        return attribute
    if dtype is not None:
        attribute["stored"] = values.type_name(dtype)
    # An array of str would drop trailing nulls, and turn a mixed list's numbers into text.
    listed = isinstance(value, list | tuple) and any(isinstance(v, str | bytes) for v in value)
    array = np.array(value, object) if listed or isinstance(value, str | bytes) else None
    array = values.to_array(value) if array is None else array
    if times.are_dates(array):
        raise errors.error("type", f"attribute {name!r} is a date; store it as text or a number")
    if np.ma.is_masked(array):
        raise errors.error("value", f"attribute {name!r} has a masked or null value; fill it first")
    if array.ndim > 1:
        raise errors.error(
            "value", f"attribute {name!r} has shape {array.shape}, but can have only one dimension"
        )
    if array.size == 0 and attribute.get("stored") == values.STRING:
        return attribute | {"type": values.STRING}
    if not values.is_text(array) or array.dtype == "S1":
        return attribute | {"type": values.type_name(array.dtype), "data": encode(array.tobytes())}
    strings = [encode(string) for string in values.encode_strings(array)]
    if array.ndim == 0:
        return attribute | {"type": values.CHAR, "data": strings[0]}
    return attribute | {"type": values.STRING, "strings": strings}


def describe_all(atts: Mapping[str, Any] | Iterable[tuple[Any, ...]] | None) -> list[Described]:
    """Attributes to write: a mapping, or pairs of a name and a value."""
    return [describe(name, value) for name, value in dict(atts or {}).items()]


def value_of(attribute: Described) -> Any:
    """An attribute that was read, as netCDF4 would give it."""
    if attribute["type"] == values.STRING:
        strings = [_decode(base64.b64decode(s or "")) for s in attribute.get("strings", [])]
        return strings[0] if len(strings) == 1 else strings
    data = base64.b64decode(attribute.get("data", ""))
    if attribute["type"] == values.CHAR:
        return data if attribute["name"] == "_FillValue" else _decode(data)
    numbers = np.frombuffer(data, attribute["type"]).copy()
    return numbers[0] if numbers.size == 1 else numbers


def _decode(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "")


def readable(attributes: Iterable[Described]) -> dict[str, Any]:
    """The values of the attributes that have one: all but compound, vlen and opaque ones."""
    return {a["name"]: value_of(a) for a in attributes if a["type"]}


def read_all(link: Link, var: str) -> dict[str, Any]:
    """`readable`, with a warning for each that is left out."""
    attributes = link.ask("atts", var=var)
    for a in attributes:
        if not a["type"]:
            message = f"attribute {a['name']!r} is left out: it has the {a['stored']}"
            warnings.warn(f"{message}, which rankwise does not read", stacklevel=3)
    return readable(attributes)


class Attributes(Linked, MutableMapping[str, Any]):
    """The attributes of a variable, or of a file's current group.

    Reading is local. Setting, updating and deleting are collective, and store rank 0's values.
    """

    def __init__(self, link: Link, var: str) -> None:
        self._link = link
        self._var = var

    def _names(self) -> list[str]:
        return [a["name"] for a in self._link.ask("atts", var=self._var) if a["type"]]

    def __getitem__(self, name: str) -> Any:
        return value_of(self._link.ask("att", var=self._var, name=text(name)))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._link.ask("has_att", var=self._var, name=name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    @collective_if_writable
    def __setitem__(self, name: str, value: Any) -> None:
        """Collective. Store rank 0's value."""
        self._link.edit("put_att", var=self._var, atts=[describe(name, value)])

    @collective_if_writable
    def __delitem__(self, name: str) -> None:
        """Collective. Remove an attribute."""
        self._link.edit("del_att", var=self._var, name=text(name))

    @collective_if_writable
    def update(self, atts: Any = (), /, **more: Any) -> None:
        """Collective. Write rank 0's attributes in one call."""
        self._link.edit("put_atts", var=self._var, atts=describe_all(dict(atts, **more)))

    def __repr__(self) -> str:
        if not self._link.ask("open"):
            return "<attributes of a closed file>"
        return repr(readable(self._link.ask("atts", var=self._var)))
