"""Missing values and packing, by the attribute conventions as netCDF4 applies them."""

import warnings
from typing import Any

import numpy as np

from rankwise._netcdf.values import Array, blanked, is_text
from rankwise._runtime import errors


class Conventions:
    """What a variable's attributes say about its stored values."""

    def __init__(
        self, name: str, dtype: np.dtype[Any], atts: dict[str, Any], *, enum: bool
    ) -> None:
        self._name = name
        self._dtype = dtype
        self._atts = atts
        self._scales = dtype.kind in "iuf" and not enum
        unsigned = dtype.kind == "i" and str(atts.get("_Unsigned")) in ("true", "True")
        self._meant = np.dtype(f"u{dtype.itemsize}") if unsigned else dtype

    def unpack(self, stored: Array) -> Any:
        """Stored values as a masked array, scaled and offset."""
        values = self._masked(stored.view(self._meant))
        scale, offset = self._packing()
        if scale is not None and offset is not None:
            if scale == 1 and offset == 0:
                return values.astype(scale.dtype)
            return values * scale + offset
        if scale is not None and scale != 1:
            return values * scale
        return values + offset if offset is not None and offset != 0 else values

    def pack(self, values: Array) -> Array:
        """The reverse of `unpack`."""
        scale, offset = (None, None) if is_text(values) else self._packing()
        if offset is not None:
            values = values - offset
        if scale is not None:
            values = values / scale
        if self._dtype.kind in "iu" and (scale is not None or offset is not None):
            values = np.around(values)
        return self.filled(np.asanyarray(values))

    def filled(self, values: Array) -> Array:
        """Values to store, with the variable's mark for a missing one where they are masked."""
        mask, data = np.ma.getmask(values), np.ma.getdata(values)
        if not mask.any() and self._meant == self._dtype:
            return data
        if mask.any() and mask.all():  # of whatever type, such as numpy.ma.masked
            return np.broadcast_to(self._mark(), data.shape)
        if is_text(data) != (self._dtype.kind in "SO"):
            return blanked(values)  # for the core to refuse
        data = blanked(values)
        if self._meant.kind in "iu":
            limits = np.iinfo(self._meant)
            if data.size == 0 or limits.min <= data.min().item() <= data.max().item() <= limits.max:
                data = data.astype(self._meant).view(self._dtype)
            elif self._meant == self._dtype or not data.min() < 0:
                return data  # for the core to refuse
            elif data.dtype != self._dtype:
                raise errors.error("value", f"variable {self._name!r} cannot hold {data.min()}")
        # As a 1-D array the mark keeps its type, which NumPy 1 would narrow to that of the data.
        return np.where(mask, self._mark().reshape(1), data).reshape(data.shape)

    def _mark(self) -> Array:
        """What is stored for a missing value."""
        if self._dtype.kind == "O":
            return np.array(self._atts.get("_FillValue", ""), object)
        marks = self._marks("missing_value") or self._marks("_FillValue") or [self._default_fill()]
        return np.array(marks[0], self._meant).view(self._dtype)

    def _masked(self, values: Array) -> Any:
        missing, fill = self._marks("missing_value"), self._marks("_FillValue")
        if not fill and not (self._dtype.kind in "iu" and self._dtype.itemsize == 1):
            fill = [self._default_fill()]  # bytes have too few values to spare one
        mask = _equal_to_any(values, missing)
        shown = missing[0] if mask.any() else (fill or [self._default_fill()])[0]
        mask = mask | _equal_to_any(values, fill)
        if self._dtype.kind != "S":
            limits = self._marks("valid_range")
            low, high = self._marks("valid_min"), self._marks("valid_max")
            for limit in limits[:1] if len(limits) == 2 else low[:1]:
                mask = mask | (values < limit)
            for limit in limits[1:] if len(limits) == 2 else high[:1]:
                mask = mask | (values > limit)
        if not mask.any():
            return np.ma.masked_array(values)
        return (
            np.ma.masked if values.ndim == 0 else np.ma.masked_array(values, mask, fill_value=shown)
        )

    def _marks(self, name: str) -> list[Any]:
        """The values of an attribute as the variable's type; none if that would change them."""
        if name not in self._atts:
            return []
        given = np.atleast_1d(self._atts[name])
        if self._dtype.kind == "S":
            return list(np.char.encode(given) if given.dtype.kind == "U" else given.astype("S1"))
        if given.dtype.kind in "iuf":
            with np.errstate(all="ignore"):
                cast = given.astype(self._dtype)
            if np.array_equal(cast, given, equal_nan=True):
                return list(cast.view(self._meant))
        warnings.warn(
            f"{name} of variable {self._name!r} is not used: it is no value of {self._dtype}",
            stacklevel=2,
        )
        return []

    def _default_fill(self) -> Any:
        import netCDF4

        return np.array(netCDF4.default_fillvals[self._dtype.str[1:]], self._dtype).view(
            self._meant
        )

    def _packing(self) -> tuple[Any, Any]:
        """The scale and the offset, each None if there is none."""
        scale, offset = self._atts.get("scale_factor"), self._atts.get("add_offset")
        if not self._scales:
            return None, None
        if not all(number is None or isinstance(number, np.number) for number in (scale, offset)):
            warnings.warn(
                f"variable {self._name!r} is not scaled: its scale_factor or add_offset is not "
                "one number",
                stacklevel=2,
            )
            return None, None
        return scale, offset


def _equal_to_any(values: Array, marks: list[Any]) -> Any:
    mask: Any = np.False_
    for mark in marks:
        equal = np.isnan(values) if mark != mark else values == mark
        mask = equal if mask is np.False_ else mask | equal
    return mask
