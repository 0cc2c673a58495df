"""RANKWISE_PROFILE: profiles an unchanged program, and prints the report at its end."""

import atexit
import functools
import multiprocessing
import os
import sys
from types import ModuleType

from rankwise._profile.profile import Profile
from rankwise._runtime import errors, startup
from rankwise._runtime.channel import Channel


class _JobProfile(Profile):
    _records_all_regions = True

    def __init__(self, trace_path: str | None) -> None:
        super().__init__()
        self.trace_path = trace_path
        self.channels: list[Channel] = []
        self.process = os.getpid()

    def finish(self) -> None:
        """Report on the largest communicator that the program used and has not freed."""
        usable = [channel for channel in self.channels if channel.mpi is None or channel.mpi]
        self.channels = []
        if not usable or os.getpid() != self.process:
            return
        self.stop()
        channel = max(usable, key=lambda each: each.size)._patient()
        try:
            report = self.report(channel)
            if channel.rank == 0:
                print(report, flush=True)
            if self.trace_path:
                self.write_trace(self.trace_path, channel)
        except errors.Error as error:
            if channel.rank == 0:
                reason = str(error).partition("\n")[0]
                print(f"RANKWISE_PROFILE could not finish: {reason}", file=sys.stderr, flush=True)


def note_channel(channel: Channel, setting: str) -> None:
    """Start the profile at the program's first communicator, and keep those that it may end on."""
    if multiprocessing.parent_process():
        return  # a worker has inherited the variable
    known = _job_profile(setting).channels
    is_world = channel.mpi is not None and channel.mpi == startup.world()
    if not known or (channel.size > known[-1].size) or (is_world and known[-1].mpi != channel.mpi):
        known.append(Channel(channel))


@functools.cache
def _job_profile(setting: str) -> _JobProfile:
    if setting != "1" and not setting.endswith(".json"):
        raise errors.error(
            "value",
            f"RANKWISE_PROFILE must be 0, 1 or the path of a trace that ends in .json, "
            f"not {setting!r}",
        )
    profile = _JobProfile(None if setting == "1" else os.path.abspath(os.path.expanduser(setting)))
    profile.start()
    if mpi := startup.module():
        _finish_before_finalize(profile, mpi)
    else:
        atexit.register(profile.finish)
    return profile


def _finish_before_finalize(profile: _JobProfile, mpi: ModuleType) -> None:
    # A program may call MPI.Finalize itself. That first deletes the attributes of COMM_SELF, the
    # latest first, so this one goes while the core's channels are still open.
    key = mpi.Comm.Create_keyval(delete_fn=lambda *_: profile.finish())
    mpi.COMM_SELF.Set_attr(key, None)

    @atexit.register
    def at_exit() -> None:
        if os.getpid() == profile.process and not mpi.Is_finalized():
            profile.finish()
            mpi.COMM_SELF.Delete_attr(key)  # mpi4py finalises once Python can no longer be called
