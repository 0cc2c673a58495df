"""Folders named `column=value`, as Hive and Spark make them."""

import datetime
import re
from collections.abc import Collection
from urllib.parse import quote, unquote

import pyarrow as pa

_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


def text_of(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def folder_of(name: str, value: object) -> str:
    """The name of the folder that holds the rows with this value."""
    text = text_of(value)
    if text == _NULL:
        raise ValueError(f"column {name!r} holds {_NULL!r}, which in a folder's name means null")
    # A reader passes over names that begin with a dot.
    stem = re.sub(r"^\.", "%2E", quote(name, safe=""))
    return f"{stem}={_NULL if value is None else quote(text, safe='')}"


def keys_of(path: str) -> dict[str, str | None]:
    """The values that a file's folders give to its rows."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): None if value == _NULL else unquote(value)
        for name, mark, value in pairs
        if name and mark
    }


def infer(texts: Collection[str | None]) -> pa.DataType:
    """Integers or dates if all are spelled as such types would be; so `00417` stays text."""
    values = {text for text in texts if text is not None}
    if not values:
        return pa.null()
    if all(_INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 for text in values):
        return pa.int64()
    return pa.date32() if all(map(_is_date, values)) else pa.string()


def _is_date(text: str) -> bool:
    try:
        return datetime.date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def can_name_folders(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_integer, types.is_boolean, types.is_date32, types.is_string, types.is_null)
    return kind == pa.large_string() or any(test(kind) for test in tests)
