"""Makes each public call one row of the running profiles, however many steps of the core it takes.

A step outside any recorded call is a row by itself, so a call of one step needs nothing from here.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from rankwise import _native

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

running: set[int] = set()  # the handles of the profiles that have been started


def row_name(function: Callable[..., object]) -> str:
    """The name that users know a function by. The empty one joins the row of the call before."""
    owner, _, name = function.__qualname__.rpartition("<locals>.")[2].rpartition(".")
    if name == "__enter__":
        return ""
    if name == "__init__":
        return owner
    return f"{owner}.{name}" if name.startswith("__") else name.lstrip("_")


def recorded(
    function: Callable[Parameters, Result], name: str | None = None
) -> Callable[Parameters, Result]:
    """Record a public call that is not `collective`, which records its calls itself.

    With the name "", the function goes on with the call before, and adds to its row.
    """
    row = row_name(function) if name is None else name

    @functools.wraps(function)
    def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if running:
            return _native.recorded_call(row, function, args, kwargs)
        return function(*args, **kwargs)

    return wrapper


def count_file_bytes(size: int) -> None:
    """Add bytes that Python code read or wrote to the call that this thread is in."""
    if running:
        _native.count_file_bytes(size)
