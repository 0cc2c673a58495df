"""Work whose count is known on any machine, for the tests of both counting back ends."""

import mmap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

# Python and Go take a few faults of their own, such as for a new thread's stack.
_STRAY_FAULTS = 200


def touch(pages):
    """Cause one page fault for each page, on this thread."""
    with mmap.mmap(-1, pages * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        np.frombuffer(memory, np.uint8)[:: mmap.PAGESIZE] = 1


def about(faults):
    """Equal to any count from `faults` to a few more."""
    return pytest.approx(faults + _STRAY_FAULTS / 2, abs=_STRAY_FAULTS / 2)


def faults_of_three_threads(make_counter):
    """Count 1000 faults here, 3000 on a thread older than the counter and 500 on a newer one."""
    with ThreadPoolExecutor(1) as older:
        older.submit(touch, 1).result()
        with make_counter() as counter:
            touch(1000)
            older.submit(touch, 3000).result()
            newer = threading.Thread(target=touch, args=(500,))
            newer.start()
            newer.join()
        touch(1000)
    return counter
