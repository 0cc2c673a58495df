"""Keeps the core's workers off the one core to which OpenMP pins the main thread."""

import contextlib
import os
import re
from collections.abc import Iterator

from rankwise._runtime.launchers import proc_file

_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
_RUNTIME = re.compile(r"/.*/lib(?:gomp|omp|iomp5)[^/]*\.so[^/]*$", re.MULTILINE)


@contextlib.contextmanager
def unpinned() -> Iterator[list[int]]:
    """Give this thread, and so those that it starts, the rank's CPUs; none if nothing pins it."""
    if all(os.environ.get(name, "").lower() in ("", "false") for name in _BINDING_VARIABLES):
        yield []
        return
    pinned = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, pinned.union(_places()))
        yield sorted(os.sched_getaffinity(0))
    finally:
        os.sched_setaffinity(0, pinned)


def _places() -> Iterator[int]:
    """The CPUs that each loaded runtime found before it pinned the thread."""
    import ctypes

    for path in set(_RUNTIME.findall(proc_file("self", "maps"))):
        with contextlib.suppress(OSError, AttributeError):  # another library, or before OpenMP 4.5
            runtime = ctypes.CDLL(path, os.RTLD_NOLOAD)
            for place in range(runtime.omp_get_num_places()):
                cpus = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
                runtime.omp_get_place_proc_ids(place, cpus)
                yield from cpus
