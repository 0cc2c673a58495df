"""Time write_csv, reading one .gz file, and Parquet, beside the peers; all on 2 cores.

Files are in the page cache. What rankwise wrote is read back and compared.
"""

import argparse
import gzip
import json
import os
import shutil
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from _table_files import SHAPES, cached, table_file
from _table_jobs import CORES, median_seconds
from rankwise import _launch


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def time_peers(work: str, source: Path, target: Path, repeats: int) -> dict[str, float]:
    import polars as pl
    import pyarrow.csv
    import pyarrow.parquet as pq

    pyarrow.set_cpu_count(CORES)
    peers: dict[str, Callable[[], object]]
    if work == "read_csv":
        peers = {
            "polars": lambda: pl.read_csv(source),
            "pyarrow": lambda: pyarrow.csv.read_csv(source),
        }
    elif work == "read_parquet":
        peers = {
            "polars": lambda: pl.read_parquet(source),
            "pyarrow": lambda: pq.read_table(source),
        }
    elif work == "write_parquet":
        frame = pl.read_csv(source)
        peers = {"polars": lambda: frame.write_parquet(target, compression="snappy")}
    else:
        frame = pl.read_csv(source)
        compression: Any = "zstd" if target.suffix == ".zst" else "uncompressed"
        peers = {"polars": lambda: frame.write_csv(target, compression=compression)}
    return {
        name: median_seconds(run, repeats, lambda: remove(target)) for name, run in peers.items()
    }


def time_rankwise(work: str, source: Path, target: Path, repeats: int) -> dict[str, float]:
    import rankwise as rw

    comm = rw.Comm()
    context, call = rw.Context(nthread=CORES // comm.size), getattr(rw, work)

    def clear() -> None:
        if comm.rank == 0:
            remove(target)
        comm.barrier()

    if work.startswith("read"):
        seconds = median_seconds(
            lambda: call(source, context=context), repeats, clear, comm.barrier
        )
    else:
        table = rw.read_csv(source)
        seconds = median_seconds(
            lambda: call(table, target, context=context), repeats, clear, comm.barrier
        )
        if not getattr(rw, work.replace("write", "read"))(target).local.equals(table.local):
            raise AssertionError(f"{target} does not read back as {source}")
    return {"rankwise": seconds} if comm.rank == 0 else {}


def measure(side: str, ranks: int | None, *arguments: object) -> dict[str, float]:
    """Time one side in fresh processes."""
    command = [__file__, "--job", side, *map(str, arguments)]
    result = _launch.run(command, ranks, timeout=900, env={"POLARS_MAX_THREADS": str(CORES)})
    if result.status != 0:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return dict(json.loads(result.stdout.splitlines()[-1]))


def source_of(data: Path, name: str) -> Path:
    """A shape's CSV file, or with an ending the same table in another form."""
    shape, _, form = name.partition(".")
    plain = table_file(data, shape)

    def save(path: Path) -> None:
        if form == "parquet":
            import polars as pl

            pl.read_csv(plain).write_parquet(path, compression="snappy")
        else:  # one member, as the gzip program makes
            with plain.open("rb") as text, gzip.open(path, "wb", compresslevel=6) as archive:
                shutil.copyfileobj(text, archive)

    return cached(data / name, save) if form else plain


# The label, the call, what it reads, and the ending of what it writes.
ROWS = [
    *((f"`write_csv`, `{shape}`", "write_csv", shape, ".csv") for shape in SHAPES),
    ("`write_csv` to `.zst`, `mixed`", "write_csv", "mixed", ".csv.zst"),
    ("`read_csv` of one `.gz`, `mixed`", "read_csv", "mixed.csv.gz", ""),
    ("`write_parquet`, `mixed`", "write_parquet", "mixed", ".parquet"),
    ("`read_parquet`, `mixed`", "read_parquet", "mixed.parquet", ""),
]


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rankwise-bench"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("RANKWISE_BENCH_DATA", cache))
    parser.add_argument("--only", default="", help="only the rows whose label holds this text")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs for each median")
    parser.add_argument("--rounds", type=int, default=1, help="turns that the sides take")
    parser.add_argument("--job", nargs=5, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        side, work, source, target, repeats = options.job
        timer = time_peers if side == "peers" else time_rankwise
        if times := timer(work, Path(source), Path(target), int(repeats)):
            print(json.dumps(times))
        return

    # Every contender inherits the same two cores.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    print(
        "| work | faster peer, ms | 2 ranks | speed-up | 2 threads | speed-up |\n"
        + "|---" * 6
        + "|"
    )
    for label, work, name, ending in (row for row in ROWS if options.only in row[0]):
        target = options.data / f"written-{os.getpid()}{ending}"
        job = work, source_of(options.data, name), target, options.repeats
        sides = ("peers", None), ("rankwise", CORES), ("rankwise", None)
        try:
            rounds = [[measure(*side, *job) for side in sides] for _ in range(options.rounds)]
        finally:
            remove(target)
        (theirs, peer), (ranks, _), (threads, _) = (
            min((1e3 * statistics.median(turn[who] for turn in turns), who) for who in turns[0])
            for turns in zip(*rounds, strict=True)
        )
        ours = " | ".join(f"{ms:.0f} | {theirs / ms:.1f}" for ms in (ranks, threads))
        print(f"| {label} | {peer}, {theirs:.0f} | {ours} |", flush=True)


if __name__ == "__main__":
    main()
