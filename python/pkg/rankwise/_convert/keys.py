"""Any dict key as the numbers and bytes that the core hashes, so that equal keys meet."""

import datetime
import numbers
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from rankwise._convert.host import is_instance

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)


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
