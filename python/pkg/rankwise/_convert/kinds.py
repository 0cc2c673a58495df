"""Tells arrays, Arrow tables and other values apart, without importing their libraries."""

import array
import sys
from typing import Any

import numpy as np

from rankwise._convert import host
from rankwise._convert.host import HostArray
from rankwise._convert.host import has_own_arithmetic as has_own_arithmetic
from rankwise._convert.masks import is_masked as is_masked
from rankwise._convert.masks import is_masked_scalar as is_masked_scalar

# The dtypes that the core moves and computes with.
NUMERIC = frozenset(map(np.dtype, "?bhilqBHILQfdFD"))
# The kinds of array that a rank can give back although it passed None.
_SAMPLES = {type(x).__name__: x for x in (bytearray(), array.array("b"), memoryview(b""))}


def sample(x: object, root_kind: str) -> object:
    """An array of the kind to give back: `x` if it is one, or else one of root's kind."""
    return x if is_array(x) else _SAMPLES.get(root_kind)


def is_array(x: object) -> bool:
    """Arrow's arrays offer DLPack, but only for some of their types, so they go as objects."""
    return (
        host.is_array(x) and not hasattr(type(x), "__arrow_c_array__") and not is_masked_scalar(x)
    )


def is_table(x: object) -> bool:
    """Whether `x` is Arrow columns even without `key=`. pandas data then stays what it is."""
    kind = type(x)
    # A DuckDB relation has a `type` too.
    is_column = hasattr(kind, "dtype") or (hasattr(kind, "type") and not hasattr(kind, "columns"))
    return hasattr(kind, "__arrow_c_stream__") and not is_column and not is_pandas(x)


def is_pandas(x: object) -> bool:
    return "pandas" in sys.modules and isinstance(x, sys.modules["pandas"].DataFrame)


def to_host(x: Any) -> HostArray:
    """The array in host memory, and numbers in native byte order."""
    values = host.to_host(x)
    if not values.dtype.isnative and values.dtype.newbyteorder() in NUMERIC:
        return values.astype(values.dtype.newbyteorder())
    return values


def to_writable(x: Any) -> HostArray:
    """`to_host` for an array that is pickled: a read-only one would arrive so."""
    values = to_host(x)
    return values if values.flags.writeable else values.copy()


def is_numeric(host: HostArray) -> bool:
    """Whether the array's numbers are all that there is to it."""
    return host.dtype in NUMERIC and not is_masked(host) and not has_own_arithmetic(host)


def unit_of(x: object) -> str:
    """The unit of an array of astropy's or unyt's."""
    return str(getattr(x, "unit", getattr(x, "units", None)) if has_own_arithmetic(x) else None)


def to_numbers(x: Any, purpose: str) -> HostArray:
    """The array as the core can compute with it, but for a mask that it may have."""
    host = to_host(x)
    if host.dtype not in NUMERIC:
        raise TypeError(
            f"{purpose} needs an array of bools, integers, float32, float64 or complex numbers, "
            f"not of {host.dtype}; convert it with astype"
        )
    return host if is_masked(host) else np.asarray(host)


def to_whole_array(x: object, out: object) -> HostArray:
    """The `x` of a call with `ranges=`."""
    if not is_array(x):
        raise TypeError(f"with ranges=, every rank passes the whole array, not {type(x).__name__}")
    if any(is_masked(given) and np.ma.is_masked(given) for given in (x, out)):
        raise TypeError("ranges= cannot use an array with masked elements; pass x.filled(value)")
    if out is not None and unit_of(out) != unit_of(x):
        raise ValueError("ranges= copies the numbers as they are, so out must have the unit of x")
    return to_numbers(x, "ranges=")


def joinable(array: HostArray) -> dict[str, object]:
    """What ranks must share to join arrays that the core does not take as they are."""
    of_any_width = {"S": "bytes", "U": "str"}
    return {
        "operand": "an array",
        "dtype": of_any_width.get(array.dtype.kind, array.dtype),
        "shape after axis 0": array.shape[1:],
    }


class Out:
    """An `out=` argument that may be None. `host` is where the result is written, if anywhere."""

    def __init__(self, out: Any) -> None:
        self._target = None if out is None else host.Target(out)
        self.host = None if self._target is None else self._target.host

    @property
    def buffer(self) -> HostArray | None:
        """`host` for the core. Dates have no buffer format, so they go as opaque bytes."""
        is_dates = self.host is not None and self.host.dtype.kind in "Mm"
        return np.asarray(self.host).view("V8") if is_dates else self.host

    def check(self, result: object) -> None:
        """Refuse an `out` that cannot take a result which the core did not write there."""
        if self.host is None:
            return
        if not isinstance(result, np.ndarray):
            raise TypeError(f"out= is for arrays, but the root passed a {type(result).__name__}")
        if self.host.dtype != result.dtype:
            raise TypeError(f"out holds {self.host.dtype}, but the result is {result.dtype}")
        if self.host.shape != result.shape:
            raise ValueError(f"out has shape {self.host.shape}, but the result has {result.shape}")
        if is_masked(result) and np.ma.is_masked(result) and not is_masked(self.host):
            raise TypeError("the result has masked elements, so out must be a masked array")
        if has_own_arithmetic(self.host):
            self.host.copy()[...] = result  # raises if its unit cannot take the result's

    def write(self, result: HostArray, original: Any) -> Any:
        """`finish` for such a result."""
        if self._target is None:
            return host.like(result, original)
        self._target.host[...] = result
        return self._target.finish()

    def finish(self, result: HostArray | None, original: Any) -> Any:
        """`out` itself, or else the result in the kind of array that `original` is."""
        if is_masked(self.host):
            self.host.mask = False  # type: ignore[union-attr]
        if self._target is not None:
            return self._target.finish()
        return None if result is None else host.like(result, original)
