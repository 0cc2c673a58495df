"""Columns of pandas, polars and pyarrow as masked arrays, and back.

Their own arithmetic spreads nulls, wraps integers, and may give dates back as numbers.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from rankwise._convert.host import is_instance, to_host


def shape_of(value: Any) -> tuple[int, ...] | None:
    """The shape of any library's array. A scalar has none, unless it is an ndarray."""
    shape = getattr(value, "shape", None)
    has_axes = isinstance(shape, tuple) and len(shape) > 0
    return tuple(value.shape) if has_axes or isinstance(value, np.ndarray) else None


def is_null(value: Any) -> bool:
    """Whether `value` is what a column without values gives as its maximum, say."""
    if (pd := sys.modules.get("pandas")) and value is pd.NA:
        return True
    return is_instance(value, "pyarrow", "Scalar") and not value.is_valid


def to_masked(value: Any) -> Any:
    """A nullable column of bools, numbers or times as a masked array; None for anything else."""
    if (column := _to_arrow(value)) is None:
        return None
    import pyarrow as pa

    if pa.types.is_null(column.type):
        column = column.cast(pa.bool_())
    elif not pa.types.is_primitive(column.type):
        return None
    return np.ma.asarray(to_host(column))


def like(values: Any, model: Any) -> Any:
    """A masked array as the kind of column that `model` is."""
    import pyarrow as pa

    kind = _to_arrow(model).type
    column = pa.array(values.data, mask=np.ma.getmaskarray(values))
    if pa.types.is_timestamp(kind) and pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit, kind.tz))
    if is_instance(model, "polars", "Series"):
        return type(model)(model.name, column)
    if _is_arrow(model):
        return column
    pd = sys.modules["pandas"]
    if isinstance(model.dtype, pd.ArrowDtype):
        array = pd.arrays.ArrowExtensionArray(column)
    else:
        array = pd.array(values.data[:0]).dtype.__from_arrow__(column)
    if isinstance(model, pd.Series):
        return type(model)(array, model.index, name=model.name)
    return pd.Index(array, name=model.name) if isinstance(model, pd.Index) else array


def of_frame(value: Any) -> list[Any] | None:
    """The columns of a pandas or polars frame; None for anything else."""
    if is_instance(value, "pandas", "DataFrame"):
        return [column for _, column in value.items()]
    return value.get_columns() if is_instance(value, "polars", "DataFrame") else None


def to_frame(columns: Sequence[Any], model: Any) -> Any:
    if is_instance(model, "polars", "DataFrame"):
        return type(model)(columns)
    return sys.modules["pandas"].concat(columns, axis=1).set_axis(model.columns, axis=1)


def _is_arrow(value: object) -> bool:
    return is_instance(value, "pyarrow", "Array") or is_instance(value, "pyarrow", "ChunkedArray")


def _to_arrow(value: Any) -> Any:
    if _is_arrow(value):
        return value
    if is_instance(value, "polars", "Series"):
        return None if str(value.dtype) in ("Object", "Int128", "UInt128") else value.to_arrow()
    pd = sys.modules.get("pandas")
    if pd and isinstance(value, pd.Series | pd.Index):
        value = value.array
    is_nullable = pd and getattr(getattr(value, "dtype", None), "na_value", None) is pd.NA
    return value.__arrow_array__() if is_nullable and hasattr(value, "__arrow_array__") else None
