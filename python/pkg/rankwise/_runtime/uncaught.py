"""Ends a job after one rank's uncaught exception or failing exit, instead of letting it hang."""

import atexit
import contextlib
import functools
import gc
import os
import sys
import threading
from collections.abc import Callable
from types import TracebackType
from typing import NoReturn

from rankwise._runtime import errors, launchers

# Off in pytest, whose ranks each report a failed test by their status, and at their own pace.
watch_exit_status = True


def install_if_rank() -> None:
    """Cover a rank from the import on. A process that is alone keeps Python's own hooks."""
    if launchers.evidence() or _job_size() > 1:
        install()


@functools.cache
def install() -> None:
    """Chain to `sys.excepthook`, which notebooks do not call for a cell's errors."""
    previous, process = sys.excepthook, os.getpid()
    pending: list[SystemExit] = []

    def leave(error: BaseException) -> None:
        atexit.unregister(at_exit)
        if os.getpid() == process and not (hasattr(sys, "ps1") or sys.flags.inspect):
            _leave(error)

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        try:
            previous(kind, error, trace)
        finally:
            leave(error)

    def on_failing_exit(error: SystemExit) -> object:
        """Gives the code that Python is to act on."""
        code = error.code
        threads = [t for t in threading.enumerate() if t is not threading.current_thread()]
        if all(thread.daemon for thread in threads):
            pending.append(error)  # the program's exit handlers may still communicate
            return code
        # Python would first wait for those threads, and they perhaps for this one.
        if not isinstance(code, int):
            print(code, file=sys.stderr)
        leave(error)
        return _status(error)

    def at_exit() -> None:
        trace = getattr(sys, "last_traceback", None)
        if pending:
            leave(pending[0])
        # The program has replaced the hook, as typer and rich do. pytest and IPython also set
        # this, for exceptions that did not reach the top frame.
        elif trace and trace.tb_frame.f_back is None and sys.last_value:
            leave(sys.last_value)

    sys.excepthook = hook
    atexit.register(at_exit)
    _watch_system_exit(on_failing_exit)


def _watch_system_exit(on_failure: Callable[[SystemExit], object]) -> None:
    """Learn of a `SystemExit` that reaches the top with a status other than 0.

    Python has no hook for that, and MPI_Finalize blocks before C's exit handlers see the status.
    But the interpreter reads the exception's `code`, and is the only reader without a frame.
    """
    import ctypes

    attributes = gc.get_referents(vars(SystemExit))[0]
    member = attributes["code"]

    def get(error: SystemExit) -> object:
        code = member.__get__(error)
        is_final = sys._getframe().f_back is None
        in_main = threading.current_thread() is threading.main_thread()
        if is_final and in_main and watch_exit_status and code not in (None, 0):
            return on_failure(error)
        return code

    attributes["code"] = property(get, member.__set__, member.__delete__, member.__doc__)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(SystemExit))
    if sys.version_info < (3, 12):  # whose sys.exit makes no exception object unless one is caught
        for names in (vars(sys.modules["__main__"]), vars(sys)):
            names.update({name: _exit for name, value in names.items() if value is sys.exit})


def _exit(status: object = None, /) -> NoReturn:
    """Exit the interpreter by raising SystemExit(status)."""
    raise SystemExit if status is None else SystemExit(status)


def _job_size() -> int:
    """The number of ranks if MPI is running, else 0. It does not start MPI."""
    mpi = sys.modules.get("mpi4py.MPI")
    running = mpi and mpi.Is_initialized() and not mpi.Is_finalized()
    return int(mpi.COMM_WORLD.Get_size()) if mpi and running else 0


def _status(error: BaseException) -> int:
    return error.code if isinstance(error, SystemExit) and isinstance(error.code, int) else 1


def _leave(error: BaseException) -> None:
    from rankwise._runtime import core, startup

    for stream in (sys.stdout, sys.stderr):  # MPI_Abort would lose what they hold
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    if _job_size() > 1:
        startup.bind(sys.modules["mpi4py.MPI"])
    elif not core.load.cache_info().currsize:
        return
    fault = errors.to_peer_fault(error, "exited", "left the program after an uncaught")
    core.call("rw_leave", {"error": fault, "status": _status(error)})
