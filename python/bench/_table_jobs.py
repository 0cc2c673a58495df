"""The measurements of tables.py. Each runs in processes of its own and prints its result as JSON.

python _table_jobs.py JOB '{"argument": ...}'
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

CORES = 2
Step = Callable[[], object]


def seconds(work: Step, before: Step = lambda: None, after: Step = lambda: None) -> float:
    """The time of work() and after(). Freeing the result is not part of it."""
    before()
    start = time.perf_counter()
    _result = work()
    after()
    return time.perf_counter() - start


def median_seconds(work: Step, repeats: int, *around: Step) -> float:
    """The median time, following one run to warm up."""
    return statistics.median([seconds(work, *around) for _ in range(repeats + 1)][1:])


def peers_read(path: str, repeats: int) -> dict[str, float]:
    import polars as pl
    import pyarrow.csv

    pyarrow.set_cpu_count(CORES)
    # pyarrow is slower when it expects quoted line ends, so it is told only where there are some.
    options = pyarrow.csv.ParseOptions(newlines_in_values=Path(path).stem == "quoted")
    return {
        "polars": median_seconds(lambda: pl.read_csv(path), repeats),
        "pyarrow": median_seconds(
            lambda: pyarrow.csv.read_csv(path, parse_options=options), repeats
        ),
    }


def polars_write(path: str, target: str, repeats: int) -> float:
    import polars as pl

    table = pl.read_csv(path)
    return median_seconds(
        lambda: table.write_csv(target), repeats, lambda: Path(target).unlink(missing_ok=True)
    )


def read(files: list[tuple[str, str]], repeats: int) -> list[float]:
    """The time of each (reader, path). They take turns, so that a slow spell hits all alike."""
    import rankwise as rw

    comm = rw.Comm()
    options = {"header": True, "context": rw.Context(nthread=CORES // comm.size), "progress": False}
    reads = [partial(getattr(rw, reader), path, **options) for reader, path in files]
    turns = [
        [seconds(work, comm.barrier, comm.barrier) for work in reads] for _ in range(repeats + 1)
    ]
    return [statistics.median(times) for times in zip(*turns[1:], strict=True)]


def write(path: str, target: str, repeats: int) -> float:
    import rankwise as rw

    comm = rw.Comm()
    context = rw.Context(nthread=CORES // comm.size)
    table = rw.read_csv(path, progress=False)

    def clear() -> None:
        if comm.rank == 0:
            Path(target).unlink(missing_ok=True)
        comm.barrier()

    median = median_seconds(
        lambda: rw.write_csv(table, target, context=context), repeats, clear, comm.barrier
    )
    if not rw.read_csv(target, progress=False).local.equals(table.local):
        raise AssertionError(f"{target} does not read back as {path}")
    return median


def process_count(file: str, key: str) -> int:
    """One of the kernel's counts for this process."""
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key))


def footprint(path: str) -> list[dict[str, int]]:
    """Each rank's peak memory, share of the result, and bytes read, as the kernel counts them."""
    import rankwise as rw

    comm = rw.Comm()
    context = rw.Context(nthread=1)
    rw.read_csv(path, nrows=1)  # so that loading the libraries is not counted as reading
    before = process_count("io", "rchar")
    table = rw.read_csv(path, context=context, progress=False)
    own = {
        "read": process_count("io", "rchar") - before,
        "peak": process_count("status", "VmHWM") * 1024,
        "share": table.local.nbytes,
    }
    return list(comm.mpi.allgather(own)) if comm.mpi else [own]


def is_first_rank() -> bool:
    rankwise = sys.modules.get("rankwise")
    return rankwise is None or rankwise.Comm().rank == 0


JOBS: dict[str, Callable[..., Any]] = {
    job.__name__: job for job in (peers_read, polars_write, read, write, footprint)
}

if __name__ == "__main__":
    outcome = JOBS[sys.argv[1]](**json.loads(sys.argv[2]))
    if is_first_rank():
        print(json.dumps(outcome))
