"""What counting flops and profiling cost.

    python python/bench/flops.py [pairs] [tracing] [profile]

pairs: a counter's start and stop, with four threads. Where there is no PMU the counter is of page
faults, which takes the same path through the kernel with one event on each thread; a CPU's flops
take one to five. PAPI is measured if PAPI_DIR is set.

tracing, profile: the same calls with and without, in turns. A cost is the median of the differences
between neighbouring turns. The profiled calls are on one rank, so that no other adds its noise.
"""

import statistics
import sys
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Literal

import numpy as np

import rankwise as rw

THREADS = 4
PAIRS = 2000
TARGET_MICROSECONDS = 200
TURNS, TURN_SECONDS = 61, 0.005
TRACING_TARGET = 0.03
PROFILE_TARGET_MICROSECONDS = 1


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


def pairs() -> None:
    print(f"A start and stop pair with {THREADS} threads; the target is {TARGET_MICROSECONDS} us")
    print("backend  scope    event        other threads   median us  mean us  mean / target")
    backend: Literal["perf", "papi", "trace"]
    scope: Literal["process", "thread"]
    for backend in ("perf", "papi", "trace"):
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


def cost_of(
    recorder: Callable[[], AbstractContextManager[object]], call: Callable[[], object]
) -> tuple[float, float]:
    """A call's microseconds by itself, and what running it inside `recorder()` adds."""
    timer = timeit.Timer(call)
    loops = max(1, int(TURN_SECONDS / min(timer.repeat(5, 1))))

    def turn() -> float:
        timer.timeit(loops // 4 + 1)  # warms the caches that hooking has used
        return timer.timeit(loops) / loops * 1e6

    plain, added = [], []
    for _ in range(TURNS):
        before = turn()
        with recorder():
            inside = turn()
        plain.append((before + turn()) / 2)
        added.append(inside - plain[-1])
    return statistics.median(plain), statistics.median(added)


def tracing() -> None:
    a, b, out = np.random.default_rng(0).random((3, 100, 100))
    x, y, tall = a.ravel(), b.ravel(), np.ones((3334, 3))
    single, stack = x.astype("f4"), np.ones((1112, 3, 3))
    large, grid = np.ones(1_000_000), np.ones((102, 102))
    calls: dict[str, Callable[[], object]] = {
        "`add` into `out`": lambda: np.add(a, b, out),
        "`add`, float32": lambda: single + single,
        "`2.5 * x + y`": lambda: 2.5 * x + y,
        "`sum`": x.sum,
        "`sum` along an axis of 3": lambda: tall.sum(axis=1),
        "five-point stencil": lambda: (
            0.25 * (grid[2:, 1:-1] + grid[:-2, 1:-1] + grid[1:-1, 2:] + grid[1:-1, :-2])
        ),
        "`exp`": lambda: np.exp(x),
        "`dot` of vectors": lambda: x.dot(y),
        "matrix times vector": lambda: a @ b[0],
        "matrix product": lambda: a @ b,
        "products of 3 x 3 matrices": lambda: stack @ stack[::-1],
        "`solve`": lambda: np.linalg.solve(a, b[0]),
        "`rfft`": lambda: np.fft.rfft(x),
        "`add`, 10 elements": lambda: x[:10] + y[:10],
        "`add`, 1,000,000 elements": lambda: np.add(large, 0, large),
    }
    print("| traced call, on 10,000 elements unless stated | µs | added | under 3% |")
    print("|---|---|---|---|")
    for name, call in calls.items():
        plain, added = cost_of(lambda: rw.FlopCounter(backend="trace"), call)
        verdict = "met" if added < TRACING_TARGET * plain else "MISSED"
        if "10 elements" in name:
            verdict = "no target"
        print(f"| {name} | {plain:.2f} | {added / plain:.1%} | {verdict} |")


def profile() -> None:
    comm, values, recorder = rw.Comm(), np.ones(8), rw.Profile()

    def empty_region() -> None:
        with recorder.region("solve"):
            pass

    calls: dict[str, Callable[[], object]] = {
        "`allreduce` of a float": lambda: comm.allreduce(1.0),
        "`allreduce` of 8 floats": lambda: comm.allreduce(values),
        "`barrier`": comm.barrier,
        "`bcast` of 8 floats": lambda: comm.bcast(values),
        "an empty region": empty_region,
    }
    print("| profiled call | µs when off | µs added when on | under 1 µs |")
    print("|---|---|---|---|")
    for name, call in calls.items():
        plain, added = cost_of(lambda: recorder, call)
        verdict = "met" if added < PROFILE_TARGET_MICROSECONDS else "MISSED"
        print(f"| {name} | {plain:.2f} | {added:.2f} | {verdict} |")


if __name__ == "__main__":
    parts = {"tracing": tracing, "profile": profile, "pairs": pairs}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
