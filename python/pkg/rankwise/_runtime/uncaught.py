"""Ends a job of several ranks after an uncaught exception, instead of letting it hang."""

import atexit
import contextlib
import os
import sys
from types import TracebackType

from rankwise._runtime import core, errors


def install() -> None:
    """Chain to `sys.excepthook`, which notebooks do not call for a cell's errors."""
    previous, process = sys.excepthook, os.getpid()

    def leave(error: BaseException) -> None:
        atexit.unregister(at_exit)
        if os.getpid() == process and not (hasattr(sys, "ps1") or sys.flags.inspect):
            _leave(error)

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        try:
            previous(kind, error, trace)
        finally:
            leave(error)

    def at_exit() -> None:
        """For a program that has since replaced the hook, as typer and rich do."""
        trace = getattr(sys, "last_traceback", None)
        # pytest and IPython also set this, for exceptions that did not reach the top frame.
        if trace and trace.tb_frame.f_back is None and sys.last_value:
            leave(sys.last_value)

    sys.excepthook = hook
    atexit.register(at_exit)


def _leave(error: BaseException) -> None:
    for stream in (sys.stdout, sys.stderr):  # MPI_Abort would lose what they hold
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    fault = errors.to_peer_fault(error, "exited", "left the program after an uncaught")
    core.call("rw_leave", {"error": fault})
