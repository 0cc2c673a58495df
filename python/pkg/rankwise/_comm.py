"""The public communicator."""

import builtins
import functools
import math
import operator
from types import TracebackType
from typing import Any, NamedTuple, Self, SupportsIndex, overload

from rankwise._operands import Operands
from rankwise._runtime import core, tasks, thread_deaths, uncaught
from rankwise._runtime.channel import given_timeouts
from rankwise._runtime.collective import collective, leave_block


class Traffic(NamedTuple):
    """What one rank has sent to the others: data, agreements and notices alike."""

    messages: int
    bytes: int
    off_node_bytes: int


class Comm(Operands):
    """Ranks that act together. Collective the first time for an MPI communicator, then local.

    `mpi_comm` is an mpi4py intracommunicator, or None for all ranks of the job. `timeout` is how
    many seconds a call waits for the other ranks to arrive; the default is the variable
    `RANKWISE_TIMEOUT`, else no limit. The timeout last given for an MPI communicator also covers
    calls that get no `Comm`, such as `read_csv` without `comm=`.

    All wrappers of one MPI communicator share a private duplicate of it, so the library's
    messages never meet the program's own.
    """

    __module__ = "rankwise"

    def print(self, *values: object, **options: Any) -> None:
        """Local. The built-in `print`, on rank 0 only, and flushed."""
        if self.rank == 0:
            options.setdefault("flush", True)
            builtins.print(*values, **options)

    @property
    def traffic(self) -> Traffic:
        """Local. What this rank has sent on this communicator so far."""
        return Traffic(**core.call("rw_comm_traffic", comm=self).value)

    @overload
    def split(self, color: SupportsIndex, key: SupportsIndex = 0) -> Self: ...
    @overload
    def split(self, color: SupportsIndex | None, key: SupportsIndex = 0) -> Self | None: ...
    @collective
    def split(self, color: SupportsIndex | None, key: SupportsIndex = 0) -> Self | None:
        """Collective. A communicator of the ranks that give this `color`, or None for None.

        Its ranks are in the order of `key`, then of their ranks here. It keeps the timeout, and
        is freed some time after its last use.
        """
        color = None if color is None else _c_int("color", color, lowest=0)
        key = _c_int("key", key, lowest=-(2**31))
        return self._part("split", color, key)

    @collective
    def dup(self) -> Self:
        """Collective. A communicator of the same ranks, whose calls never meet this one's.

        It keeps the timeout. Give one to each thread that makes collective calls.
        """
        part = self._part("dup", 0, 0)
        assert part is not None
        return part

    def _part(self, name: str, color: int | None, key: int) -> Self | None:
        if self._member:
            raise ValueError(
                f"{name}: this communicator is made of threads; "
                f"call {name} on the one it came from, and then threads"
            )
        core.call("rw_comm_agree", {"name": name}, comm=self)
        if self._mpi is None:
            return None if color is None else type(self)(self)
        from rankwise._runtime import subcommunicators

        made = subcommunicators.split(self._mpi, color, key)
        if made is None:
            return None
        part = type(self)(made, timeout=math.inf)  # all ranks have arrived
        del given_timeouts[part._handle]
        part._timeout = self._timeout
        tasks.note_split(self._handle, part._handle)
        return part

    @collective
    def barrier(self) -> None:
        """Collective. Wait until every rank has arrived."""
        core.call("rw_comm_agree", comm=self)

    @collective
    def reset(self) -> None:
        """Collective. Make the communicator usable again after a timeout or an interrupt."""
        core.call("rw_comm_reset", comm=self)

    @collective
    def together(self) -> "Together":
        """Collective. A `with` block that an exception on any rank ends on all.

        The rank that raised keeps its exception. The others get `PeerError` from the collective
        call they are in, or at the end of the block. The communicator works afterwards.
        """
        return Together(self)

    @collective
    def threads(self, n: int) -> list[Self]:
        """Collective. This process's `n` members of a communicator of `size * n` threads.

        Member `t` has rank `rank * n + t`, and is for one thread to use.
        """
        reply = core.call("rw_comm_threads", {"n": operator.index(n)}, comm=self)
        thread_deaths.watch()
        uncaught.install()
        return [self._thread_member(facts) for facts in reply.value]

    def _thread_member(self, facts: dict[str, Any]) -> Self:
        member = type(self)(self)
        member._attach(facts)
        member._member = core.Handle(facts["comm"])
        return member

    def thread_barrier(self) -> None:
        """Collective among the threads of this process: wait for its other members."""
        core.call("rw_comm_thread_barrier", comm=self)

    def __repr__(self) -> str:
        return f"<rankwise.Comm: rank {self.rank} of {self.size}>"


def _c_int(name: str, value: SupportsIndex, lowest: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"split: {name} must be an integer, not {value!r}") from None
    if not lowest <= number < 2**31:
        raise ValueError(f"split: {name} must be from {lowest} to {2**31 - 1}, not {number}")
    return number


class Together:
    """What `Comm.together` returns."""

    def __init__(self, comm: Comm) -> None:
        self._comm = comm
        self._blocks: list[int] = []

    @collective
    def __enter__(self) -> Comm:
        self._blocks.append(core.call("rw_block_enter", comm=self._comm).value)
        return self._comm

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        leave = functools.partial(
            core.call, "rw_block_leave", comm=self._comm, handle=self._blocks.pop()
        )
        leave_block(self._comm, error, leave)
