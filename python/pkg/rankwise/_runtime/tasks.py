"""What the program's threads are doing, so that one thread's call is not taken for another's."""

import functools
import itertools
import re
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from types import FrameType
from typing import Any

# The parts of a task's number. rankwise.h describes the first and the last.
_POOLED, _NOT_MAIN = 1, 2
_ARGUMENTS = (1 << 26) - (1 << 2)
_FUNCTION = (1 << 48) - (1 << 26)
_SERIAL_SHIFT = 48

_SECONDS_TO_SETTLE = 0.25  # for a thread that has started another to get to its join
_SECONDS_TO_COMPUTE = 10.0  # for a busy task to show which communicator it uses
# Where a thread only waits for others to finish, or for work.
_PARKED = (
    r"/(threading\.py:(join|_shutdown)|selectors\.py:select"
    r"|concurrent/futures/_base\.py:(result|exception|wait|as_completed)"
    r"|multiprocessing/pool\.py:wait)$"
)
_ATTRIBUTE = "_rankwise_task"

_serials = itertools.count()


class _Task:
    """A thread or, as a pool's workers take whichever is next, one piece of a pool's work."""

    def __init__(self, number: int, arguments: tuple[object, ...]) -> None:
        from rankwise._runtime.channel import Channel

        self.number = number
        # The communicators that it was given or else used first, and those it made from them.
        self.own = {given._handle for given in arguments if isinstance(given, Channel)}
        self.last_used = 0
        self.job: object = None


def number_of_caller(comm: int) -> int:
    """A number that is alike on ranks that do the same, for a thread other than the main one."""
    task = _caller()
    task.last_used = comm
    task.own = task.own or {comm}
    return task.number


def note_split(parent: int, part: int) -> None:
    """A part of a task's own communicator is its own too."""
    if parent in (own := _caller().own):
        own.add(part)


def may_call(number: int, comm: int) -> bool:
    """Whether another task here could be the one that has that number on another rank."""
    me, since = _caller(), time.monotonic()
    for thread in threading.enumerate():
        rival = _task_in(thread, _stack(thread))
        if rival is None or rival is me or not _resembles(rival.number, number):
            continue
        by_arguments = bool(number & _POOLED) and (
            me.number & _ARGUMENTS == number & _ARGUMENTS != rival.number & _ARGUMENTS
        )
        while _is_running(rival, thread, stack := _stack(thread)):
            shares = comm in rival.own or comm == rival.last_used
            if rival.own and not shares and (comm in me.own or by_arguments):
                break
            is_busy = not (rival.own or by_arguments or any(map(_is_blocked, stack[:1])))
            if time.monotonic() - since > (_SECONDS_TO_COMPUTE if is_busy else _SECONDS_TO_SETTLE):
                if by_arguments and not shares:
                    break
                return True
            time.sleep(0.001)
    return False


def _resembles(a: int, b: int) -> bool:
    """The arguments of a pool's task may differ between ranks."""
    return (a ^ b) & (_FUNCTION | _NOT_MAIN | _POOLED) == 0 if a & _POOLED else a == b


def _is_running(task: _Task, thread: threading.Thread, stack: list[FrameType]) -> bool:
    is_parked = any(re.search(_PARKED, _place(frame)) for frame in stack[:3])
    return thread in threading.enumerate() and _task_in(thread, stack) is task and not is_parked


def _is_blocked(top: FrameType) -> bool:
    """Whether it may well be waiting for the caller: for an event, or its turn at a channel."""
    return _place(top).endswith("/threading.py:wait") or "_turn" in top.f_code.co_names


def _caller() -> _Task:
    thread = threading.current_thread()
    task: _Task | None = vars(thread).get(_ATTRIBUTE)
    if task is None or task.number & _POOLED:
        task = _task_in(thread, list(_frames(sys._getframe().f_back)))
    return task or _Task(_NOT_MAIN, ())  # a pool's initializer


def _task_in(thread: threading.Thread, stack: list[FrameType]) -> _Task | None:
    """None for an idle worker."""
    pool = getattr(getattr(thread, "_target", None), "__module__", "")
    if pool == "concurrent.futures.thread":
        return _task_of_future(_locals_at(stack, "/futures/thread.py:run").get("self"))
    if pool == "multiprocessing.pool":
        return _task_of_job(thread, _locals_at(stack, "/pool.py:worker").get("task"))
    if _ATTRIBUTE not in vars(thread):
        namesakes = [other for other in threading.enumerate() if other.name == thread.name]
        name = f"{thread.name} {namesakes.index(thread) if thread in namesakes else 0}"
        number = 0 if thread is threading.main_thread() else _hash(name) << 2 | _NOT_MAIN
        arguments = tuple(getattr(thread, "_args", ()))
        vars(thread).setdefault(_ATTRIBUTE, _Task(number, arguments))
    task: _Task = vars(thread)[_ATTRIBUTE]
    return task


def _task_of_future(item: Any) -> _Task | None:
    if item is None or item.future.done():
        return None
    if _ATTRIBUTE not in vars(item):
        work = getattr(item, "task", None) or (item.fn, item.args, item.kwargs)
        vars(item).setdefault(_ATTRIBUTE, _pooled_task(*work))
    task: _Task = vars(item)[_ATTRIBUTE]
    return task


def _task_of_job(thread: threading.Thread, work: Any) -> _Task | None:
    if not work:
        return None
    task: _Task | None = vars(thread).get(_ATTRIBUTE)
    if task is None or task.job != work[:2]:
        task = vars(thread)[_ATTRIBUTE] = _pooled_task(*work[2:])
        task.job = work[:2]
    return task


def _pooled_task(function: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> _Task:
    while isinstance(function, functools.partial):
        args, kwargs = (*function.args, *args), function.keywords | kwargs
        function = function.func
    arguments = (*args, *kwargs.values())
    number = _hash(_words(function)) << 26 & _FUNCTION | _hash(_words(arguments)) << 2 & _ARGUMENTS
    number |= next(_serials) % (1 << 16) << _SERIAL_SHIFT | _NOT_MAIN | _POOLED
    return _Task(number, (getattr(function, "__self__", None), *arguments))


def _words(value: Any, depth: int = 4) -> str:
    """As much of a value as is cheap to tell, and does not depend on its address."""
    if type(value) in (str, bytes):
        return repr(value[:200])
    if type(value) in (int, float, bool):
        return str(hash(value))
    if type(value) is tuple and depth:
        return str([_words(part, depth - 1) for part in value[:16]])
    return str(getattr(value if callable(value) else None, "__qualname__", ""))


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _stack(thread: threading.Thread) -> list[FrameType]:
    return list(_frames(sys._current_frames().get(thread.ident or 0)))


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _locals_at(stack: list[FrameType], place: str) -> Any:
    return next((frame.f_locals for frame in stack[-5:] if _place(frame).endswith(place)), {})


def _place(frame: FrameType) -> str:
    return f"{frame.f_code.co_filename}:{frame.f_code.co_name}"
