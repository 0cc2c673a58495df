"""The measurements of tables.py. Each runs in processes of its own and prints its result as JSON.

python _table_jobs.py JOB '{"argument": ...}'
"""

import importlib.util
import json
import shutil
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

CORES = 2
Step = Callable[[], object]
Read = tuple[str, str, dict[str, Any]]  # the reader, the path and the options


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


def peers_read(reads: list[Read], repeats: int) -> list[dict[str, float]]:
    return [peers_read_one(path, options["parse_dates"], repeats) for _, path, options in reads]


def peers_read_one(path: str, parse_dates: bool, repeats: int) -> dict[str, float]:
    import polars as pl
    import pyarrow.csv

    pyarrow.set_cpu_count(CORES)
    # pyarrow is slower when it expects quoted line ends, so it is told only where there are some.
    options = pyarrow.csv.ParseOptions(newlines_in_values=Path(path).stem == "quoted")
    peers: dict[str, Step] = {
        "polars": lambda: pl.read_csv(path, try_parse_dates=parse_dates),
        "pyarrow": lambda: pyarrow.csv.read_csv(path, parse_options=options),
    }
    times = {name: median_seconds(work, repeats) for name, work in peers.items()}
    if importlib.util.find_spec("duckdb"):
        import duckdb

        database = duckdb.connect(config={"threads": CORES})
        times["DuckDB"] = min(
            seconds(lambda: database.read_csv(path).to_arrow_table()) for _ in range(2)
        )
    return times | fread_seconds(path)


def fread_seconds(path: str) -> dict[str, float]:
    """The better of two reads, or nothing if R or its packages are missing."""
    program = f"""
        read <- function() system.time(data.table::fread(commandArgs(TRUE), nThread = {CORES}))
        cat(min(read()[["elapsed"]], read()[["elapsed"]]))
    """
    if not shutil.which("Rscript"):
        return {}
    run = subprocess.run(["Rscript", "-e", program, path], capture_output=True, check=False)
    return {} if run.returncode else {"fread": float(run.stdout)}


def read(reads: list[Read], repeats: int) -> list[list[float]]:
    """The times of each read after a warm-up. They take turns, so a slow spell hits all alike."""
    import rankwise as rw

    comm = rw.Comm()
    warnings.simplefilter("ignore", rw.TableWarning)
    common = {"header": True, "context": rw.Context(nthread=CORES // comm.size), "progress": False}
    steps = [partial(getattr(rw, reader), path, **common, **own) for reader, path, own in reads]
    turns = [
        [seconds(work, comm.barrier, comm.barrier) for work in steps] for _ in range(repeats + 1)
    ]
    return [list(times) for times in zip(*turns[1:], strict=True)]


def first_reads(path: str) -> list[float]:
    """The times of a process's first two reads. Starting MPI and importing are not part of them."""
    import rankwise as rw

    comm = rw.Comm()
    work = partial(rw.read_csv, path, progress=False)
    return [seconds(work, comm.barrier, comm.barrier) for _ in range(2)]


def scan(path: str) -> list[dict[str, float]]:
    """Each rank's time and peak memory for a sum by key over batches."""
    import pyarrow as pa

    import rankwise as rw

    comm = rw.Comm()

    def total() -> object:
        batches = rw.scan_csv(path, progress=False)
        sums = [batch.local.group_by("id1").aggregate([("v1", "sum")]) for batch in batches]
        return comm.allreduce(pa.concat_tables(sums), key="id1")

    pa.set_cpu_count(1)
    own = {"seconds": seconds(total), "peak": process_count("status", "VmHWM") * 1024}
    return list(comm.mpi.allgather(own)) if comm.mpi else [own]


def process_count(file: str, key: str) -> int:
    """One of the kernel's counts for this process."""
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key))


def footprint(path: str, options: dict[str, Any] | None = None) -> list[dict[str, int]]:
    """Each rank's peak memory, share of the result, and bytes read, as the kernel counts them."""
    import rankwise as rw

    comm = rw.Comm()
    context = rw.Context(nthread=1)
    rw.read_csv(path, nrows=1)  # so that loading the libraries is not counted as reading
    before = process_count("io", "rchar")
    table = rw.read_csv(path, context=context, progress=False, **(options or {}))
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
    job.__name__: job for job in (peers_read, read, first_reads, scan, footprint)
}

if __name__ == "__main__":
    outcome = JOBS[sys.argv[1]](**json.loads(sys.argv[2]))
    if is_first_rank():
        print(json.dumps(outcome))
