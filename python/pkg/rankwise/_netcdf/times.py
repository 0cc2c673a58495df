"""Dates as the numbers that a variable's `units` and `calendar` make of them."""

import datetime
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from rankwise._runtime import errors

Array = npt.NDArray[Any]

_CALENDAR_NAMES = {"gregorian": "standard", "365_day": "noleap", "366_day": "all_leap"}
REAL_CALENDARS = {"standard", "proleptic_gregorian"}
_ORIGIN = re.compile(r"(?is)(.*?\ssince)\s+([+-]?\d+-\d\d?-\d\d?)(.*)")
_PLAIN_CLOCK = re.compile(r"([ T]\d\d?:\d\d?(:\d\d?(\.\d+)?)?)?")
_MIDNIGHT = re.compile(r"[\sT_,:.-][\s:.0-]*")  # zeros, however they are joined
_CLOCK = re.compile(
    r"""(?ix)
    (?:[\sT_,]+ (?: (\d\d?) (?: :(\d\d?) (?: :(\d\d?) (\.\d*)? )? )?
                 | (\d\d) (\d\d) (?: (\d\d) (\.\d*)? )? ))?
    (?:\s* \(? (?:Z|UTC?|GMT) \)?)?
    (?:\s* (?:([+-]) | \s(?=0+(?::0+)?\s*$)) (\d\d??) (?: :?(\d\d) )?)? \s*"""
)


def first_of(array: Array) -> object:
    """The first element that is not masked, or None."""
    return next(iter(np.ma.compressed(array)), None)


def calendar_of(atts: Mapping[Any, Any]) -> str:
    """A variable's calendar, under one of its names."""
    name = str(atts.get("calendar", "standard")).lower()
    return _CALENDAR_NAMES.get(name, name)


def are_dates(array: Array) -> bool:
    """Whether the array holds `datetime64`, `datetime` or cftime values."""
    if array.dtype.kind != "O":
        return array.dtype.kind == "M"
    first = first_of(array)
    cftime = sys.modules.get("cftime")
    return isinstance(first, datetime.date) or bool(cftime and isinstance(first, cftime.datetime))


def plain_units(units: str, name: object) -> str:
    """`units`, with the time of its origin in the form that cftime reads. It skips any other."""
    origin = _ORIGIN.fullmatch(units)
    if not origin or _PLAIN_CLOCK.fullmatch(origin[3]):
        return units
    if not (clock := _CLOCK.fullmatch(origin[3])):
        if _MIDNIGHT.fullmatch(origin[3]):
            return f"{origin[1]} {origin[2]}"
        raise errors.error(
            "value",
            f"variable {name!r} has the units {units!r}, in which {origin[3].strip()!r} is no time "
            'of day; give it units such as "hours since 2000-01-01 06:00:00 +01:00"',
        )
    *time, sign, zone_hours, zone_minutes = clock.groups("")
    hour, minute, second, fraction = time[:4] if time[0] else time[4:]
    zone = f"{sign}{zone_hours:0>2}:{zone_minutes:0>2}" if sign else ""
    return (
        f"{origin[1]} {origin[2]} {hour:0>2}:{minute:0>2}:{second:0>2}{fraction.rstrip('.')}{zone}"
    )


def to_numbers(dates: Array, name: str, atts: Mapping[str, Any], stored: str) -> Array:
    """The numbers to store as the type `stored`, packed, and masked for a masked date or NaT."""
    import cftime

    units, calendar = str(atts.get("units", "")), calendar_of(atts)
    if " since " not in units.lower():
        raise errors.error(
            "type",
            f'variable {name!r} needs a units attribute such as "hours since 2000-01-01" to hold '
            f"dates, and has {units or None!r}",
        )
    data = np.ma.getdata(dates)
    absent = np.ma.getmaskarray(dates) | (data != data)  # NaT is unequal to itself
    present = data[~absent]
    nanoseconds = np.zeros(len(present), "i8")  # beyond the microseconds that cftime counts
    if present.dtype.kind == "M":
        exact, present = present, present.astype("M8[us]")
        nanoseconds = (exact - present).astype("m8[ns]").astype("i8")
    plain = plain_units(units, name)
    if finer := re.search(r"\.\d{6}(\d{1,3})", plain):
        nanoseconds -= int(finer[1].ljust(3, "0"))
    coarse_units, in_nanoseconds = re.subn(r"(?i)^\s*nanoseconds?", "microseconds", plain)
    try:
        given = [_in_calendar(date, calendar) for date in present.tolist()]
        counts = np.asarray(cftime.date2num(given, coarse_units, calendar) if given else [])
        if in_nanoseconds:
            counts = np.array(counts.astype(object) * 1000 + nanoseconds.astype(object), "i8")
            nanoseconds[:] = 0
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise errors.error(
            "value", f"variable {name!r}, in {units!r} ({calendar}), cannot hold a date: {error}"
        ) from error
    scale, offset = atts.get("scale_factor", 1), atts.get("add_offset", 0)
    if scale != 1 or offset != 0:
        counts = (counts - offset) / scale
        counts = np.around(counts) if "int" in stored else counts
    if stored == "float32" and given:
        zero, one = cftime.num2date([0, 1], coarse_units, calendar)
        unit = (one - zero).total_seconds() / (1000 if in_nanoseconds else 1)
        seconds = abs((counts.astype("f4") - counts) * scale) * unit
        if seconds.max() >= 0.5:
            raise errors.error(
                "value",
                f"variable {name!r} holds float32, which in {units!r} would move "
                f'{given[seconds.argmax()]} by {seconds.max():.3g} s; use the type "f8"',
            )
    if "int" in stored and (inexact := np.flatnonzero(counts % 1 + nanoseconds)).size:
        raise errors.error(
            "value",
            f"{given[inexact[0]]} is no whole number of {units!r}, and variable {name!r} holds "
            'integers; use finer units, or the type "f8"',
        )
    for mark in atts.keys() & {"_FillValue", "missing_value"}:
        kept = counts.astype("f4") if stored == "float32" else counts
        if (lost := np.flatnonzero(np.isin(kept, atts[mark]))).size:
            raise errors.error(
                "value",
                f"{given[lost[0]]} is {kept[lost[0]]} in variable {name!r}, and would read as "
                f"missing; give it another {mark}, or other units",
            )
    numbers = np.zeros(data.shape, counts.dtype)
    numbers[~absent] = counts
    return np.ma.masked_array(numbers, absent) if absent.any() else numbers


def _in_calendar(date: Any, calendar: str) -> Any:
    if type(date) is datetime.date:
        return datetime.datetime.combine(date, datetime.time())
    if isinstance(date, datetime.datetime) and date.tzinfo:  # cftime would drop the zone
        return date.astimezone(datetime.UTC).replace(tzinfo=None)
    own = getattr(date, "calendar", None) or calendar
    if own == calendar:
        return date
    if {own, calendar} != REAL_CALENDARS:
        raise ValueError(f"{date} is in the calendar {own}")
    return date.change_calendar(calendar)
