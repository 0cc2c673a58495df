"""The exceptions, and their form as the core's faults."""

import os
import traceback as tracebacks
from collections.abc import Sequence
from typing import Any

Fault = dict[str, Any]

world_rank = 0  # whom a local error blames; set once MPI is bound
# The `pytest.warns` blocks that are open. Inside one, not only rank 0 shows a TableWarning.
warning_expectations: list[object] = []


class Error(Exception):
    """The base of every error of rankwise.

    Each is also the built-in that describes it, such as `FileNotFoundError` or `ValueError`.
    `rank` is the lowest rank at fault.
    """

    __module__ = "rankwise"
    rank: int = 0
    traceback: str = ""

    def __str__(self) -> str:
        # KeyError would quote the message, and OSError would replace it.
        message = Exception.__str__(self)
        return f"{message}\n\n{self.traceback.rstrip()}" if self.traceback else message

    def __reduce__(self) -> tuple[Any, ...]:
        cls = type(self)
        bases = cls.__bases__ if "_combined" in vars(cls) else (cls, Exception)
        of_os = ("errno", "strerror", "filename") if isinstance(self, OSError) else ()
        state = vars(self) | {name: getattr(self, name) for name in of_os}
        return _build, (*bases, *self.args), state


class ParseError(Error, ValueError):
    """A table's text is wrong at `line` (from 1) of the file `path`."""

    __module__ = "rankwise"
    path: str | None = None
    line: int | None = None


class NcError(Error, RuntimeError):
    """The NetCDF library refused, with the status `code`."""

    __module__ = "rankwise"
    code: int = 0


class MismatchError(Error, ValueError):
    """Ranks made different calls, or differ in an argument that must agree.

    `rank` is the lowest that differs from rank 0.
    """

    __module__ = "rankwise"


class PeerError(Error, RuntimeError):
    """Another rank's own code raised; `traceback` is its traceback, as text."""

    __module__ = "rankwise"


class RankExited(PeerError):
    """Another rank has left the program. The communicator cannot be used again."""

    __module__ = "rankwise"


class CollectiveTimeout(Error, TimeoutError):
    """The ranks in `missing` never arrived. Call `comm.reset()` on all ranks to go on."""

    __module__ = "rankwise"
    missing: Sequence[int] = ()


class TableWarning(UserWarning):
    """A table was read or taken as defined, but perhaps not as meant."""

    __module__ = "rankwise"


_OWN_KINDS: dict[str, type[Error]] = {
    "parse": ParseError,
    "netcdf": NcError,
    "mismatch": MismatchError,
    "peer": PeerError,
    "exited": RankExited,
    "timeout": CollectiveTimeout,
}
_BUILTIN_KINDS: dict[str, type[Exception]] = {
    "warning": TableWarning,
    "key": KeyError,
    "index": IndexError,
    "overflow": OverflowError,
    "memory": MemoryError,
    "os": OSError,
    "import": ImportError,
    "type": TypeError,
    "value": ValueError,
    "runtime": RuntimeError,
}


def _make_class(own: type[Error], builtin: type[Exception]) -> type[Error]:
    """A class that is ours and a built-in, named for the more telling of the two."""
    if issubclass(own, builtin):
        return own
    name = (builtin if own is Error else own).__name__
    return type(name, (own, builtin), {"__module__": "rankwise", "_combined": True})


_classes: dict[tuple[type[Error], type[Exception]], type[Error]] = {}


def _build(own: type[Error], builtin: type[Exception], *args: object) -> Error:
    if (own, builtin) not in _classes:
        _classes.setdefault((own, builtin), _make_class(own, builtin))
    return _classes[own, builtin](*args)


def from_fault(fault: Fault) -> Error:
    """The exception for an error of the core."""
    kind, errno = fault["kind"], fault.get("errno", 0)
    own = _OWN_KINDS.get(kind, Error)
    builtin = _BUILTIN_KINDS.get(fault.get("also") or kind, RuntimeError if own is Error else own)
    if errno:
        builtin = type(OSError(errno, ""))
    error = _build(own, builtin, fault["message"])
    for field in ("rank", "path", "line", "code", "traceback"):
        if field in fault:
            setattr(error, field, fault[field])
    if errno and isinstance(error, OSError):
        error.errno, error.strerror, error.filename = errno, os.strerror(errno), fault.get("path")
    if isinstance(error, CollectiveTimeout):
        error.missing = fault.get("missing", [])
    if fault.get("shared"):
        mark_told(error)
    else:
        error.rank = world_rank
    return error


def error(kind: str, message: str, **fields: object) -> Error:
    """A local error of one of the core's kinds, such as "value" or "type"."""
    return from_fault({"kind": kind, "message": message, **fields})


def to_fault(exception: BaseException) -> Fault:
    """An error met while converting a call's arguments, as all ranks should raise it."""
    builtin = next((k for k, cls in _BUILTIN_KINDS.items() if isinstance(exception, cls)), None)
    own = next((k for k, cls in reversed(_OWN_KINDS.items()) if isinstance(exception, cls)), None)
    fault: Fault = {"kind": own or builtin or "runtime", "message": _describe(exception)}
    if builtin and own:
        fault["also"] = builtin
    if builtin is None:
        fault["message"] = f"{type(exception).__name__}: {fault['message']}"
    if isinstance(exception, OSError) and isinstance(exception.errno, int):
        fault["errno"] = exception.errno
    if isinstance(exception, Error):
        fields = vars(exception)
        fault |= {key: fields[key] for key in ("path", "line", "code") if key in fields}
    return fault


def to_peer_fault(exception: BaseException, kind: str = "peer", verb: str = "raised") -> Fault:
    """An exception of the user's own code, as the other ranks should see it."""
    headline = _describe(exception).partition("\n")[0]
    return {
        "kind": kind,
        "message": f"{verb} {type(exception).__name__}: {headline}".removesuffix(": "),
        "traceback": "".join(tracebacks.format_exception(exception)),
    }


def _describe(exception: BaseException) -> str:
    try:
        return str(exception)
    except Exception:  # the other ranks must hear of it all the same
        return "(its str() failed)"


def mark_told(exception: BaseException) -> None:
    """Note that the other ranks know of this exception, or will without an agreement."""
    vars(exception)["_rankwise"] = "told"


def mark_own(exception: BaseException) -> None:
    """Note that the user's own code raised this exception."""
    vars(exception)["_rankwise"] = "own"


def is_told(exception: BaseException) -> bool:
    return vars(exception).get("_rankwise") == "told"


def is_own(exception: BaseException) -> bool:
    return vars(exception).get("_rankwise") == "own"
