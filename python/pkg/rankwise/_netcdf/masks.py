"""The missing values of other libraries' arrays, which `numpy.asarray` would lose, as a mask."""

from typing import Any

import numpy as np

from rankwise._convert import host
from rankwise._convert.host import HostArray, _is_instance


def to_host(data: Any) -> HostArray:
    """`host.to_host`, but masked where `data` is masked or null. NaN is a value."""
    if isinstance(data, list | tuple):
        masked = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, data)))
        return np.ma.stack(data) if masked else np.asarray(data)
    if _is_instance(data, "pandas", "DataFrame") and any(map(_is_nullable, data.dtypes)):
        return np.ma.stack([to_host(column) for _, column in data.items()], axis=1)
    if _is_instance(data, "polars", "Series") and data.null_count():
        return _from_arrow(data.to_arrow())
    if _is_instance(data, "pyarrow", "Array") or _is_instance(data, "pyarrow", "ChunkedArray"):
        return _from_arrow(data)
    if _is_nullable(getattr(data, "dtype", None)) and hasattr(data, "isna"):
        return _spread(np.asarray(data.dropna()), np.asarray(data.isna()))
    # A variable of a file, ours or netCDF4's, offers a masked array.
    return host.to_host(data) if host.is_array(data) else np.asanyarray(data)


def _is_nullable(dtype: object) -> bool:
    return _is_instance(dtype, "pandas.api.extensions", "ExtensionDtype")


def _from_arrow(column: Any) -> HostArray:
    if not column.null_count:
        return np.asarray(column)
    return _spread(np.asarray(column.drop_null()), np.asarray(column.is_null()))


def _spread(present: HostArray, mask: HostArray) -> HostArray:
    """A column from the values that it has. With its nulls, NumPy would make integers floats."""
    if not mask.any():
        return present
    values = np.zeros(mask.shape, present.dtype)
    values[~mask] = present
    return np.ma.masked_array(values, mask)
