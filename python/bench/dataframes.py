"""Times aggregate, sort and shuffle on 2 ranks beside polars and DuckDB on 2 threads.

    python python/bench/dataframes.py [--data FOLDER] [--repeats R] [PART ...]

The table is `mixed`, 5 million rows, and the questions are db-benchmark's. Each side starts from
its own in-memory form of the file and ends with the whole result in memory; the peers' sorts need
not be stable. A time is the slowest rank's, and the median of R runs after a warm-up. Every result
is checked against rankwise's by its row count and the sums of its numbers.
"""

import argparse
import json
import math
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

import rankwise as rw
from _table_files import table_file
from rankwise import _launch

Aggregates: TypeAlias = dict[str, tuple[str | None, Literal["sum", "mean", "size"]]]
Timing: TypeAlias = tuple[float, list[float]]  # seconds, and the result's checksums

CORES = 2
KEYS = [f"id{i}" for i in range(1, 7)]
VALUES = ["v1", "v2", "v3"]
QUESTIONS: dict[str, tuple[list[str], Aggregates]] = {
    "1: sum by a string, 99 keys": (["id1"], {"v1": ("v1", "sum")}),
    "2: sum by two strings, 9,801 keys": (["id1", "id2"], {"v1": ("v1", "sum")}),
    "3: sum and mean by a string, 49,999 keys": (
        ["id3"],
        {"v1": ("v1", "sum"), "v3": ("v3", "mean")},
    ),
    "4: three means by an integer, 99 keys": (["id4"], {v: (v, "mean") for v in VALUES}),
    "5: three sums by an integer, 49,999 keys": (["id6"], {v: (v, "sum") for v in VALUES}),
    "10: sum and size by six columns, all distinct": (
        KEYS,
        {"v3": ("v3", "sum"), "v1": (None, "size")},
    ),
}
SORT = "sort by `v3`"


def timed(
    call: Callable[[], Any], repeats: int, comm: rw.Comm | None = None, read: Any = pl.DataFrame
) -> Timing:
    samples, result = [], None
    for _ in range(repeats + 1):
        result = None
        if comm:
            comm.barrier()
        start = time.perf_counter()
        result = call()
        samples.append(time.perf_counter() - start)
    frame = read(result)
    sums = np.array([len(frame), *(frame[v].sum() for v in VALUES if v in frame.columns)], "f8")
    if comm:
        samples, sums = comm.allreduce(np.array(samples), "max").tolist(), comm.allreduce(sums)
    return statistics.median(samples[1:]), sums.tolist()


def our_calls(table: object) -> dict[str, Callable[[], Any]]:
    calls: dict[str, Callable[[], Any]] = {
        name: partial(rw.aggregate, table, *question) for name, question in QUESTIONS.items()
    }
    return calls | {SORT: partial(rw.sort, table, "v3")}


def ours(path: Path, repeats: int) -> dict[str, Timing]:
    calls, comm = our_calls(rw.read_csv(path)), rw.Comm()
    return {name: timed(call, repeats, comm) for name, call in calls.items()}


def polars(path: Path, repeats: int) -> dict[str, Timing]:
    frame = pl.read_csv(path).rechunk().lazy()
    queries = {SORT: frame.sort("v3")}
    for name, (by, aggregates) in QUESTIONS.items():
        queries[name] = frame.group_by(by).agg(
            (pl.len() if column is None else getattr(pl.col(column), op)()).alias(result)
            for result, (column, op) in aggregates.items()
        )
    engines: list[Any] = ["in-memory", "streaming"]
    return {
        name: min(timed(partial(query.collect, engine=engine), repeats) for engine in engines)
        for name, query in queries.items()
    }


def duckdb(path: Path, repeats: int) -> dict[str, Timing]:
    import duckdb

    database = duckdb.connect(config={"threads": CORES})
    database.execute("create table x as from read_csv(?)", [str(path)])
    queries = {SORT: "from x order by v3"}
    for name, (by, aggregates) in QUESTIONS.items():
        values = [
            f"{'count(*)' if column is None else f'{op}({column})'} as {result}"
            for result, (column, op) in aggregates.items()
        ]
        queries[name] = f"select {', '.join(by + values)} from x group by all"

    def read(_: object) -> pl.DataFrame:
        return pl.DataFrame(database.sql("select columns('^v')::double from answer").pl())

    return {
        name: timed(
            partial(database.execute, f"create or replace table answer as {query}"),
            repeats,
            read=read,
        )
        for name, query in queries.items()
    }


def shuffle_by_hand(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    """Partition with polars, and send each column's buffers with Alltoallv."""
    from mpi4py import MPI

    from _keyed_peers import alltoallv, string_buffers

    size = MPI.COMM_WORLD.size
    owners = (frame[key].hash(seed=1) // 2**32 % size).cast(pl.UInt16).to_numpy()
    rows = [np.flatnonzero(owners == rank) for rank in range(size)]
    counts = np.array([len(own) for own in rows])
    columns: dict[str, Any] = {}
    for column in frame[np.concatenate(rows)]:
        if column.dtype != pl.String:
            columns[column.name] = alltoallv(column.to_numpy(), counts)
            continue
        ends, text = string_buffers(column)
        lengths = alltoallv(np.diff(ends).astype(np.int32), counts)
        text = alltoallv(text, np.diff(ends[np.concatenate(([0], np.cumsum(counts)))]))
        ends = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=ends[1:])
        buffers = pa.py_buffer(ends), pa.py_buffer(text)
        columns[column.name] = pa.LargeStringArray.from_buffers(len(lengths), *buffers)
    return pl.DataFrame(columns)


def shuffles(path: Path, repeats: int) -> dict[str, list[Timing]]:
    table, comm = rw.read_csv(path), rw.Comm()
    frame = pl.DataFrame(table).rechunk()
    return {
        f"shuffle by {kind}": [
            timed(partial(rw.shuffle, table, key), repeats, comm),
            timed(partial(shuffle_by_hand, frame, key), repeats, comm),
        ]
        for kind, key in (("a string", "id3"), ("an integer", "id6"))
    }


def scale(path: Path, repeats: int) -> dict[str, list[float]]:
    """A tenth of the rows, then all."""
    table, comm = rw.read_csv(path), rw.Comm()
    seconds: dict[str, list[float]] = {}
    for rows in (table.local.slice(0, len(table) // 10), table):
        calls = our_calls(rows) | {"shuffle by a string": partial(rw.shuffle, rows, "id3")}
        for name, call in calls.items():
            seconds.setdefault(name, []).append(timed(call, repeats, comm)[0])
    return seconds


JOBS: dict[str, Callable[[Path, int], Any]] = {
    job.__name__: job for job in (ours, polars, duckdb, shuffles, scale)
}


def measure(job: str, ranks: int | None, options: argparse.Namespace) -> Any:
    """Run a job in fresh processes, which share the cores."""
    arguments = [__file__, "--job", job, "--data", options.data, "--repeats", options.repeats]
    threads = {"POLARS_MAX_THREADS": str(CORES // (ranks or 1))}
    result = _launch.run(list(map(str, arguments)), ranks, timeout=900, env=threads)
    if result.status != 0:
        sys.exit(f"{job} failed:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def compare(name: str, mine: Timing, *peers: Timing) -> float:
    if not all(np.allclose(sums, mine[1], rtol=1e-9) for _, sums in peers):
        sys.exit(f"{name}: the results differ: {mine}, {peers}")
    ratio = min(seconds for seconds, _ in peers) / mine[0]
    print_row(name, *(f"{1000 * seconds:.0f}" for seconds, _ in (mine, *peers)), f"{ratio:.2f}")
    return ratio


def report_queries(options: argparse.Namespace) -> None:
    sides = ("ours", CORES), ("polars", None), ("duckdb", None)
    rounds = [[measure(job, ranks, options) for job, ranks in sides] for _ in range(options.rounds)]
    mine, *peers = (
        {name: statistics.median_low(turn[name] for turn in turns) for name in turns[0]}
        for turns in zip(*rounds, strict=True)
    )
    print_header("question (ms)", "rankwise", "polars", "DuckDB", "over the faster peer")
    ratios = [compare(name, mine[name], *(peer[name] for peer in peers)) for name in mine]
    mean = math.prod(ratios) ** (1 / len(ratios))
    print_row("geometric mean", "", "", "", f"**{mean:.2f}**")


def report_shuffles(options: argparse.Namespace) -> None:
    print_header("all nine columns (ms)", "rankwise", "polars and `Alltoallv`", "speed-up")
    for name, timings in measure("shuffles", CORES, options).items():
        compare(name, *timings)


def report_scale(options: argparse.Namespace) -> None:
    print_header("ms for", "0.5 million rows", "5 million", "ratio")
    for name, (few, many) in measure("scale", CORES, options).items():
        print_row(name, f"{1000 * few:.1f}", f"{1000 * many:.1f}", f"{many / few:.1f}")


PARTS = {"queries": report_queries, "shuffle": report_shuffles, "scale": report_scale}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rankwise-bench")
    parser.add_argument("--data", type=Path, default=os.environ.get("RANKWISE_BENCH_DATA", cache))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--rounds", type=int, default=3, help="turns that the sides take at queries"
    )
    parser.add_argument("--job", choices=JOBS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts {sorted(unknown)}")
    path = table_file(options.data, "mixed")
    if options.job:
        rw.Comm().print(json.dumps(JOBS[options.job](path, options.repeats)))
    for part in () if options.job else options.parts or PARTS:
        PARTS[part](options)


if __name__ == "__main__":
    main()
