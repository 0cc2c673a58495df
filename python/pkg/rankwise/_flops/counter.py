"""Counts floating-point operations, and reports them over threads and ranks."""

import numbers
import os
import sys
import weakref
from typing import Any, Literal, Self

from rankwise._flops import hooks
from rankwise._flops.report import FlopReport, report_from
from rankwise._runtime import core, errors
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective


class FlopCounter:
    """Local. Counts floating-point operations and time, between `start` and `stop` or in `with`.

    `scope="process"` counts every thread, BLAS workers too; `"thread"` counts the threads that
    call `start`. `backend` is "perf", "papi" or "trace"; by default, the first whose count of a
    known case is right. "trace" counts what NumPy and SciPy calls ask for, on any machine. `event`
    counts something else, such as "page-faults".

    A machine that cannot count as asked is no error: `count` is then None, `reason` says why, and
    times and `add` still work.
    """

    __module__ = "rankwise"

    def __init__(
        self,
        *,
        scope: Literal["process", "thread"] = "process",
        backend: Literal["perf", "papi", "trace"] | None = None,
        event: str | None = None,
    ) -> None:
        chosen = {"scope": scope, "backend": backend, "event": event}
        for name, value in chosen.items():
            if not isinstance(value, str | None):
                raise errors.error("type", f"{name} must be a string, not {value!r}")
        papi_home = os.environ.get("PAPI_DIR")
        folders = {
            "papi_dir": papi_home and os.path.join(papi_home, "lib"),
            "fallback_dir": os.path.join(sys.prefix, "lib"),  # where conda installs PAPI
        }
        self._chosen = chosen
        self._handle = core.Handle(core.call("rw_flops_create", chosen | folders).value)
        if backend == "trace" or not (backend or event or self.reason is None):
            weakref.finalize(self, hooks.hold()).atexit = False

    def start(self) -> None:
        """Local. Begin or resume counting; the totals carry on."""
        core.call("rw_flops_start", handle=self._handle)

    def stop(self) -> None:
        """Local. Undo this thread's `start`. The process is counted until all that started stop."""
        core.call("rw_flops_stop", handle=self._handle)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def add(self, flops: float) -> None:
        """Local. Declare work of known size, rounded to a whole number of flops.

        Declared flops are the count where none is measured, unless `backend` is "trace". They are
        never added to measured or traced ones.
        """
        if isinstance(flops, bool) or not isinstance(flops, numbers.Real):
            raise errors.error("type", f"flops must be a number, not {flops!r}")
        if not 0 <= flops < 2**64:
            raise errors.error("value", f"flops must be at least 0 and below 2**64, not {flops}")
        whole = int(flops) if isinstance(flops, numbers.Integral) else round(flops)
        core.call("rw_flops_add", {"flops": whole}, handle=self._handle)

    @property
    def count(self) -> int | None:
        """Local. This process's count so far: measured, else declared, else traced, else None."""
        count: int | None = self._reading()["count"]
        return count

    @property
    def source(self) -> str | None:
        """Local. Where `count` comes from: "perf", "papi", "declared", "traced" or None."""
        return self._reading().get("source")

    @property
    def reason(self) -> str | None:
        """Local. Why nothing is measured in this process, and the remedy; or None."""
        return self._reading().get("reason")

    def _reading(self) -> dict[str, Any]:
        return dict(core.call("rw_flops_read", handle=self._handle).value)

    @collective
    def report(self, comm: CommLike = None) -> FlopReport:
        """Collective. The times and counts of all ranks. Every thread must have stopped."""
        reply = core.call("rw_flops_report", comm=channel_of(comm), handle=self._handle)
        return report_from(reply.value)

    def __repr__(self) -> str:
        chosen = ", ".join(f"{name}={value!r}" for name, value in self._chosen.items() if value)
        return f"rankwise.FlopCounter({chosen})"
