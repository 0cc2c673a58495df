"""Any value as bytes, by pickle or the user's serializer."""

import itertools
import pickle
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from rankwise._convert import kinds
from rankwise._convert.arithmetic import Unbounded
from rankwise._runtime import errors
from rankwise._runtime.collective import own_code


class Serializer(Protocol):
    """What replaces pickle: a module such as `json`, or any object with these two functions."""

    def dumps(self, value: Any, /) -> bytes | str: ...

    def loads(self, data: Any, /) -> Any: ...


class Pickled(NamedTuple):
    """A value of the library's own, which a user's serializer need not understand."""

    value: Any


# An encoded value is its form, the number of its sections, their lengths, and the sections: the
# body, then the memory of large arrays in it. Each is aligned, so those arrays need no second copy.
_PICKLE, _BYTES, _TEXT = range(3)
_ALIGNMENT = 16
_IN_BODY = 4096  # the most bytes of an array that stay in the body


def check_serializer(serializer: object) -> None:
    if serializer is not None and not all(
        callable(getattr(serializer, name, None)) for name in ("dumps", "loads")
    ):
        raise TypeError("serializer must have the functions dumps and loads, as json has")


def portable(x: Any, key: Any, serializer: Serializer | None, *, common: bool) -> object:
    """What to encode for a value. Arrow data arrives as a `pyarrow.Table`.

    A table or a frame is marked if it is `common`: one that all ranks are to get.
    """
    is_arrow = key is not None or kinds.is_table(x)
    if not is_arrow and not (kinds.is_pandas(x) and serializer is None):
        return x
    from rankwise._convert import tables, wire

    if not is_arrow:
        return tables.portable_frame(x, common=common)
    table = tables.from_operand(x, key)
    return Pickled(wire.OwnRows(tables.marked(table) if common else tables.unmarked(table)))


def note_copies(values: list[Any], operand: object, rank: int | None = None) -> None:
    """Remember the tables that all ranks got from a bcast or, given this `rank`, an allgather."""
    if any(kinds.is_table(value) or kinds.is_pandas(value) for value in values):
        from rankwise._table import lineage

        if rank is None:
            lineage.remember(values[0], operand)
        else:
            lineage.remember_parts(values, rank, operand)


def encode(values: Iterable[object], serializer: Serializer | None) -> tuple[bytes, list[int]]:
    """The values' bytes, end to end, and how many each has."""
    encoded = []
    for value in values:
        form, sections = _dump(value, serializer)
        header = struct.pack(f"<II{len(sections)}Q", form, len(sections), *map(len, sections))
        padded = ((part, bytes(-len(part) % _ALIGNMENT)) for part in (header, *sections))
        encoded.append(list(itertools.chain.from_iterable(padded)))
    data = b"".join(itertools.chain.from_iterable(encoded))
    return data, [sum(map(len, parts)) for parts in encoded]


def decode(data: Any, serializer: Serializer | None) -> list[Any]:
    """The values in a buffer, whose memory they may go on using."""
    values, rest = [], memoryview(data)
    while rest:
        form, count = struct.unpack_from("<II", rest)
        sections = []
        for length in (8 + 8 * count, *struct.unpack_from(f"<{count}Q", rest, 8)):
            sections.append(rest[:length])
            rest = rest[length + -length % _ALIGNMENT :]
        with own_code():
            values.append(_load(form, sections[1], sections[2:], serializer))
    return values


def encode_one(value: object, serializer: Serializer | None) -> bytes:
    return encode([value], serializer)[0]


def decode_one(data: Any, serializer: Serializer | None) -> Any:
    (value,) = decode(data, serializer)
    return value


def _dump(value: object, serializer: Serializer | None) -> tuple[int, list[Any]]:
    if isinstance(value, Pickled):
        return _PICKLE, _pickle(value.value)
    if serializer is None or isinstance(value, Unbounded):  # a partial sum is not the user's
        return _PICKLE, _pickle(value)
    with own_code():
        data = serializer.dumps(value)
    if isinstance(data, str):
        return _TEXT, [data.encode(errors="surrogatepass")]
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"serializer.dumps must give bytes or str, not {type(data).__name__}")
    return _BYTES, [bytes(data)]


def _pickle(value: object) -> list[Any]:
    large = []

    def stays_in_body(buffer: pickle.PickleBuffer) -> bool:
        if len(memory := buffer.raw()) > _IN_BODY:
            large.append(memory)
        return len(memory) <= _IN_BODY

    try:
        return [pickle.dumps(value, 5, buffer_callback=stays_in_body), *large]
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(f"the value cannot be pickled ({error}); pass a serializer=") from error
    except Exception as error:  # from the value's own __reduce__ or __getstate__
        errors.mark_own(error)
        raise


def _load(
    form: int, body: memoryview, buffers: list[memoryview], serializer: Serializer | None
) -> Any:
    if form == _PICKLE:
        return pickle.loads(body, buffers=buffers)
    assert serializer is not None  # the ranks agreed on having one
    return serializer.loads(str(body, errors="surrogatepass") if form == _TEXT else bytes(body))
