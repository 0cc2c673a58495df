"""Keeps a member's thread that dies of an exception from hanging the other members."""

import functools
import threading
import traceback

from rankwise._runtime import core, errors
from rankwise._runtime.channel import Channel


@functools.cache
def watch() -> None:
    """Have a thread that dies tell the others, through the member that its functions hold."""
    previous = threading.excepthook

    def hook(failure: threading.ExceptHookArgs) -> None:
        previous(failure)
        for frame, _ in traceback.walk_tb(failure.exc_traceback):
            for value in frame.f_locals.values():
                if isinstance(value, Channel) and value._member and failure.exc_value:
                    if not errors.is_told(failure.exc_value):
                        fault = errors.to_peer_fault(failure.exc_value)
                        core.call("rw_comm_interrupt", {"error": fault}, comm=value)
                    return

    threading.excepthook = hook
