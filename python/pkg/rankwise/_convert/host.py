"""Anyone's array as a NumPy array in host memory, and back again.

Everything here is local. The core sees only host memory, so the rest of the package need not know
where an array lives.
"""

import array
import sys
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import numpy.typing as npt

from rankwise._convert import dlpack, gpu, masks
from rankwise._convert.masks import is_masked
from rankwise._runtime import errors

HostArray = npt.NDArray[Any]

_SCALARS = (int, float, complex, str, bytes, np.generic)


def is_array(x: object) -> bool:
    """Tell whether `x` is a NumPy array or offers a buffer, DLPack or a CUDA array interface.

    `bytes` and NumPy scalars offer a buffer too, but are single values.
    """
    if isinstance(x, np.ndarray):
        return True
    if isinstance(x, bytes | np.generic | type):
        return False
    return dlpack.is_offered_by(x) or _has_buffer(x) or _is_on_gpu(x)


def has_own_arithmetic(x: object) -> bool:
    """Tell whether `x` is an array that means more than its numbers, as one with a unit does."""
    if isinstance(x, np.ndarray):
        return type(x).__array_ufunc__ is not np.ndarray.__array_ufunc__
    return is_instance(x, "pint", "Quantity")


def to_host(x: Any) -> HostArray:
    """Return `x` as a NumPy array to read from: a view if it is on the host, otherwise a copy.

    A NumPy array is returned as it is. Of anything else, such as a list, a column or a variable of
    a file, the result is masked where that is masked or null. NaN is a value.
    """
    if isinstance(x, np.ndarray):
        return x
    if isinstance(x, list | tuple):
        return _from_items(x)
    if (values := _from_columns(x)) is not None:
        return values
    if not is_array(x):
        # A variable of a file, ours or netCDF4's, offers a masked array.
        return cast(HostArray, np.asanyarray(x))
    if _is_on_gpu(x):
        return gpu.Staged(x, download=True).host
    # numpy.from_dlpack would make the array of a producer from before DLPack 1.0 read-only.
    return np.asarray(dlpack.describe(x) if dlpack.is_offered_by(x) else memoryview(x))


def _from_items(items: Sequence[Any]) -> HostArray:
    """`numpy.asarray` would drop the masks of the items."""
    if all(kind is np.ndarray or issubclass(kind, _SCALARS) for kind in set(map(type, items))):
        return np.asarray(items)
    parts = list(map(to_host, items))
    if not any(map(is_masked, parts)):
        # NumPy would keep a 0-d array of an object, such as a date, as the element.
        return np.asarray([p[()] if p.dtype.hasobject else p for p in parts])
    # The masked constant is a float, which would make the integers beside it floats.
    blanks = list(map(_is_blank, items))
    dtype = next((p.dtype for p, blank in zip(parts, blanks, strict=True) if not blank), float)
    for i in np.flatnonzero(blanks):
        parts[i] = np.ma.array(np.zeros(parts[i].shape, dtype), mask=True)
    return cast(HostArray, masks.with_fill(np.ma.stack(parts), map(masks.fill_of, parts)))


def _is_blank(item: object) -> bool:
    return all(map(_is_blank, item)) if isinstance(item, list | tuple) else item is np.ma.masked


def _from_columns(x: Any) -> HostArray | None:
    """None if NumPy can convert `x`. It would give NaN for a null, and floats for the integers."""
    if is_instance(x, "pandas", "DataFrame") and any(map(_is_nullable, x.dtypes)):
        return _from_items([column for _, column in x.items()]).T
    if is_instance(x, "polars", "DataFrame") and any(x.null_count().rows()[0] if x.width else ()):
        return _from_items(x.get_columns()).T
    if is_instance(x, "pyarrow", "Table") or is_instance(x, "pyarrow", "RecordBatch"):
        return _from_items(x.columns).T if any(c.null_count for c in x.columns) else None
    if is_instance(x, "pyarrow", "Array") or is_instance(x, "pyarrow", "ChunkedArray"):
        # Not by DLPack, which Arrow offers for only some of its types.
        return _spread(x.drop_null(), x.is_null()) if x.null_count else np.asarray(x)
    if is_instance(x, "polars", "Series") and x.null_count():
        return _spread(x.drop_nulls(), x.is_null())
    if _is_nullable(getattr(x, "dtype", None)) and hasattr(x, "isna") and x.isna().any():
        return _spread(x.dropna(), x.isna())
    return None


def _is_nullable(dtype: object) -> bool:
    return is_instance(dtype, "pandas.api.extensions", "ExtensionDtype")


def _spread(present: Any, nulls: Any) -> HostArray:
    """A column from the values that it has, and the places that have none."""
    present, mask = np.asarray(present), np.asarray(nulls)
    values = np.zeros(mask.shape + present.shape[1:], present.dtype)
    column: HostArray = np.ma.array(values, mask=True)
    column[~mask] = present
    return column


def like(result: HostArray, original: Any) -> Any:
    """Return `result` as the kind of array that `original` is, on the same device.

    It stays a NumPy array where that kind cannot hold it or has no known way to make one, and
    where `original` is no array.
    """
    if isinstance(original, np.ndarray) or not is_array(original) or is_masked(result):
        return result
    if isinstance(original, memoryview):
        return result.data
    flat = result.ndim == 1
    if isinstance(original, array.array) and flat and result.dtype.char in array.typecodes:
        same_type = result.dtype == np.dtype(original.typecode)  # "l" and "q" are one to NumPy
        return array.array(original.typecode if same_type else result.dtype.char, result.tobytes())
    if isinstance(original, bytearray) and flat and result.dtype == np.uint8:
        return bytearray(result.data)
    return _in_library_of(original, result)


def _in_library_of(original: Any, result: HostArray) -> Any:
    # The library may keep this memory, or go on reading it, so it must not be a reused buffer.
    def private() -> HostArray:
        return np.require(result, requirements=["C", "OWNDATA", "WRITEABLE"])

    if is_instance(original, "cupy", "ndarray"):
        with original.device:
            return sys.modules["cupy"].asarray(private())
    if is_instance(original, "torch", "Tensor"):
        return sys.modules["torch"].asarray(private(), device=original.device)
    if is_instance(original, "pyarrow", "Array") and result.ndim == 1:
        return sys.modules["pyarrow"].array(result)
    if hasattr(original, "__array_namespace__"):
        return original.__array_namespace__().asarray(private(), device=original.device)
    return result


class Target:
    """An `out=` argument: write the result into `host`, then call `finish`.

    With `keep`, `host` starts with the contents of `out`, for a call that reads or fills a part.
    """

    __slots__ = ("_out", "_staged", "host")

    def __init__(self, out: Any, *, keep: bool = False) -> None:
        if not is_array(out):
            raise errors.error("type", f"out must be an array, not {type(out).__name__}")
        self._out = out
        self._staged = gpu.Staged(out, download=keep) if _is_on_gpu(out) else None
        if self._staged:
            self.host = self._staged.host
        elif dlpack.is_offered_by(out) and not isinstance(out, np.ndarray):
            self.host = np.asarray(dlpack.describe_for_writing(out))
        else:
            self.host = to_host(out)
        if not self.host.flags.writeable:
            raise errors.error("value", "out is read-only; pass a writable array")

    def finish(self) -> Any:
        """Make the result visible in `out`, and return `out`."""
        if self._staged:
            self._staged.upload()
        return self._out


def is_instance(x: object, package: str, name: str) -> bool:
    """Recognises an optional package's class without importing it."""
    return isinstance(x, getattr(sys.modules.get(package), name, ()))


def _is_on_gpu(x: Any) -> bool:
    if not dlpack.is_offered_by(x):
        # Not hasattr(x, ...): any object may come here, and its __getattr__ may do anything.
        name = "__cuda_array_interface__"
        return hasattr(type(x), name) or name in getattr(x, "__dict__", ())
    device_type = int(x.__dlpack_device__()[0])
    if device_type not in dlpack.ON_HOST + dlpack.ON_CUDA:
        raise errors.error(
            "type",
            f"the array is on neither the CPU nor a CUDA GPU (DLPack device type {device_type}); "
            "copy it to the host first",
        )
    return device_type in dlpack.ON_CUDA


def _has_buffer(x: Any) -> bool:
    try:
        memoryview(x).release()
    except TypeError:
        return False
    return True
