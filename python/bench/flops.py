"""What a start and stop of a flop counter cost, with four threads.

Where there is no PMU the counter is of page faults, which takes the same path through the kernel
with one event on each thread; a CPU's flops take one to five. PAPI is measured if PAPI_DIR is set.
"""

import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

import rankwise as rw

THREADS = 4
PAIRS = 2000
TARGET_MICROSECONDS = 200


def pair_microseconds(counter: rw.FlopCounter) -> list[float]:
    times = []
    for _ in range(PAIRS):
        began = time.perf_counter()
        counter.start()
        counter.stop()
        times.append((time.perf_counter() - began) * 1e6)
    return times


@contextmanager
def other_threads(computing: bool) -> Iterator[None]:
    """The rest of the threads, asleep or in NumPy without the GIL."""
    finished = threading.Event()

    def work() -> None:
        values = np.ones(4_000_000)
        while not finished.wait(0 if computing else None):
            np.sqrt(values, out=values)

    with ThreadPoolExecutor(THREADS - 1) as pool:
        for _ in range(THREADS - 1):
            pool.submit(work)
        try:
            yield
        finally:
            finished.set()


def cases(counter: rw.FlopCounter) -> Iterator[tuple[str, list[float]]]:
    for name, computing in (("3 asleep", False), ("3 computing", True)):
        with other_threads(computing):
            times = pair_microseconds(counter)
        yield name, times
    with ThreadPoolExecutor(THREADS) as pool:
        each = pool.map(pair_microseconds, [counter] * THREADS)
        times = [pair for one in each for pair in one]
    yield "3 counting too", times


def main() -> None:
    print(f"A start and stop pair with {THREADS} threads; the target is {TARGET_MICROSECONDS} us")
    print("backend  scope    event        other threads   median us  mean us  mean / target")
    for backend in ("perf", "papi"):
        event = None if rw.FlopCounter(backend=backend).source else "page-faults"
        for scope in ("process", "thread"):
            counter = rw.FlopCounter(scope=scope, backend=backend, event=event)
            label = f"{backend:8} {scope:8} {event or 'flops':12}"
            if counter.source is None:
                print(f"{label} not measured: {counter.reason}")
                continue
            for others, times in cases(counter):
                median, mean = statistics.median(times), statistics.fmean(times)
                ratio = mean / TARGET_MICROSECONDS
                verdict = "met" if ratio < 1 else "MISSED"
                print(f"{label} {others:15} {median:9.1f} {mean:8.1f} {ratio:7.2f}  {verdict}")
        del counter


if __name__ == "__main__":
    main()
