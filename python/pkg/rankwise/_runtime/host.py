"""What the core asks of Python in the middle of a call: about stalls, and about threads."""

import contextlib
import os
import re
import sys
import threading
import time
import traceback
import weakref
import zlib
from pathlib import Path
from types import FrameType

from rankwise._runtime import errors

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_POOLED = 1  # the bit that marks a pool's worker
_SECONDS_TO_SETTLE = 0.25  # for a thread that has started another to get to its join
# Where a thread only waits for others to finish, or for work.
_PARKED = re.compile(
    r"/(threading\.py:(join|_shutdown)|selectors\.py:select"
    r"|concurrent/futures/_base\.py:(result|exception|wait|as_completed)"
    r"|multiprocessing/pool\.py:wait)$"
)
_WORKER_LOOPS = ("/concurrent/futures/thread.py:_worker", "/multiprocessing/pool.py:worker")

_numbers: weakref.WeakKeyDictionary[threading.Thread, int] = weakref.WeakKeyDictionary()


def report_stall(operation: str, words: str) -> None:
    """Write one line that names the waiting call and where the program made it."""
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


def thread_number(thread: threading.Thread | None = None) -> int:
    """A number for a thread that is the same on ranks that start the same threads."""
    thread = thread or threading.current_thread()
    if thread is threading.main_thread():
        return 0
    if thread not in _numbers:
        namesakes = [other for other in threading.enumerate() if other.name == thread.name]
        name = f"{thread.name} {namesakes.index(thread) if thread in namesakes else 0}"
        in_pool = getattr(getattr(thread, "_target", None), "__name__", "") in ("_worker", "worker")
        _numbers[thread] = zlib.crc32(name.encode(errors="replace")) << 2 | 2 | _POOLED * in_pool
    return _numbers[thread]


def may_call(number: int) -> bool:
    """Whether that thread is running here, and does not soon end or wait for another."""
    deadline = time.monotonic() + _SECONDS_TO_SETTLE
    while any(thread_number(t) == number and not _is_parked(t) for t in threading.enumerate()):
        if time.monotonic() > deadline:
            return True
        time.sleep(0.001)
    return False


def _is_parked(thread: threading.Thread) -> bool:
    top = sys._current_frames().get(thread.ident or 0)
    if top is None:
        return False  # it is about to start
    places = [f"{f.f_code.co_filename}:{f.f_code.co_name}" for f, _ in traceback.walk_stack(top)]
    is_idle_worker = places[0].endswith(_WORKER_LOOPS)
    return is_idle_worker or any(_PARKED.search(place) for place in places[:3])
