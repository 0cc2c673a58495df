"""A wrapper's link to the core's channel for one communicator."""

import math
import numbers
import os
import threading
import weakref
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from rankwise._runtime import core, errors, startup

if TYPE_CHECKING:
    from mpi4py import MPI

CommLike: TypeAlias = "Channel | MPI.Intracomm | None"

_PROFILE = os.environ.get("RANKWISE_PROFILE", "").strip()


class _Turn:
    """Keeps the steps of one thread's collective call together."""

    def __init__(self) -> None:
        self.lock = threading.RLock()


# The timeout that the program last gave for each channel, for calls that get no rw.Comm.
given_timeouts: dict[int, float] = {}
_world: "Channel | None" = None
_turns: weakref.WeakValueDictionary[int, _Turn] = weakref.WeakValueDictionary()


def _unlock_after_fork() -> None:
    """Lets a child reach the core's refusal, although another thread was in a call."""
    for turn in _turns.values():
        turn.lock = threading.RLock()


os.register_at_fork(after_in_child=_unlock_after_fork)


class Channel:
    """The part of `Comm` that collective calls are built on."""

    _handle = 0
    _timeout = 0.0
    _member: core.Handle | None = None  # of a thread, whose channel lives as long as it does

    def __init__(self, mpi_comm: CommLike = None, *, timeout: float | None = None) -> None:
        if isinstance(mpi_comm, Channel):
            vars(self).update(vars(mpi_comm))
            self._timeout = mpi_comm._timeout if timeout is None else _seconds(timeout)
            return
        self._mpi = startup.world() if mpi_comm is None else mpi_comm
        options = {} if self._mpi is None else {"mpi_comm": startup.handle_of(self._mpi)}
        try:
            self._timeout = _default_timeout() if timeout is None else _seconds(timeout)
        finally:  # even with a bad timeout: at first use, the others are waiting for this rank
            self._attach(core.call("rw_comm_open", options, comm=self).value)
        if timeout is not None:
            given_timeouts[self._handle] = self._timeout
        if _world is None and self._mpi == startup.world():
            _remember_world(self)
        if _PROFILE not in ("", "0"):
            from rankwise._profile import whole_job

            whole_job.note_channel(self, _PROFILE)

    def _attach(self, facts: dict[str, Any]) -> None:
        self._handle = facts["comm"]
        self._rank: int = facts["rank"]
        self._size: int = facts["size"]
        self._local_rank: int = facts["local_rank"]
        self._local_size: int = facts["local_size"]
        self._turn = _turns.setdefault(self._handle, _Turn())

    @property
    def rank(self) -> int:
        """Local. This rank's number, from 0."""
        return self._rank

    @property
    def size(self) -> int:
        """Local. The number of ranks."""
        return self._size

    @property
    def local_rank(self) -> int:
        """Local. This rank's number among those on its node."""
        return self._local_rank

    @property
    def local_size(self) -> int:
        """Local. The number of ranks on this node."""
        return self._local_size

    @property
    def mpi(self) -> "MPI.Intracomm | None":
        """Local. The mpi4py communicator, or None if there is no MPI library."""
        return self._mpi

    @property
    def timeout(self) -> float | None:
        """Local. Seconds that a call waits for the other ranks to arrive; None for no limit."""
        return self._timeout or None

    def _agree(self, name: str) -> None:
        """End a step that may have failed on some ranks, so that all raise."""
        core.call("rw_comm_agree", {"name": name}, comm=self._patient())

    def _patient(self) -> "Channel":
        """This channel for a call's later steps: all ranks have arrived, so no timeout applies."""
        return Channel(self, timeout=math.inf) if self._timeout else self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a communicator cannot be pickled or copied; make one on each rank")


def channel_of(comm: CommLike) -> Channel:
    """The channel that a `comm=` argument names. Collective on first use, then local."""
    if isinstance(comm, Channel):
        return comm
    channel = Channel(comm)
    channel._timeout = given_timeouts.get(channel._handle, channel._timeout)
    return channel


def _remember_world(channel: Channel) -> None:
    global _world
    _world = Channel(channel)


def open_world() -> Channel | None:
    """Local. The channel of all ranks, if it has been opened and can still be used."""
    mpi = startup.module() if _world else None
    return None if _world is None or (mpi and mpi.Is_finalized()) else channel_of(None)


def _seconds(timeout: object, name: str = "timeout") -> float:
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real):
        raise errors.error("type", f"{name} must be a number of seconds, not {timeout!r}")
    seconds = float(timeout)
    if not seconds > 0:
        raise errors.error("value", f"{name} must be above 0 seconds, not {timeout!r}")
    return 0.0 if math.isinf(seconds) else seconds


def _default_timeout() -> float:
    text = os.environ.get("RANKWISE_TIMEOUT", "").strip()
    try:
        seconds: object = float(text or math.inf)
    except ValueError:
        raise errors.error(
            "value", f"RANKWISE_TIMEOUT must be a number of seconds, not {text!r}"
        ) from None
    return _seconds(seconds, "RANKWISE_TIMEOUT")
