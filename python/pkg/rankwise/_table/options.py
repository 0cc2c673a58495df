"""The readers' arguments, turned into the core's options."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from rankwise._context import worker_count
from rankwise._convert import arguments
from rankwise._convert.arguments import PathLike, flag, integer, optional, text, texts
from rankwise._runtime.channel import Channel

Files: TypeAlias = PathLike | Iterable[PathLike]
Class: TypeAlias = str | pa.DataType | None
Classes: TypeAlias = Class | Sequence[Class] | Mapping[str, Class] | pa.Schema
ReadMethod: TypeAlias = Literal["gbd", "common"]
BalanceMethod: TypeAlias = Literal["block", "block0", "block.cyclic"]


def core_options(
    call: str, default_sep: str, given: dict[str, Any], channel: Channel
) -> dict[str, Any]:
    """`given` has a public call's arguments by name."""

    def each(convert: Callable[[str, object], object], names: str) -> dict[str, object]:
        return {name: convert(name, given[name]) for name in names.split() if name in given}

    return {
        "call": call,
        "default_sep": default_sep,
        "files": arguments.paths("file", given["file"]),
        **each(flag, "header flush skip_empty_rows allow_escapes parse_dates union_by_name"),
        **each(optional(flag), "check_names fill strip_white blank_lines_skip"),
        **each(text, "quote comment_char read_method balance_method"),
        **each(optional(text), "sep dec thousands filename"),
        **each(integer, "nrows batch_bytes"),
        **each(optional(integer), "skip"),
        **each(optional(texts), "na_strings col_names columns"),
        **each(optional(_run), "rows"),
        **_classes(given["col_classes"]),
        **_date_formats(given["date_format"]),
        "file_encoding": _one_encoding(given["file_encoding"], given["encoding"]),
        "threads": worker_count(given["context"], channel),
        **kernel_option(),
    }


def kernel_option() -> dict[str, str]:
    return {"kernel": os.environ.get("RANKWISE_KERNEL", "")}


def _class_name(value: object) -> str | None:
    if isinstance(value, pa.DataType):
        return "float32" if value == pa.float32() else str(value)
    if value is not None and not isinstance(value, str):
        raise arguments.wrong_type("each class in col_classes", "a name or an Arrow type", value)
    return optional(text)("each class in col_classes", value)


def _classes(classes: object) -> dict[str, object]:
    if isinstance(classes, pa.Schema):
        classes = dict(zip(classes.names, classes.types, strict=True))
    if isinstance(classes, Mapping):
        named = {text("each key of col_classes", k): _class_name(c) for k, c in classes.items()}
        return {"col_classes_by_name": named}
    if classes is None or isinstance(classes, pa.DataType):
        classes = [] if classes is None else [classes]
    listed = arguments.items(
        "col_classes", "a class name, an Arrow type, a list or a dict", classes
    )
    return {"col_classes": [_class_name(each) for each in listed]}


def _date_formats(formats: object) -> dict[str, object]:
    if not isinstance(formats, Mapping):
        return {"date_format": optional(text)("date_format", formats)}
    what = "each key and value of date_format"
    return {"date_format_by_name": {text(what, k): text(what, v) for k, v in formats.items()}}


def _one_encoding(file_encoding: object, encoding: object) -> str:
    first, second = text("file_encoding", file_encoding), text("encoding", encoding)
    if first and second and first.lower() != second.lower():
        raise ValueError(f"file_encoding is {first!r} but encoding is {second!r}; give only one")
    return first or second


def _run(name: str, value: object) -> list[int]:
    wanted = "a pair (start, stop)"
    if isinstance(value, range):  # range(0, 2) would pass for the pair (0, 1)
        raise arguments.wrong_type(name, wanted, value)
    ends = arguments.items(name, wanted, value)
    if len(ends) != 2:
        raise ValueError(f"{name} must be {wanted}, not a sequence of length {len(ends)}")
    return [integer(f"each end of {name}", end) for end in ends]
