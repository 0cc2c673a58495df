"""Keeps what pyarrow would change or drop, when it takes in pandas' or Python's values."""

import datetime
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from rankwise._convert.host import is_instance

_ZONED_CLOCKS = "times of day with a zone"


def index_is_data(index: Any) -> bool:
    """Whether a pandas index is more than the rows' numbers, or what a filter left of them."""
    return index.dtype.kind not in "iu" or index.name is not None


def with_index_as_columns(frame: Any) -> Any:
    """The index comes first. Without a name it is "index", or "level_0" and so on, as in pandas."""
    frame = frame.drop(columns=_also_in_index(frame))
    columns = frame.reset_index()
    for i, name in enumerate(frame.index.names):
        if name is not None:
            continue
        labels = frame.index.get_level_values(i)
        # Objects may be years above a "Total", which no type of Arrow holds together.
        if labels.dtype.name.startswith(("object", "period", "interval")):
            columns.isetitem(i, labels.map(str, na_action="ignore").array)
    return columns


def _also_in_index(frame: Any) -> list[object]:
    """The columns that the index repeats, as after `set_index(drop=False)`."""
    index, names = sys.modules["pandas"].Index, list(frame.columns)
    return [
        name
        for name in frame.index.names
        if names.count(name) == 1 and frame.index.get_level_values(name).equals(index(frame[name]))
    ]


def with_named_bins(frame: Any) -> Any:
    """Categories of intervals or periods become their labels: pyarrow can do nothing with them."""
    pd = sys.modules["pandas"]
    for i, kind in enumerate(frame.dtypes):
        if isinstance(getattr(kind, "categories", None), pd.IntervalIndex | pd.PeriodIndex):
            frame = frame.copy(deep=False)
            frame.isetitem(i, frame.iloc[:, i].array.rename_categories(str))
    return frame


def with_flat_names(frame: Any) -> Any:
    """A column with only a first level, such as a key after `groupby().agg()`, has that name."""
    if frame.columns.nlevels == 1:
        return frame
    levels = [tuple(map(str, name)) for name in frame.columns]
    return frame.set_axis([str(name) if any(name[1:]) else name[0] for name in levels], axis=1)


def check_columns(data: Mapping[Any, Any]) -> None:
    """pyarrow iterates over anything, and pairs the values of all columns by position."""
    for name, values in data.items():
        is_unordered = isinstance(values, set | frozenset) and len(data) > 1
        if is_unordered or isinstance(values, str | bytes | bytearray | Mapping):
            raise TypeError(
                f"data[{name!r}] is a {type(values).__name__}, not a sequence of values; "
                "pass a list with a value for each row"
            )
    indexes = {k: v.index for k, v in data.items() if is_instance(v, "pandas", "Series")}
    labelled = {k: index for k, index in indexes.items() if not _only_counts(index)}
    for name, first in list(labelled.items())[:1]:
        for other, index in indexes.items():
            may_differ = other in labelled or first.isin(index).all()
            if may_differ and len(index) == len(first) and not index.equals(first):
                raise ValueError(
                    f"data[{name!r}] and data[{other!r}] have different indexes; to pair them by "
                    "label pass pandas.DataFrame(data), and by position each one's .array"
                )


def _only_counts(index: Any) -> bool:
    return index.dtype.kind in "iu" and index.equals(sys.modules["pandas"].RangeIndex(len(index)))


def plain_array(values: Any) -> Any:
    """A NumPy array that pyarrow takes as it is meant."""
    kind = values.dtype.kind
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder())
    if kind in "Mm":  # pyarrow knows few units, and takes "10s" for "s"
        unit, _ = np.datetime_data(values.dtype)
        coarse = {"h": "s", "m": "s", "W": "D", "M": "D", "Y": "D"}
        finer = coarse if kind == "M" else dict.fromkeys("hmDW", "s")
        return values.astype(f"{kind}8[{finer.get(unit, unit)}]", copy=False)
    if kind in "SU":  # pyarrow ends a value at its first NUL
        data = np.ascontiguousarray(values)
        if np.count_nonzero(data.view("u1" if kind == "S" else "u4")) < np.char.str_len(data).sum():
            return values.astype(object)
    return values


def may_be_changed(kind: pa.DataType) -> bool:
    inner = (kind.field(i).type for i in range(kind.num_fields))
    return pa.types.is_temporal(kind) or kind == pa.binary() or any(map(may_be_changed, inner))


def exact(name: str, values: Any, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Checks the column that pyarrow made of Python's times or bytes, also in lists and dicts.

    It forces all values into one type, and drops nanoseconds, without a word.
    """
    if (kind := _exact_type(name, values, column.type)) == column.type:
        return column
    nan_is_null = not isinstance(values, list | tuple)  # as in the first conversion
    return pa.chunked_array([pa.array(values, kind, from_pandas=nan_is_null)])


def _exact_type(name: str, values: Any, kind: pa.DataType) -> pa.DataType:
    if not may_be_changed(kind) or set(map(type, values)) <= {datetime.date, type(None)}:
        return kind
    if pa.types.is_list(kind):
        lists = (v for v in values if holds_objects(v) or isinstance(v, set))
        return pa.list_(_exact_type(name, [item for v in lists for item in v], kind.value_type))
    if pa.types.is_struct(kind):
        dicts = [v for v in values if isinstance(v, dict)]
        return pa.struct(
            [f.with_type(_exact_type(name, [d.get(f.name) for d in dicts], f.type)) for f in kind]
        )
    if kind == pa.binary():
        if any(issubclass(found, str) for found in set(map(type, values))):
            raise TypeError(f"column {name!r} mixes strings and bytes; convert them to one kind")
        return kind
    missing = getattr(sys.modules.get("pandas"), "NA", None)
    present = [v for v in values if v is not None and v is not missing and v == v]
    samples = {(type(v), getattr(v, "tzinfo", None) is None): v for v in present}
    kinds = sorted(set(map(_time_kind, samples.values())))
    if len(kinds) > 1:
        raise TypeError(f"column {name!r} mixes {' and '.join(kinds)}; convert them to one kind")
    if kinds == [_ZONED_CLOCKS]:
        raise TypeError(f"column {name!r} has {kinds[0]}, which Arrow lacks; make them strings")
    if any(getattr(v, "nanosecond", 0) or getattr(v, "nanoseconds", 0) for v in present):
        return pa.duration("ns") if pa.types.is_duration(kind) else pa.timestamp("ns", kind.tz)
    return kind


def holds_objects(values: object) -> bool:
    return isinstance(values, list | tuple) or str(getattr(values, "dtype", "")) == "object"


def _time_kind(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return "times with a zone" if value.tzinfo else "times without a zone"
    if isinstance(value, datetime.time):
        return _ZONED_CLOCKS if value.tzinfo else "times of day"
    if isinstance(value, datetime.timedelta):
        return "durations"
    return "dates" if isinstance(value, datetime.date) else f"values of type {type(value).__name__}"
