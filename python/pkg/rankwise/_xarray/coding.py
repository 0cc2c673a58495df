"""CF encoding by xarray, made to come out alike on every rank's block.

xarray chooses time units, number types and string widths by the values that it sees. So each rank
encodes its values together with a sample of all ranks' that settles those choices.
"""

import datetime
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray import conventions
from xarray.backends.common import ensure_dtype_not_object
from xarray.coding import strings
from xarray.coding.times import CFDatetimeCoder, CFTimedeltaCoder

from rankwise._comm import Comm
from rankwise._netcdf import times
from rankwise._runtime import errors
from rankwise._xarray import common
from rankwise._xarray.common import Array

_FLAT = "rankwise_values"
_TEXT_CODERS = strings.EncodedStringCoder(), strings.CharacterArrayCoder()  # type: ignore[no-untyped-call]
_TIME_UNITS = [np.ones((), f"m8[{unit}]") for unit in ("D", "h", "m", "s", "ms", "us")]


def encode(comm: Comm, dataset: xr.Dataset) -> tuple[dict[str, xr.Variable], dict[Any, Any]]:
    """Collective. The variables and the attributes as a file stores them."""
    variables, attrs = conventions.encode_dataset_coordinates(dataset)
    mine = {
        name: _sample(variable.values.ravel())
        for name, variable in variables.items()
        if variable.dtype.kind in "MmOSUT" and variable.size
    }
    samples = common.merge(comm, mine, _join)
    given, gaps = dict(variables), {}
    for name, variable in variables.items():
        _check_range(name, variable.values, variable.encoding)
        if name in samples:
            data = _extended(samples[name], variable.values.ravel())
            if hasattr(data[0], "calendar") and (absent := pd.isna(data)).any():
                # xarray cannot encode a missing cftime date, so another stands in for it.
                gaps[name], data = absent, np.where(absent, data[:1], data)
            given[name] = _flat(name, variable, data, has_gaps=name in gaps)
    # Without a mark, xarray ignores _Unsigned and drops it.
    unsigned = {
        name: dict(v.encoding)
        for name, v in given.items()
        if "_Unsigned" in v.encoding
        and not _is_marked(v.encoding)
        and _type(v.encoding).kind in "iu"
    }
    for name, encoding in unsigned.items():
        given[name] = given[name].copy(deep=False)
        given[name].encoding["dtype"] = _type(encoding)
    with np.errstate(invalid="ignore"):  # of marks that are no floats, which _marked restores
        coded, attrs = conventions.cf_encoder(given, attrs)
    for name, variable in coded.items():
        if name in samples:
            _check_times(name, given[name])  # only now have bounds their parent's units
        if name in unsigned:
            data = variable.values.view(unsigned[name]["dtype"])
            flag = {"_Unsigned": unsigned[name]["_Unsigned"]}
            variable = xr.Variable(variable.dims, data, variable.attrs | flag)
        if _is_marked(given[name].encoding):
            variable = _marked(name, given[name].values, variable)
        if name in gaps:
            variable.values[gaps[name]] = _mark_of(variable)
        variable = ensure_dtype_not_object(variable, name=name)
        for coder in _TEXT_CODERS:
            variable = coder.encode(variable, name=name)
        if name in samples:
            original, data = variables[name], variable.values[len(samples[name]) :]
            data = data.reshape(original.shape + data.shape[1:])
            variable = xr.Variable(original.dims + variable.dims[1:], data, variable.attrs)
        coded[name] = variable
    return coded, attrs


def _mark_of(coded: xr.Variable) -> Any:
    return np.ravel(coded.attrs.get("_FillValue", coded.attrs.get("missing_value", np.nan)))[0]


def _marked(name: Hashable, values: Array, coded: xr.Variable) -> xr.Variable:
    """The coded variable, with the mark of its encoding just where `values` are missing."""
    mark = _mark_of(coded)
    if mark != mark:
        return coded
    absent, is_mark = pd.isna(values), coded.values == mark
    if (lost := values[is_mark & ~absent]).size:
        raise errors.error(
            "value",
            f"{name!r} has the value {lost[0]}, which would be stored as {mark} and so read as "
            "missing; give its encoding another _FillValue or missing_value, or if the value does "
            "mean missing, mask it with where()",
        )
    if (absent & ~is_mark).any():  # xarray passes the mark through a float, which can change it
        return xr.Variable(coded.dims, np.where(absent, mark, coded.values), coded.attrs)
    return coded


def _flat(name: Hashable, variable: xr.Variable, data: Array, *, has_gaps: bool) -> xr.Variable:
    """What xarray is to encode in place of the variable."""
    attrs, encoding = dict(variable.attrs), dict(variable.encoding)
    # xarray would cut strings to the width that they once had.
    if (kind := np.dtype(encoding.get("dtype")).kind) == "U":
        del encoding["dtype"]
    elif kind == "S":
        encoding["dtype"] = "S1"
    if common.calendar_of(encoding):
        encoding["units"] = times.plain_units(encoding["units"], name)
        if pd.isna(data).all():  # without one date to go by, xarray fails
            data, has_gaps = np.full(data.shape, np.nan), True
            attrs |= {key: encoding.pop(key) for key in ("units", "calendar") if key in encoding}
    if has_gaps:
        if np.dtype(encoding.get("dtype", "i8")) == "i8" and not _is_marked(encoding):
            encoding["dtype"] = "f8"  # which has NaN
        _check_range(name, np.array([np.nan]), encoding)
    return xr.Variable(_FLAT, data, attrs, encoding)


def _extended(sample: Array, values: Array) -> Array:
    return np.concatenate([sample, values]) if values.size else sample


def _join(lower: Array, higher: Array) -> Array:
    if lower.dtype.kind != higher.dtype.kind and {lower.dtype.kind, higher.dtype.kind} & {"M", "m"}:
        return lower  # the ranks find that their types differ
    return _sample(np.concatenate([lower, higher]))


def _sample(values: Array) -> Array:
    """A few of the values, for which xarray makes the same choices as for all of them."""
    absent = (values != values) | (values == None if values.dtype.hasobject else False)  # noqa: E711
    present = values[~absent]
    if not present.size:
        return values[:1]
    if values.dtype.kind in "Mm" or hasattr(present[0], "timetuple"):
        picks = _telling_times(present)
    else:
        widths = [
            len(x.encode() if isinstance(x, str) else x) if isinstance(x, str | bytes) else 0
            for x in present.tolist()
        ]
        picks = [0, int(np.argmax(widths))]
    return np.concatenate([present[picks], values[absent][:1]])


def _telling_times(values: Array) -> list[int]:
    """The earliest, the latest, and for each unit one that is no whole number of it later."""
    earliest = int(np.argmin(values))
    spans = values - values[earliest]
    if isinstance(spans[0], datetime.timedelta):
        spans = spans.astype("m8[us]")
    broken = [(spans % unit).astype(bool) for unit in _TIME_UNITS]
    return [earliest, int(np.argmax(values)), *(int(np.argmax(flags)) for flags in broken)]


def _check_times(name: Hashable, variable: xr.Variable) -> None:
    """Refuse dates and durations that the type of their encoding would wrap around or move."""
    encoding, values = variable.encoding, variable.values
    stored = np.dtype(encoding.get("dtype", "f8"))
    is_time = values.dtype.kind in "Mm" or hasattr(values[0], "calendar")
    if not is_time or stored in ("f8", "i8"):
        return
    coder = CFTimedeltaCoder() if values.dtype.kind == "m" else CFDatetimeCoder()
    counted = coder.encode(variable)
    numbers, units = np.where(pd.isna(values), np.nan, counted.values), counted.attrs["units"]
    _check_range(name, numbers, encoding, f" ({units})")
    if stored.kind == "f":
        scale = encoding.get("scale_factor", 1)
        packed = (numbers - encoding.get("add_offset", 0)) / scale
        unit = pd.Timedelta(1, units.split()[0].lower()) / pd.Timedelta(1, "s")
        seconds = np.nan_to_num(abs((packed.astype(stored) - packed) * scale) * unit)
        if seconds.max() >= 0.5:
            raise errors.error(
                "value",
                f"{name!r} has the encoding {stored}, which in {units!r} would move "
                f"{values[seconds.argmax()]} by {seconds.max():.3g} s; {_remedy(name)}",
            )


def _is_marked(encoding: dict[Any, Any]) -> bool:
    return any(encoding.get(mark) is not None for mark in ("_FillValue", "missing_value"))


def _remedy(name: Hashable) -> str:
    return f"change it, or drop it with dataset[{name!r}].encoding = {{}}"


def _type(encoding: dict[Any, Any]) -> np.dtype[Any]:
    """The type that the stored numbers mean."""
    stored: np.dtype[Any] = np.dtype(encoding.get("dtype", float))
    if stored.kind in "iu" and (unsigned := str(encoding.get("_Unsigned", "")).lower()):
        return np.dtype(f"{'u' if unsigned == 'true' else 'i'}{stored.itemsize}")
    return stored


def _check_range(name: Hashable, values: Array, encoding: dict[Any, Any], units: str = "") -> None:
    """Refuse what xarray would wrap around, or make infinite, when it casts to an encoding."""
    stored = _type(encoding)
    if values.dtype.kind not in "iuf" or not values.size:
        return
    limits: Any
    if stored.kind in "iu":
        limits = np.iinfo(stored)
        if not _is_marked(encoding) and np.isnan(values).any():
            message = f"{name!r} has NaN, but its encoding is {stored} without a _FillValue"
            raise errors.error("value", f"{message}; {_remedy(name)}")
    elif stored == "f4" and values.dtype == "f8":
        limits, values = np.finfo(stored), np.where(np.isinf(values), np.nan, values)
    else:
        return
    lowest, highest = int(limits.min), int(limits.max)
    for value in (np.fmin.reduce(values, None).item(), np.fmax.reduce(values, None).item()):
        number = value
        if "scale_factor" in encoding or "add_offset" in encoding:
            offset, scale = encoding.get("add_offset", 0), encoding.get("scale_factor", 1)
            number = (value - np.asarray(offset).item()) / np.asarray(scale).item()
        if number - lowest < -0.5 or number - highest >= 0.5:
            raise errors.error(
                "value",
                f"{name!r} has the value {value}{units}, which its encoding as {stored} cannot "
                f"hold; {_remedy(name)}",
            )
