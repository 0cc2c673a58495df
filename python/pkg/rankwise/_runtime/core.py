"""Loads the Go core on first use, and calls the operations of rankwise.h."""

import atexit
import contextlib
import functools
import json
import os
import resource
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol

from rankwise import _native
from rankwise._runtime import errors, launchers, openmp, stalls, tasks

if TYPE_CHECKING:
    import pyarrow as pa

# Go's runtime and its threads reserve about 1600 MiB; with less, it may end the process.
_ADDRESS_SPACE = 1750 << 20


class Ranks(Protocol):
    """What a call needs of a communicator."""

    _handle: int
    _timeout: float


class Handle:
    """An object of the core, freed when this is."""

    def __init__(self, number: int) -> None:
        self.number = number
        self._free = _native.release  # the module's names may be gone by interpreter exit

    def release(self) -> None:
        number, self.number = self.number, 0
        self._free(number)

    __del__ = release

    def __reduce__(self) -> NoReturn:
        raise TypeError("this object belongs to one process, and cannot be pickled or copied")


# json.dumps and json.loads take twice as long over a call's few options.
_to_json = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().raw_decode


class Reply(NamedTuple):
    value: Any
    buffers: list[_native.Buffer]
    batches: "list[pa.RecordBatch]"


def call(
    name: str,
    options: Mapping[str, object] | None = None,
    *,
    comm: Ranks | None = None,
    handle: Handle | int = 0,
    arrays: Iterable[object] = (),
    batches: "Iterable[pa.RecordBatch]" = (),
    progress: Callable[[int, int], object] | None = None,
    combine: Callable[[bytearray, bytearray], bytes] | None = None,
) -> Reply:
    """Run one operation with the GIL released, and raise its error."""
    load()
    text, buffers, pairs = _native.call(
        name,
        None if options is None else _to_json(options),
        comm._handle if comm else 0,
        comm._timeout if comm else 0.0,
        handle if isinstance(handle, int) else handle.number,
        tuple(arrays),
        tuple(batch.__arrow_c_array__() for batch in batches) if batches else (),
        progress,
        combine,
    )
    value = text and _from_json(text.decode(errors="surrogatepass"))[0]
    return Reply(value, buffers, list(map(_import_batch, pairs)))


class _Capsules:
    def __init__(self, pair: tuple[object, object]) -> None:
        self.pair = pair

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.pair


def _import_batch(pair: tuple[object, object]) -> "pa.RecordBatch":
    import pyarrow as pa

    return pa.record_batch(_Capsules(pair))


@functools.cache
def load() -> None:
    """Start the Go runtime."""
    _check_address_space()
    path = os.path.join(os.path.dirname(_native.__file__), "librankwise.so")
    notice = _seconds_to_notice()
    with openmp.unpinned() as cpus:
        main_thread = threading.main_thread().ident or 0
        _native.load(os.fsencode(path), _raise_failure, stalls.report, tasks, main_thread)
    atexit.register(_native.note_exit)
    settings = json.dumps({"notice": notice, "cpus": cpus})
    _native.call("rw_configure", settings, 0, 0.0, 0, (), (), None, None)


def _seconds_to_notice() -> float | None:
    text = os.environ.get("RANKWISE_NOTICE", "").strip()
    with contextlib.suppress(ValueError):
        if not text or float(text) >= 0:
            return min(float(text), 1e9) if text else None
    raise errors.error("value", f"RANKWISE_NOTICE must be a number of seconds, not {text!r}")


def _check_address_space() -> None:
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return
    used = int(launchers.proc_file("self", "statm").split()[0]) * resource.getpagesize()
    if limit < used + _ADDRESS_SPACE:
        raise errors.error(
            "memory",
            f"the limit on address space (ulimit -v) is {limit >> 20} MiB, and rankwise needs "
            f"{(used + _ADDRESS_SPACE) >> 20} MiB here, most of it only reserved; raise the limit",
        )


def _raise_failure(text: bytes | None, raised: BaseException | None) -> NoReturn:
    """Raise the core's error, or what a signal handler raised meanwhile."""
    if raised is None:
        raise errors.from_fault(json.loads(text or b""))
    if text and (fault := json.loads(text)).get("shared"):
        explain_interrupt(raised, fault["message"])
    raise raised


def explain_interrupt(exception: BaseException, message: str) -> None:
    """Add the core's advice to an exception of which the other ranks have been told."""
    errors.mark_told(exception)
    if isinstance(exception, KeyboardInterrupt) and not exception.args:
        exception.args = (message,)
    else:
        exception.add_note(message)
