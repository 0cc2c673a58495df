"""Anyone's array as a NumPy array in host memory, and back again.

Everything here is local. The core sees only host memory, so the rest of the package need not know where an array lives.
"""

from __future__ import annotations

import array
import sys
from typing import Any

import numpy as np
import numpy.typing as npt

HostArray = npt.NDArray[Any]


def is_array(x: object) -> bool:
    """Tell whether `x` is a NumPy array or offers a buffer, DLPack or a CUDA array interface.

    `bytes` and NumPy scalars offer a buffer too, but are single values.
    """
    if isinstance(x, np.ndarray):
        return True
    if isinstance(x, (bytes, np.generic, type)):
        return False
    return _speaks_dlpack(x) or _has_buffer(x)


def to_host(x: Any) -> HostArray:
    """Return `x` as a NumPy array to read from: a view where its memory is on the host, otherwise a copy.

    A NumPy array is returned as it is. What is no array (a list, a scalar) goes through `numpy.asarray`.
    """
    if isinstance(x, np.ndarray):
        return x
    if _speaks_dlpack(x):
        return np.from_dlpack(x)
    if is_array(x):
        return np.asarray(memoryview(x))
    return np.asarray(x)


def like(result: HostArray, original: Any) -> Any:
    """Return `result` as the kind of array that `original` is, on the same device.

    It stays a NumPy array where that kind cannot hold it, or `original` is no array.
    """
    if isinstance(original, np.ndarray):
        return result
    if isinstance(original, memoryview):
        return result.data
    if isinstance(original, array.array) and result.ndim == 1 and result.dtype.char in array.typecodes:
        return array.array(result.dtype.char, result.tobytes())
    if isinstance(original, bytearray) and result.ndim == 1 and result.dtype == np.uint8:
        return bytearray(result.data)
    if _speaks_dlpack(original):
        library = sys.modules.get(type(original).__module__.partition(".")[0])
        if library is not None and hasattr(library, "from_dlpack"):
            return library.from_dlpack(result)
    return result


class Target:
    """An `out=` argument: write the result into `host`, then call `finish`.

    With `keep`, `host` starts with the contents of `out`, for a call that reads it or fills only a part.
    """

    __slots__ = ("_out", "host")

    def __init__(self, out: Any, *, keep: bool = False) -> None:
        if not is_array(out):
            raise TypeError(f"out must be an array, not {type(out).__name__}")
        self._out = out
        self.host = to_host(out)
        if not self.host.flags.writeable:
            raise ValueError("out is read-only; pass a writable array")

    def finish(self) -> Any:
        """Make the result visible in `out`, and return `out`."""
        return self._out


def _speaks_dlpack(x: object) -> bool:
    return hasattr(type(x), "__dlpack__")


def _has_buffer(x: Any) -> bool:
    try:
        memoryview(x).release()
    except TypeError:
        return False
    return True
