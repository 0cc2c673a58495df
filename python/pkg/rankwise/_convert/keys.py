"""Any dict key in the forms that the core and Python hash, so that equal keys meet."""

import datetime
import numbers
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from rankwise._convert.host import is_instance

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)


def with_one_nan(keys: Collection[Any]) -> Iterable[Any]:
    """The keys with `np.nan` for each NaN. Python finds a NaN by identity, which pickling loses."""
    return map(_with_one_nan, keys) if _have_floats(keys) else keys


def items_of(entries: Mapping[Any, Any]) -> Iterable[tuple[Any, Any]]:
    return zip(with_one_nan(entries), entries.values(), strict=True)


def _have_floats(keys: Collection[Any]) -> bool:
    types = set(map(type, keys))
    if any(issubclass(kind, float | np.floating) for kind in types):
        return True
    if not any(issubclass(kind, tuple) for kind in types):
        return False
    return _have_floats([item for key in keys if isinstance(key, tuple) for item in key])


def _with_one_nan(key: Any) -> Any:
    if isinstance(key, tuple):
        return getattr(key, "_make", tuple)(map(_with_one_nan, key))
    return np.nan if isinstance(key, float | np.floating) and key != key else key


def leaves(key: Any) -> Iterator[int | bytes]:
    """The values of the columns that would hold the key: one, or one for each item of a tuple."""
    if isinstance(key, str):
        yield key.encode(errors="surrogatepass")
    elif isinstance(key, bytes | memoryview):
        yield bytes(key)
    elif is_instance(key, "uuid", "UUID"):
        yield key.bytes
    elif isinstance(key, tuple) and key:
        for item in key:
            yield from leaves(item)
    elif isinstance(key, np.datetime64 | np.timedelta64):
        yield from leaves(key.item())
    else:
        yield _residue(_number(key))


def _number(key: Any) -> Any:
    """A number that equal keys share. Python's own hash of other objects differs between ranks."""
    if isinstance(key, frozenset):
        return sum(zlib.crc32(repr(list(leaves(item))).encode()) for item in key)
    is_temporal = isinstance(key, datetime.date | datetime.time | datetime.timedelta)
    if not (is_temporal or isinstance(key, numbers.Number | np.bool_)) or key != key:
        return 0
    return _nanoseconds(key) if is_temporal else key


def _nanoseconds(key: Any) -> int:
    finer = getattr(key, "nanosecond", 0) + getattr(key, "nanoseconds", 0)  # those of pandas
    if isinstance(key, datetime.time):
        key = datetime.datetime.combine(_EPOCH, key)
    if isinstance(key, datetime.datetime):
        key = key.replace(tzinfo=None) - _EPOCH - (key.utcoffset() or datetime.timedelta())
    elif isinstance(key, datetime.date):
        key = key - _EPOCH.date()
    return int(key // _MICROSECOND * 1000 + finer)


def _residue(number: Any) -> int:
    """Python's hash of a number, but for its habit of giving -2 in place of -1."""
    residue = hash(number)
    return -hash(-number) if residue == -2 else residue
