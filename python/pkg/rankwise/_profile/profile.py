"""Records regions and calls."""

import contextlib
import os
import threading
import weakref
from collections.abc import Callable
from typing import Self

from rankwise import _native
from rankwise._convert import arguments
from rankwise._flops import hooks
from rankwise._profile.report import ProfileReport, report_from
from rankwise._runtime import core, errors, recording
from rankwise._runtime.channel import CommLike, channel_of
from rankwise._runtime.collective import collective

os.register_at_fork(after_in_child=recording.running.clear)


class Profile:
    """Local. Records every rankwise call of this process, between `start` and `stop` or in `with`.

    With `flops`, NumPy and SciPy are traced meanwhile, as by `FlopCounter(backend="trace")`.
    Totals carry on from one stretch to the next. Several profiles may run at once.
    """

    __module__ = "rankwise"
    _records_all_regions = False

    def __init__(self, *, flops: bool = True) -> None:
        self._flops = arguments.flag("flops", flops)
        options = {"flops": self._flops, "all_regions": self._records_all_regions}
        self._handle = core.Handle(core.call("rw_profile_create", options).value)
        self._lock = threading.Lock()
        self._end_stretch: Callable[[], object] | None = None

    def start(self) -> None:
        """Local. Begin or resume recording. A repeat does nothing."""
        with self._lock:
            if self._end_stretch is None:
                unhook = hooks.hold() if self._flops else None
                end = weakref.finalize(self, _end_stretch, self._handle.number, unhook)
                end.atexit = False
                self._end_stretch = end
                recording.running.add(self._handle.number)
                core.call("rw_profile_start", handle=self._handle)

    def stop(self) -> None:
        """Local. End recording, and with it the regions that are still open."""
        with self._lock:
            if self._end_stretch is not None:
                core.call("rw_profile_stop", handle=self._handle)
                self._end_stretch()
                self._end_stretch = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def region(self, name: str) -> "Region":
        """Local. A named part of the program, for `with` or as a function's decorator.

        Regions nest, each thread has its own, and ranks may have different ones. While the profile
        is stopped they do nothing.
        """
        if not (type(name) is str and name.isascii() and name) and not arguments.text("name", name):
            raise errors.error("value", "a region's name must not be empty")
        region = Region()
        region._profile, region._name = self._handle.number, name
        return region

    @collective
    def report(self, comm: CommLike = None) -> ProfileReport:
        """Collective. The table of all ranks' regions and calls so far."""
        reply = core.call("rw_profile_report", comm=channel_of(comm), handle=self._handle)
        return report_from(reply.value)

    @collective
    def write_trace(self, path: arguments.PathLike, comm: CommLike = None) -> None:
        """Collective. Write one timeline of all ranks to rank 0's `path`, for Perfetto to open."""
        options = {"path": arguments.path("path", path)}
        core.call("rw_profile_write_trace", options, comm=channel_of(comm), handle=self._handle)

    def __repr__(self) -> str:
        return f"<rankwise.Profile: {'running' if self._end_stretch else 'stopped'}>"


def _end_stretch(handle: int, unhook: Callable[[], None] | None) -> None:
    recording.running.discard(handle)
    if unhook:
        unhook()


class Region(contextlib.ContextDecorator):
    """What `Profile.region` returns. It has no `__init__`, which would add a third to its cost."""

    _profile: int
    _name: str

    def __enter__(self) -> None:
        if recording.running:
            _native.mark_region(self._profile, self._name, True)

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        if recording.running:
            _native.mark_region(self._profile, self._name, False)
