"""Ends a job of several ranks after an uncaught exception, instead of letting it hang."""

import contextlib
import os
import sys
from types import TracebackType

from rankwise import _core, _errors


def install() -> None:
    """Chain to `sys.excepthook`, which notebooks do not call for a cell's errors."""
    previous, process = sys.excepthook, os.getpid()

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        try:
            previous(kind, error, trace)
        finally:
            if os.getpid() == process and not (hasattr(sys, "ps1") or sys.flags.inspect):
                _leave(error)

    sys.excepthook = hook


def _leave(error: BaseException) -> None:
    for stream in (sys.stdout, sys.stderr):  # MPI_Abort would lose what they hold
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    fault = _errors.to_peer_fault(error, "exited", "left the program after an uncaught")
    _core.call("rw_leave", {"error": fault})
