"""Shows a collective call's warnings once."""

import inspect
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from rankwise._runtime.channel import Channel
from rankwise._runtime.errors import TableWarning, warning_expectations

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


def warn(call: str, messages: Iterable[str], channel: Channel) -> None:
    """Collective. Warn on rank 0, where a filter may make a warning an error for all ranks."""
    if channel.rank == 0 or warning_expectations:
        for message in messages:
            warnings.warn(message, TableWarning, stacklevel=_callers_level())
    channel._agree(f"{call}: done")


def _callers_level() -> int:
    """The `stacklevel` of the first frame outside this package, seen from the one that asks."""
    level, frame = 0, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    return level
