"""Reports a long wait, when the core asks for it in the middle of a call."""

import contextlib
import os
import sys
from types import FrameType

from rankwise._runtime import errors

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def report(operation: str, words: str) -> None:
    """Write one line that names the waiting call and where the program made it."""
    import traceback

    call, place = operation, ""
    for frame, line in traceback.walk_stack(sys._getframe(1)):
        code = frame.f_code
        if code.co_filename.startswith(_PACKAGE):
            call = _public_name(frame) or call
        elif code.co_filename != contextlib.__file__:
            place = f" at {code.co_filename}:{line}"
            break
    with contextlib.suppress(AttributeError, OSError, ValueError):  # it must not harm the wait
        sys.stderr.write(
            f"rankwise: {call}{place} {words}, and goes on waiting "
            f"(seen from rank {errors.world_rank})\n"
        )
        sys.stderr.flush()


def _public_name(frame: FrameType) -> str | None:
    """The name of a frame's function, if that could be what the program called."""
    name = frame.f_code.co_name
    if "<" in frame.f_code.co_qualname:  # a decorator's wrapper
        return None
    if name.startswith("__") and "self" in frame.f_locals:
        owner = type(frame.f_locals["self"]).__name__.replace("Channel", "Comm")
        return owner if name == "__init__" else f"{owner}.{name}"
    is_plumbing = name.startswith("_") or "._runtime." in frame.f_globals["__name__"]
    return None if is_plumbing else name
