"""The labels of pandas and xarray data, without importing either."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rankwise._convert.host import has_own_arithmetic, is_instance
from rankwise._runtime import errors

_EXACT = 2**53  # floats hold all integers up to this
_Report = tuple[dict[Any, str], dict[str, str]]  # facts, and `meanings`


def kind_of(x: object) -> str | None:
    """The name of the class, if `x` is labelled data."""
    classes = ("pandas.Series", "pandas.DataFrame", "xarray.DataArray", "xarray.Dataset")
    return next((name for name in classes if is_instance(x, *name.split("."))), None)


def is_map(x: object) -> bool:
    """Whether `x` is reduced by key. xarray's containers are mappings too, but more than that."""
    return isinstance(x, Mapping) and not kind_of(x) and not is_instance(x, "xarray", "DataTree")


def digest(labels: Any) -> str:
    """A few characters that are the same for equal labels in the same order, in any width."""
    import hashlib  # it loads OpenSSL, which most jobs need not wait for

    values = np.asarray(_unrounded(labels))
    if values.dtype.kind == "f" and labels.dtype.kind != "f" and (abs(values) >= _EXACT).any():
        values = np.asarray(labels.astype(object))  # NumPy rounded pandas' integers beside a null
    kind = values.dtype.kind
    if kind in "iuf":
        data = (values.astype("f8" if kind == "f" else "i8") + 0).tobytes()  # -0.0 becomes 0.0
    elif kind in "Mm":
        data = values.astype(f"{kind}8[ns]").tobytes()
    else:
        data = repr(values.tolist()).encode(errors="surrogatepass")
    return hashlib.sha256(data).hexdigest()[:12]


def _unrounded(labels: Any) -> Any:
    """A MultiIndex gives the integers of a level as floats if one of them is missing."""
    if is_instance(labels, "pandas", "MultiIndex") and any(-1 in codes for codes in labels.codes):
        return labels.set_levels([level.astype(object) for level in labels.levels])
    return labels


def describe(labels: Any) -> str:
    """Labels in words that differ if they do."""
    values = np.asarray(labels).reshape(-1)
    ends = values[[0, -1]] if len(values) else values
    shown = ends.astype("datetime64[s]") if ends.dtype.kind == "M" else ends.tolist()
    return f"[{' .. '.join(map(str, shown))}] ({len(values)} values, digest {digest(labels)})"


def has_places(x: object) -> bool:
    return bool(kind_of(x)) or is_instance(x, "xarray", "Variable")


def places(x: Any) -> dict[str, str]:
    """What says where the elements of labelled data lie."""
    if not hasattr(type(x), "sizes"):
        return {f"axis {axis}": describe(labels) for axis, labels in enumerate(x.axes)}
    found = {"the dimensions": str(sorted(x.sizes.items(), key=str))}
    if hasattr(type(x), "data_vars"):
        found["the names of the variables"] = str(sorted(x.data_vars, key=str))
    return found | _coordinates_along(x, set(x.sizes))


def of_axes(x: Any, kept: Sequence[int]) -> dict[str, str]:
    """What `x` says of a sum over all but these axes, if anything."""
    if is_instance(x, "xarray", "DataArray") or is_instance(x, "xarray", "Variable"):
        dims = [x.dims[axis] for axis in kept]
        found = meanings(x) | ({"the remaining dimensions": str(dims)} if dims else {})
        return found | _coordinates_along(x, set(dims))
    if not kept:
        return {}
    if kind_of(x):
        return {("the index", "the columns")[axis]: describe(x.axes[axis]) for axis in kept}
    if 1 in kept and hasattr(type(x), "__arrow_c_stream__"):
        names = getattr(x, "column_names", None) or getattr(x, "columns", [])
        return {"the columns": describe(np.array(names, object))}
    return {}


def _coordinates_along(x: Any, dims: set[Any]) -> dict[str, str]:
    coords = getattr(x, "coords", {})
    return {
        f"the coordinate {name!r}": describe(_in_fixed_order(coords[name].variable))
        for name in sorted(coords, key=str)
        if coords[name].dims and dims.issuperset(coords[name].dims)
    }


def _in_fixed_order(variable: Any) -> Any:
    """xarray data with its dimensions in an order that is the same on all ranks."""
    return variable.transpose(*sorted(variable.dims, key=str))


def read_once(x: Any) -> Any:
    """xarray data that holds its `data`. Each look at that of a lazy array may read the file."""
    return x.copy(deep=False, data=x.data)


def _variables(x: Any) -> dict[Any, Any]:
    if is_instance(x, "xarray", "Dataset"):
        return {name: x[name].variable for name in sorted(x.data_vars, key=str)}
    return {None: x.variable}


def take_apart(x: Any) -> tuple[dict[Any, Any], dict[str, object], dict[Any, str]]:
    """Of xarray data: its arrays, what ranks must agree on, and its scalar coordinates' digests."""
    variables = {name: _in_fixed_order(variable) for name, variable in _variables(x).items()}
    agreed = {"the variables": {name: variable.dims for name, variable in variables.items()}}
    coordinates = {"the coordinates": sorted(str(n) for n, c in x.coords.items() if c.ndim > 0)}
    scalars = {name: digest(c) for name, c in x.coords.items() if c.ndim == 0}
    arrays = {name: _values_of(read_once(variable)) for name, variable in variables.items()}
    return arrays, {**agreed, **places(x), **coordinates}, scalars


def _values_of(variable: Any) -> Any:
    """An array, or a Series where an array would lose the order of categories."""
    if has_own_arithmetic(variable.data):
        return variable.data
    if not _is_ordered(variable.dtype):
        return variable.values
    import pandas as pd

    return pd.Series(variable.data)


def put_together(arrays: Mapping[Any, Any], original: Any) -> Any:
    """The reverse of `take_apart`."""
    data = {
        name: arrays[name].array
        if kind_of(arrays[name])
        else arrays[name].transpose(_in_fixed_order(variable).get_axis_num(variable.dims))
        for name, variable in _variables(original).items()
    }
    return original.copy(data=data if is_instance(original, "xarray", "Dataset") else data[None])


def join_reports(a: _Report, b: _Report) -> _Report:
    """The facts that both have, and the meanings that either has."""
    return dict(a[0].items() & b[0].items()), in_either(a[1], b[1])


def meanings(x: Any) -> dict[str, str]:
    """What labelled data says of the meaning of its values or labels. It need not say anything."""
    if hasattr(type(x), "sizes"):
        variables = getattr(x, "data_vars", {None: x})
        return {
            "the units" + ("" if name is None else f" of {name!r}"): repr(str(v.attrs["units"]))
            for name, v in variables.items()
            if "units" in v.attrs
        }
    names = list(x.index.names)
    return {"the index levels": repr(names)} if len(names) > 1 and None not in names else {}


def in_either(a: dict[str, str], b: dict[str, str]) -> dict[str, str]:
    """Join two results of `meanings`, which must not contradict each other."""
    for what in sorted(a.keys() & b.keys()):
        if a[what] != b[what]:
            message = f"{what} are {a[what]} on one rank and {b[what]} on another"
            raise errors.error("mismatch", f"{message}; every rank must pass the same")
    return a | b


def series_facts(series: Any) -> dict[str, str]:
    """The two facts that ranks must share for their values to be reduced as arrays."""
    facts = {"labels": digest(series.index)}
    if _has_plain_values(series):
        facts["dtype"] = "signed" if series.dtype.kind == "i" else str(series.dtype)
    return facts


def _has_plain_values(series: Any) -> bool:
    return isinstance(series.dtype, np.dtype) and series.dtype.kind in "biufc"


def _is_ordered(dtype: Any) -> bool:
    return bool(getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", False))


def _categorical(series: Any) -> Any:
    """The values of an ordered categorical, whether pandas or Arrow holds them."""
    if hasattr(series.dtype, "pyarrow_dtype"):
        return series.array.__arrow_array__().to_pandas().array
    return series.array


def category_order(series: Any) -> str | None:
    """The categories of an ordered categorical, in words that differ if their order does."""
    return describe(_categorical(series).categories) if _is_ordered(series.dtype) else None


def by_label(series: Any, by_place: bool, as_codes: bool) -> dict[Any, list[Any]]:
    """The values of each label or place, without nulls other than NaN. A missing label is None.

    With `as_codes`, categories become their numbers, which compare in their order.
    """
    import pandas as pd

    def plain(label: Any) -> Any:
        if isinstance(label, tuple):
            return tuple(map(plain, label))
        return None if label is pd.NA or label != label else label

    nulls = [False] * len(series) if _has_plain_values(series) else series.isna()
    values: dict[Any, list[Any]] = {}
    labels = range(len(series)) if by_place else _unrounded(series.index).tolist()
    items = (_categorical(series).codes if as_codes else series).tolist()
    for label, value, is_null in zip(labels, items, nulls, strict=True):
        values.setdefault(plain(label), []).extend([] if is_null else [value])
    return values


def to_series(totals: Mapping[Any, Any], original: Any, by_place: bool, as_codes: bool) -> Any:
    """The reverse of `by_label`: on the index of `original`, or else sorted if labels can be."""
    import pandas as pd

    names = original.index.names
    labels: list[Any] = list(range(len(original)) if by_place else totals)
    values = [totals[label] for label in labels]
    is_nullable = not isinstance(original.dtype, np.dtype)
    has_no_type = all(value is None for value in values) if is_nullable else not values
    dtype = original.dtype if has_no_type else None
    if as_codes:
        codes = [-1 if code is None else code for code in values]
        values = pd.Categorical.from_codes(codes, dtype=_categorical(original).dtype)
        dtype = original.dtype
    elif _has_long_integers(values) and any(isinstance(value, float) for value in values):
        dtype = object
    elif not has_no_type and (is_nullable or None in values):
        values = pd.array(values)  # keeps integers exact beside nulls
    if by_place:
        return pd.Series(values, original.index, dtype, original.name)
    if len(names) > 1:
        parts = itertools.zip_longest(*labels) if labels else [()] * len(names)
        levels = [_index(list(part)) for part in parts]
        index = pd.MultiIndex.from_arrays(levels, names=names)
    else:
        index = _index(labels).rename(names[0])
    result = pd.Series(values, index, dtype, original.name)
    try:
        return result.sort_index()
    except TypeError:
        return result


def _has_long_integers(values: list[Any]) -> bool:
    return any(isinstance(value, int) and abs(value) > _EXACT for value in values)


def _index(labels: list[Any]) -> Any:
    """pandas would round long integers that are beside a missing label or a float."""
    import pandas as pd

    index = pd.Index(labels, tupleize_cols=False)
    if index.dtype.kind != "f" or not _has_long_integers(labels):
        return index
    present = pd.Index([label for label in labels if label is not None])
    return pd.Index(labels, {"i": "Int64", "u": "UInt64"}.get(present.dtype.kind, "object"))
