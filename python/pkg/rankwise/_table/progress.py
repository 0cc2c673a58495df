"""The one progress bar of a read, which rank 0 shows for the whole job."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

_LONG_READ = 2.0  # seconds
_LAUNCHERS = ("mpiexec", "mpirun", "orterun", "prterun")


@contextlib.contextmanager
def progress_bar(wanted: bool | None, label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Give the core's callback. With `wanted` None, only long reads that are watched get a bar."""
    if wanted is False:
        yield None
        return
    due = time.monotonic() + (0 if wanted else _LONG_READ)
    bar = None

    def show(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due:
            from tqdm import tqdm  # not before it is needed: short reads would feel the import

            hidden = not (wanted or _is_watched())
            bar = tqdm(
                desc=label, total=total, initial=done, unit="B", unit_scale=True, disable=hidden
            )
        if bar is not None:
            bar.total = total
            bar.update(done - bar.n)

    try:
        yield show
        if bar is not None:
            show(bar.total, bar.total)
    finally:
        if bar is not None:
            bar.close()


def _is_watched() -> bool:
    """Whether what goes to stderr reaches a notebook or a terminal."""
    if sys.stderr is None:
        return False
    return "ipykernel" in sys.modules or sys.stderr.isatty() or _launcher_has_terminal()


def _launcher_has_terminal() -> bool:
    """A launcher gives its ranks pipes, so look at its own stderr. MPICH's is a grandparent."""
    process = Path("/proc", str(os.getppid()))
    with contextlib.suppress(OSError):
        for _ in range(2):
            name, _, fields = (process / "stat").read_text().partition("(")[2].rpartition(")")
            if name.startswith(_LAUNCHERS):
                return os.readlink(process / "fd/2").startswith(("/dev/pts/", "/dev/tty"))
            process = Path("/proc", fields.split()[1])
    return False
