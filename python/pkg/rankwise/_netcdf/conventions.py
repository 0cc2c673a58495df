"""Missing values and packing, by the attribute conventions as netCDF4 applies them."""

import math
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
        self._numeric = dtype.kind in "iuf" and not enum
        unsigned = dtype.kind == "i" and str(atts.get("_Unsigned")) in ("true", "True")
        self._meant = np.dtype(f"u{dtype.itemsize}") if unsigned else dtype

    def unpack(self, stored: Array) -> Any:
        """Stored values as a masked array, scaled and offset."""
        values = self._masked(stored.view(self._meant))
        scale, offset = self._packing()
        if scale is not None and offset is not None:
            if scale == 1 and offset == 0:
                return values.astype(np.result_type(self._meant, scale.dtype))
            return values * scale + offset
        if scale is not None and scale != 1:
            return values * scale
        return values + offset if offset is not None and offset != 0 else values

    def pack(self, values: Array) -> Array:
        """The reverse of `unpack`, but for the mask, which is left to `filled`."""
        if is_text(values) or not self._numeric:
            return values
        given, digit = values, self._atts.get("least_significant_digit")
        if isinstance(digit, np.number) and values.dtype.kind == "f":
            steps = 2.0 ** math.ceil(math.log2(10.0 ** int(digit)))
            values = np.around(steps * values) / steps
        scale, offset = self._packing()
        if offset is not None and offset != 0:
            values = values - offset
        if scale is not None and scale != 1:
            values = values / scale
        packed = scale is not None or offset is not None
        if packed and self._dtype.kind in "iu" and values.dtype.kind == "f":
            values = np.around(values)
        if values is not given:
            self._check_none_became_missing(given, values)
        return np.asanyarray(values)

    def _check_none_became_missing(self, given: Array, packed: Array) -> None:
        """A mark of the user's, packed or unpacked, is meant as missing; a value near it is not."""
        scale, offset = self._packing()
        step = float(scale or 1)
        noise = abs(step) / 100 if self._dtype.kind in "iu" else 0  # of float32 arithmetic
        for mark in self._marks("missing_value") + self._fill_marks():
            if not (hit := np.ma.getdata(packed) == mark).any():
                continue
            lost = np.ma.getdata(given)[hit & ~np.ma.getmask(given)]
            lost = lost[lost != mark]
            if mark != self._default_mark():
                lost = lost[abs(lost - (float(mark) * step + float(offset or 0))) > noise]
            if lost.size:
                raise errors.error(
                    "value",
                    f"{lost[0]} is stored as {mark} in variable "
                    f"{self._name!r}, and would read as missing; mask it if it is, or choose a "
                    "fill_value, scale_factor and add_offset that keep the data off that number",
                )

    def lacks_mark(self) -> bool:
        """Whether no attribute tells other programs which number stands for a missing one."""
        return self._numeric and not self._declared_marks()

    def marks_default(self) -> bool:
        """Whether an attribute says that the default fill value stands for a missing one."""
        return self._default_mark() in self._declared_marks()

    def _declared_marks(self) -> list[Any]:
        return self._marks("missing_value") + self._marks("_FillValue")

    def filled(self, values: Array) -> Array:
        """Values to store, with the variable's mark for a missing one where they are masked."""
        mask, data = np.ma.getmask(values), np.ma.getdata(values)
        if not mask.any() and self._meant == self._dtype:
            return data
        marks = self._marks_for(data)
        if mask.any() and mask.all():  # of whatever type, such as numpy.ma.masked
            return np.broadcast_to(marks, data.shape or (1,)).reshape(data.shape)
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
        return np.where(mask, marks, data).reshape(data.shape)

    def _marks_for(self, data: Array) -> Array:
        """What to store where `data` is masked: the mark that is there already, or the first.

        It has at least one axis, without which NumPy 1 would narrow its type to that of the data.
        """
        if self._dtype.kind == "O":
            return np.array([self._atts.get("_FillValue", "")], object)
        known = self._declared_marks() or [self._default_mark()]
        if any(name.startswith("_Quantize") for name in self._atts):  # only this is not rounded
            known = self._marks("_FillValue") or known
        marks = np.array(known[:1], self._meant)
        if self._numeric and not is_text(data):
            for other in known[1:]:
                marks = np.where(_equal_to_any(data, [other]), other, marks)
        return marks.view(self._dtype)

    def _fill_marks(self) -> list[Any]:
        """The fill value that reads as missing. Bytes have too few values to spare a default."""
        is_byte = self._dtype.kind in "iu" and self._dtype.itemsize == 1
        return self._marks("_FillValue") or ([] if is_byte else [self._default_mark()])

    def _masked(self, values: Array) -> Any:
        missing, fill = self._marks("missing_value"), self._fill_marks()
        mask = _equal_to_any(values, missing)
        shown = missing[0] if mask.any() else (fill or [self._default_mark()])[0]
        mask = mask | _equal_to_any(values, fill)
        if self._dtype.kind != "S":
            for limit, is_upper in self._limits():
                mask = mask | (values > limit if is_upper else values < limit)
        if not mask.any():
            return np.ma.masked_array(values)
        return (
            np.ma.masked if values.ndim == 0 else np.ma.masked_array(values, mask, fill_value=shown)
        )

    def _limits(self) -> list[tuple[Any, bool]]:
        """The limits of valid stored values, each with whether it is an upper one."""
        given = [("valid_range", 0, False), ("valid_range", 1, True)]
        if np.size(self._atts.get("valid_range", ())) != 2:
            given = [("valid_min", 0, False), ("valid_max", 0, True)]
        limits = []
        for name, position, is_upper in given:
            numbers = np.atleast_1d(self._atts.get(name, ()))
            if numbers.size and numbers.dtype.kind not in "iuf":
                self._warn_unused(name)
            elif numbers.size:
                limits.append(self._stored_limit(numbers[position], is_upper))
        return limits

    def _stored_limit(self, limit: Any, is_upper: bool) -> tuple[Any, bool]:
        scale, offset = self._packing()
        packed = self._dtype.kind in "iu" and (scale is not None or offset is not None)
        if packed and limit.dtype.kind == "f":
            # In unpacked units. It is rounded as a value would be, so that it is valid itself.
            step = float(scale or 1)
            return np.around((float(limit) - float(offset or 0)) / step), is_upper == (step > 0)
        cast = self._cast(np.array([limit]))
        return limit if cast is None else cast[0], is_upper

    def _marks(self, name: str) -> list[Any]:
        """The values of an attribute as the variable's type; none if it cannot hold them."""
        if name not in self._atts:
            return []
        given = np.atleast_1d(self._atts[name])
        if self._dtype.kind == "S":
            return list(np.char.encode(given) if given.dtype.kind == "U" else given.astype("S1"))
        if given.dtype.kind in "iuf" and (cast := self._cast(given)) is not None:
            return list(cast)
        self._warn_unused(name)
        return []

    def _cast(self, numbers: Array) -> Array | None:
        """The numbers as they would be stored; None if they are outside the variable's type."""
        for dtype in (self._dtype, self._meant):
            with np.errstate(all="ignore"):
                cast = numbers.astype(dtype)
            if np.array_equal(cast, numbers, equal_nan=True) or (
                dtype.kind == "f" and np.array_equal(np.isinf(cast), np.isinf(numbers))
            ):
                return cast.view(self._meant)
        return None

    def _warn_unused(self, name: str) -> None:
        warnings.warn(
            f"{name} of variable {self._name!r} is not used: it is no value of {self._dtype}",
            stacklevel=2,
        )

    def default_fill(self) -> Array:
        import netCDF4

        return np.array(netCDF4.default_fillvals[self._dtype.str[1:]], self._dtype)

    def _default_mark(self) -> Array:
        return self.default_fill().view(self._meant)

    def _packing(self) -> tuple[Any, Any]:
        """The scale and the offset, each None if there is none."""
        scale, offset = self._atts.get("scale_factor"), self._atts.get("add_offset")
        if not self._numeric:
            return None, None
        if not all(number is None or isinstance(number, np.number) for number in (scale, offset)):
            warnings.warn(
                f"variable {self._name!r} is not scaled: its scale_factor or add_offset is not "
                "one number",
                stacklevel=2,
            )
            return None, None
        return self._widened(scale), self._widened(offset)

    def _widened(self, number: Any) -> Any:
        """A scale or an offset, in a type whose arithmetic neither wraps nor truncates."""
        if not isinstance(number, np.integer):
            return number
        return np.array(number, self._dtype if self._dtype.kind == "f" else "i8")[()]


def _equal_to_any(values: Array, marks: list[Any]) -> Any:
    mask: Any = np.False_
    for mark in marks:
        equal = np.isnan(values) if mark != mark else values == mark
        mask = equal if mask is np.False_ else mask | equal
    return mask
