"""The labels of pandas and xarray data, without importing either."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from rankwise._convert.host import _is_instance


def kind_of(x: object) -> str | None:
    """The name of the class, if `x` is labelled data."""
    classes = ("pandas.Series", "pandas.DataFrame", "xarray.DataArray", "xarray.Dataset")
    return next((name for name in classes if _is_instance(x, *name.split("."))), None)


def digest(labels: Any) -> str:
    """A few characters that are the same for equal labels in the same order, in any width."""
    values = np.asarray(labels)
    kind = values.dtype.kind
    if kind in "iuf":
        data = (values.astype("f8" if kind == "f" else "i8") + 0).tobytes()  # -0.0 becomes 0.0
    elif kind in "Mm":
        data = values.astype(f"{kind}8[ns]").tobytes()
    else:
        data = repr(values.tolist()).encode(errors="surrogatepass")
    return hashlib.sha256(data).hexdigest()[:12]


def describe(labels: Any) -> str:
    """Labels in words that differ if they do."""
    values = np.asarray(labels).reshape(-1)
    ends = values[[0, -1]] if len(values) else values
    shown = ends.astype("datetime64[s]") if ends.dtype.kind == "M" else ends.tolist()
    return f"[{' .. '.join(map(str, shown))}] ({len(values)} values, digest {digest(values)})"


def places(x: Any) -> dict[str, str]:
    """What says where the elements of labelled data lie."""
    if not hasattr(type(x), "coords"):
        return {f"axis {axis}": describe(labels) for axis, labels in enumerate(x.axes)}
    return {"the dimensions": str(sorted(x.sizes.items(), key=str))} | {
        f"the coordinate {name!r}": describe(in_fixed_order(x.coords[name].variable))
        for name in sorted(x.coords, key=str)
        if x.coords[name].ndim > 0
    }


def in_fixed_order(variable: Any) -> Any:
    """xarray data with its dimensions in an order that is the same on all ranks."""
    return variable.transpose(*sorted(variable.dims, key=str))


def has_plain_values(series: Any) -> bool:
    return isinstance(series.dtype, np.dtype) and series.dtype.kind in "biufc"


def entries(series: Any) -> list[tuple[Any, Any]]:
    """The labels and values of a Series. A missing label, or a null that is no NaN, is None."""
    import pandas as pd

    def plain(label: Any) -> Any:
        if isinstance(label, tuple):
            return tuple(map(plain, label))
        return None if label is pd.NA or label != label else label

    values = series.tolist()
    if not has_plain_values(series):
        values = [None if null else v for v, null in zip(values, series.isna(), strict=True)]
    return list(zip(map(plain, series.index.tolist()), values, strict=True))


def to_series(totals: Mapping[Any, Any], original: Any, keep_order: bool) -> Any:
    """The totals by label: in the order of `original`, or else sorted if labels can be."""
    import pandas as pd

    names = original.index.names
    labels = list(dict(entries(original)) if keep_order else totals)
    values = [totals[label] for label in labels]
    dtype = None if values else original.dtype
    if not isinstance(original.dtype, np.dtype) and values:
        values = pd.array(values)  # keeps integers exact beside nulls
    if len(names) > 1:
        index = pd.MultiIndex.from_tuples(labels, names=names)
    else:
        index = pd.Index(labels, name=names[0], tupleize_cols=False)
    result = pd.Series(values, index, dtype, original.name)
    try:
        return result if keep_order else result.sort_index()
    except TypeError:
        return result
