"""NumPy's types and arrays, as the core takes and gives them."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from rankwise._convert import host
from rankwise._netcdf import times
from rankwise._runtime import errors

Array = npt.NDArray[Any]

CHAR, STRING = "char", "string"
UNDECODED = ("none", "None", "bytes")  # the values of _Encoding with which characters stay bytes
_PLAIN_TYPES = frozenset(map(np.dtype, "?bBhHiIqQfd"))


def type_name(dtype: Any) -> str:
    """The core's name for a dtype. A str that is no dtype may name a type of the file."""
    try:
        if dtype is None:
            raise TypeError("dtype is None; name a type")
        dtype = np.dtype(dtype)
    except TypeError:
        if isinstance(dtype, str):
            return dtype
        raise
    if dtype == "S1":
        return CHAR
    if dtype.kind in "SUTO":
        return STRING
    return "int8" if dtype.kind == "b" else str(dtype.name)


def numpy_type(name: str) -> np.dtype[Any]:
    """The dtype of an array of one of the core's types."""
    return np.dtype({CHAR: "S1", STRING: "O"}.get(name, name))


def nearest_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type of NetCDF's through which numbers of `dtype` are read."""
    return np.dtype("f8") if dtype.char in "?egFDG" else dtype.newbyteorder("=")


def to_array(data: Any) -> Array:
    """Anything as an array of numbers that the core knows, text or dates; a view where possible.

    It is masked where `data` is masked or null.
    """
    if type(data) is np.ndarray and data.dtype in _PLAIN_TYPES:
        return data
    array = host.to_host(data)
    if times.are_dates(array):
        return array
    if array.dtype.kind == "O" and isinstance(times.first_of(array), numbers.Number):
        data = np.ma.filled(array, 0).tolist()
        array = np.ma.masked_array(data, np.ma.getmask(array))
    if isinstance(data, list | tuple) and array.dtype == "f8" and (array >= 2.0**63).any():
        exact = np.array(data, object)  # NumPy rounds a list that mixes int64 and uint64
        if all(isinstance(n, int | np.integer) and n >= 0 for n in exact.flat):
            return np.ma.masked_array(exact.astype("u8"), np.ma.getmask(array))
    if array.dtype.kind == "f" and array.dtype.itemsize not in (4, 8):
        return array.astype("f4" if array.dtype.itemsize < 4 else "f8")
    if array.dtype.kind in "biuf":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    if array.dtype.kind not in "SUTO":
        raise errors.error("type", f"NetCDF has no type for {array.dtype}; store numbers or text")
    return array


def has_named_axes(data: Any) -> bool:
    return type(data) is not np.ndarray and any(
        host.is_instance(data, "xarray", kind) for kind in ("DataArray", "Variable")
    )


def in_order(data: Any, dims: Sequence[str]) -> Any:
    """xarray data with its axes in the order of a variable's, if it has them all by name."""
    if not has_named_axes(data):
        return data
    order = [name for name in dims if name in data.dims]
    return data.transpose(*order) if len(order) == len(set(order)) == data.ndim else data


def blanked(array: Array) -> Array:
    """A masked array's values, with 0 or an empty string for those that are masked."""
    return np.asarray(np.ma.filled(array, "" if is_text(array) else 0))


def is_text(array: Array) -> bool:
    return array.dtype.kind in "SUTO"


def encode_strings(array: Array, encoding: str = "utf-8") -> list[bytes]:
    """The elements of an array of text, in C order."""
    items = array.ravel().tolist()
    if others := [item for item in items if not isinstance(item, str | bytes)]:
        # Among numbers, the one that made NumPy fall back on objects.
        worst = next((item for item in others if np.asarray(item).dtype.kind == "O"), others[0])
        raise errors.error(
            "type",
            f"cannot store {worst!r:.80}: NetCDF holds strings, or else numbers of at most 64 bits",
        )
    return [s if isinstance(s, bytes) else s.encode(encoding, "surrogateescape") for s in items]


def decode_strings(buffer: Any, shape: tuple[int, ...], encoding: str) -> Array:
    """An array of the core's null-ended strings."""
    strings = str(memoryview(buffer), encoding, "surrogateescape").split("\0")[:-1]
    return np.array(strings, object).reshape(shape)


def to_chars(array: Array, width: int, encoding: str) -> Array:
    """Strings as rows of `width` characters. Characters and numbers stay as they are."""
    if array.dtype == "S1" or not is_text(array):
        return array
    if np.ma.is_masked(array):
        rows = to_chars(blanked(array), width, encoding)
        mask = np.ma.getmask(array).repeat(rows.size // array.size)
        return np.ma.masked_array(rows, mask)
    strings = encode_strings(array, encoding)
    longest = max(map(len, strings), default=0)
    if longest > width:
        raise errors.error(
            "value", f"a string of {longest} bytes does not fit in a row of {width} characters"
        )
    if longest <= 1 and array.shape[-1:] == (width,):
        return np.array(strings, "S1").reshape(array.shape)
    padded = b"".join(string.ljust(width, b"\0") for string in strings)
    return np.frombuffer(padded, "S1").reshape(*array.shape, width)


def from_chars(array: Array, encoding: str) -> Array:
    """The reverse of `to_chars`."""
    rows = [array[index].tobytes() for index in np.ndindex(array.shape[:-1])]
    width = max(array.shape[-1], 1)
    if encoding in UNDECODED:
        return np.array(rows, f"S{width}").reshape(array.shape[:-1])
    return np.array([row.decode(encoding) for row in rows], f"U{width}").reshape(array.shape[:-1])
