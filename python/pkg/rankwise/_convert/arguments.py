"""Turns arguments into JSON values. The core checks what they mean; this, only their types."""

import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias, TypeVar

import numpy as np

PathLike: TypeAlias = str | os.PathLike[str]
Value = TypeVar("Value")


def wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def optional(convert: Callable[[str, object], Value]) -> Callable[[str, object], Value | None]:
    return lambda name, value: None if value is None else convert(name, value)


def is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def flag(name: str, value: object) -> bool:
    if not is_flag(value):
        raise wrong_type(name, "True or False", value)
    return bool(value)


def integer(name: str, value: object) -> int:
    if is_flag(value) or not isinstance(value, numbers.Integral):
        raise wrong_type(name, "an integer", value)
    # No file has more lines than this, so the meaning is kept.
    return max(-(2**62), min(int(value), 2**62))


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{name} must be valid Unicode, and {value!r} is not") from None
    return value


def items(name: str, wanted: str, value: object) -> list[object]:
    """A list of what is given, where one string counts as a list of one."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)  # a set's own order differs from rank to rank
    # An open file is iterable too, but its lines are not what is meant.
    is_other = isinstance(value, bytes | Mapping) or hasattr(value, "read")
    if is_other or not isinstance(value, Iterable):
        raise wrong_type(name, wanted, value)
    return list(value)


def texts(name: str, value: object) -> list[str]:
    return [text(f"each of {name}", item) for item in items(name, "a list of strings", value)]


def path(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, "a path", value)
    return text(name, os.path.expanduser(os.fsdecode(value)))


def paths(name: str, value: object) -> list[str]:
    if isinstance(value, os.PathLike):
        return [path(name, value)]
    return [path(name, item) for item in items(name, "a path, a glob or a list of them", value)]
