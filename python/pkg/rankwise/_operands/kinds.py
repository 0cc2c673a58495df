"""Tells arrays, Arrow tables and other values apart, without importing their libraries."""

import sys
from typing import Any

import numpy as np

from rankwise._convert import host
from rankwise._convert.host import HostArray

# The dtypes that the core moves and computes with.
NUMERIC = frozenset(map(np.dtype, "?bhilqBHILQfdFD"))


def is_array(x: object) -> bool:
    """Arrow's arrays offer DLPack, but only for some of their types, so they go as objects."""
    return host.is_array(x) and not hasattr(type(x), "__arrow_c_array__")


def is_table(x: object) -> bool:
    """Whether `x` is Arrow columns even without `key=`. pandas data then stays what it is."""
    kind = type(x)
    is_column = hasattr(kind, "dtype") or hasattr(kind, "type")
    return hasattr(kind, "__arrow_c_stream__") and not is_column and not is_pandas(x)


def is_pandas(x: object) -> bool:
    return "pandas" in sys.modules and isinstance(x, sys.modules["pandas"].DataFrame)


def is_masked(x: object) -> bool:
    return "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray)


def has_nulls(x: object) -> bool:
    """Whether `x` is a column of pyarrow or polars with nulls, which NumPy would turn into NaN."""
    count = 0 if is_table(x) else getattr(x, "null_count", 0)
    return bool(count() if callable(count) else count)


def to_host(x: Any) -> HostArray:
    """The array in host memory, and numbers in native byte order."""
    array = host.to_host(x)
    if not array.dtype.isnative and array.dtype.newbyteorder() in NUMERIC:
        return array.astype(array.dtype.newbyteorder())
    return array


def is_numeric(host: HostArray) -> bool:
    return host.dtype in NUMERIC and not is_masked(host)


def to_numbers(x: Any, purpose: str) -> HostArray:
    """The array as the core can compute with it."""
    host = to_host(x)
    if is_masked(host) and np.ma.is_masked(host):
        raise TypeError(f"{purpose} cannot use an array with masked elements; pass x.filled(value)")
    if host.dtype not in NUMERIC:
        raise TypeError(
            f"{purpose} needs an array of bools, integers, float32, float64 or complex numbers, "
            f"not of {host.dtype}; convert it with astype"
        )
    return np.asarray(host)


class Out:
    """An `out=` argument that may be None. `host` is where the result is written, if anywhere."""

    def __init__(self, out: Any) -> None:
        self._target = None if out is None else host.Target(out)
        self.host = None if self._target is None else self._target.host

    def finish(self, result: HostArray | None, original: Any) -> Any:
        """`out` itself, or else the result in the kind of array that `original` is."""
        if self._target is not None:
            return self._target.finish()
        return None if result is None else host.like(result, original)
