"""A mark for missing values, chosen when masked ones are first written to a variable without."""

from typing import TYPE_CHECKING

import numpy as np

from rankwise._netcdf import attributes, values
from rankwise._netcdf.link import Link
from rankwise._netcdf.values import Array
from rankwise._runtime import errors

if TYPE_CHECKING:
    from rankwise._netcdf.access import Stored

_BLOCK = 1 << 24  # values read at a time


def declare_mark(link: Link, stored: "Stored", array: Array | None) -> None:
    """Collective. Give the variable a mark that neither it holds nor any rank's `array`."""
    mark = stored.conventions().default_fill()
    is_default = True
    # Wider types have a default fill value, which is masked in any case.
    if stored.dtype.itemsize == 1:
        free = np.flatnonzero(~_bytes_in_use(link, stored, array))
        if not free.size:
            raise errors.error(
                "value",
                f"variable {stored.name!r} holds all 256 values of {stored.dtype}, so none is left "
                "for its masked ones; use a wider type, or give def_var a fill_value",
            )
        default = int(mark.view("u1"))
        is_default = default in free
        mark = np.array(free[np.abs(free - default).argmin()], "u1").view(stored.dtype)
        link.chosen_marks[stored.path] = int(mark.view("u1"))
    name = "_FillValue" if is_default and stored.fill_is_open else "missing_value"
    link.edit("put_att", var=stored.path, atts=[attributes.describe(name, mark)])


def default_byte_is_free(link: Link, stored: "Stored", array: Array) -> bool:
    """Collective. Whether the byte that unwritten cells hold can be declared missing."""
    if stored.written:  # any byte that it holds may be data
        return False
    return not _bytes_in_use(link, stored, array)[stored.conventions().default_fill().view("u1")]


def check_mark_is_unused(link: Link, stored: "Stored", array: Array) -> None:
    """Refuse a value that would read as missing, by a mark that the program did not choose."""
    mark = link.chosen_marks.get(stored.path)
    if mark is not None and _bytes_among(array)[mark]:
        raise errors.error(
            "value",
            f"variable {stored.name!r} has taken {np.uint8(mark).view(stored.type)} as the mark of "
            "its masked values, so it cannot hold that value too; give def_var a fill_value that "
            "the data lacks, or use a wider type",
        )


def _bytes_among(array: Array | None) -> Array:
    used = np.zeros(256, bool)
    if array is not None and not values.is_text(array):
        with np.errstate(invalid="ignore"):  # the write refuses what is out of range
            used[np.ma.compressed(array).astype("i2").astype("u1")] = True
    return used


def _bytes_in_use(link: Link, stored: "Stored", array: Array | None) -> Array:
    used = _bytes_among(array)
    if stored.written:
        for block in stored.read_in_blocks(_BLOCK):
            used[block.view("u1")] = True
    return np.asarray(link.comm.allreduce(used.view("u1"), "max"), bool)
