"""Time the readers beside polars and pyarrow, and DuckDB and fread where installed, on 2 cores.

Files are read from the page cache. They take 5 GB in the data folder, 2.5 GB of it for "scale".
fread needs an Rscript with data.table on the PATH.
"""

import argparse
import json
import os
import statistics
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from _table_chart import chart
from _table_files import FORMS, KINDS, SHAPES, distinct_file, table_file, tenfold_file
from _table_jobs import CORES
from rankwise import _launch

RANKS, THREADS = "rankwise, 2 ranks", "rankwise, 2 threads"
PEERS, FURTHER_PEERS = ("polars", "pyarrow"), ("DuckDB", "fread")


def measure(job: str, ranks: int = 1, **arguments: object) -> Any:
    """Run a job of _table_jobs.py in fresh processes; one process gets no launcher."""
    result = _launch.run(
        [Path(__file__).with_name("_table_jobs.py"), job, json.dumps(arguments, default=str)],
        ranks if ranks > 1 else None,
        timeout=900,
        env={"POLARS_MAX_THREADS": str(CORES)},
    )
    if result.status != 0:
        sys.exit(f"{job} failed:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6


def show_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def show_head(*names: str) -> None:
    show_row(*names)
    print("|---" * len(names) + "|")


@dataclass
class Benchmark:
    data: Path
    files: list[str]
    repeats: int
    chart: Path | None

    def chosen(self, names: Iterable[str]) -> dict[str, Path]:
        return {name: table_file(self.data, name) for name in names if name in self.files}

    def read_seconds(self, ranks: int, reads: Sequence[tuple[str, Path, object]]) -> list[float]:
        times = measure("read", ranks, reads=reads, repeats=self.repeats)
        return [statistics.median(each) for each in times]

    def beside_peers(self, paths: dict[str, Path]) -> dict[str, dict[str, float]]:
        """Show and return MB/s of text. The ranks run both before and after the peers."""
        reads = [
            ("read_csv", p, {"parse_dates": n in ("times", "dates")}) for n, p in paths.items()
        ]
        before = measure("read", CORES, reads=reads, repeats=self.repeats)
        peers = measure("peers_read", reads=reads, repeats=self.repeats)
        after = measure("read", CORES, reads=reads, repeats=self.repeats)
        threads = self.read_seconds(1, reads)
        readers = (RANKS, THREADS, *PEERS, *FURTHER_PEERS)
        show_head("file", *readers, "ranks over the faster of polars and pyarrow")
        speeds = {}
        for i, (name, path) in enumerate(paths.items()):
            size = megabytes(table_file(self.data, "mixed") if name == "gz" else path)
            seconds = {
                RANKS: statistics.median(before[i] + after[i]),
                THREADS: threads[i],
                **peers[i],
            }
            speeds[name] = own = {reader: size / time for reader, time in seconds.items()}
            cells = [f"{own[reader]:.0f}" if reader in own else "" for reader in readers]
            show_row(f"`{name}`", *cells, f"{lead(own):.1f}")
        return speeds

    def read(self) -> None:
        """read_csv in MB/s"""
        if paths := self.chosen(SHAPES):
            speeds = self.beside_peers(paths)
            mean = statistics.geometric_mean(map(lead, speeds.values()))
            show_row("geometric mean", *[""] * 6, f"**{mean:.1f}**")
            if self.chart:
                drawn = (RANKS, THREADS, *PEERS)
                self.chart.write_text(
                    chart({n: {r: s[r] for r in drawn} for n, s in speeds.items()})
                )

    def kinds(self) -> None:
        """other kinds of table in MB/s of text; all readers parse the dates and times"""
        if paths := self.chosen([*KINDS, "gz"]):
            self.beside_peers(paths)

    def forms(self) -> None:
        """other forms of a file on 2 ranks"""
        forms = self.chosen(name for name in FORMS if name != "gz")
        paths = {FORMS[n].plain: table_file(self.data, FORMS[n].plain) for n in forms} | forms
        readers = {name: FORMS[name].reader if name in FORMS else "read_csv" for name in paths}
        seconds = self.read_seconds(CORES, [(readers[n], path, {}) for n, path in paths.items()])
        speeds = {
            n: megabytes(p) / time for (n, p), time in zip(paths.items(), seconds, strict=True)
        }
        show_head("form", "MB/s", "over the plain form")
        for name in forms:
            show_row(
                f"`{name}`",
                f"{speeds[name]:.0f}",
                f"{speeds[name] / speeds[FORMS[name].plain]:.2f}",
            )

    def first(self) -> None:
        """a process's first read_csv over its second, on 2 ranks; the median of 3 jobs"""
        show_head("file", "first", "second", "ratio")
        for name, path in self.chosen(["mixed", "quoted"]).items():
            jobs = [measure("first_reads", CORES, path=path) for _ in range(3)]
            first, second = (statistics.median(times) for times in zip(*jobs, strict=True))
            show_row(
                f"`{name}`",
                f"{first * 1e3:.0f} ms",
                f"{second * 1e3:.0f} ms",
                f"{first / second:.2f}",
            )

    def factor(self) -> None:
        """9 million nearly distinct values as a factor and as strings, on 2 ranks"""
        path = distinct_file(self.data)
        reads = [("read_csv", path, {"col_classes": {"key": c}}) for c in ("factor", "character")]
        factor, strings = self.read_seconds(CORES, reads)
        peak = peak_megabytes(path, col_classes={"key": "factor"})
        show_head("factor", "strings", "ratio", "a rank's peak memory")
        show_row(
            f"{factor * 1e3:.0f} ms",
            f"{strings * 1e3:.0f} ms",
            f"{factor / strings:.1f}",
            f"{peak:.0f} MB",
        )

    def memory(self) -> None:
        """a rank's peak resident memory, and the most bytes that any of 16 ranks reads"""
        show_head("file", "share of the result", "peak", "read by one of 16, over a sixteenth")
        for name, path in self.chosen(["mixed", "quoted"]).items():
            rank = max(measure("footprint", CORES, path=path), key=lambda rank: rank["peak"])
            most = max(rank["read"] for rank in measure("footprint", 16, path=path))
            sizes = (f"{rank[key] / 1e6:.0f} MB" for key in ("share", "peak"))
            show_row(f"`{name}`", *sizes, f"{most * 16 / path.stat().st_size:.2f}")

    def scale(self) -> None:
        """`mixed` with ten times the rows, on 2 ranks"""
        small, large = table_file(self.data, "mixed"), tenfold_file(self.data, "mixed")
        times = measure(
            "read", CORES, reads=[("read_csv", p, {}) for p in (small, large)], repeats=1
        )
        scans = measure("scan", CORES, path=large)
        show_head("call", "MB/s", "a rank's peak memory")
        growth = times[1][0] / times[0][0]
        show_row(
            f"`read_csv`, in {growth:.1f} times the time",
            f"{megabytes(large) / times[1][0]:.0f}",
            "",
        )
        speed, peak = megabytes(large) / scans[0]["seconds"], max(rank["peak"] for rank in scans)
        show_row("`scan_csv`, both passes and a sum by key", f"{speed:.0f}", f"{peak / 1e6:.0f} MB")
        show_row("`read_csv(rows=(0, 10))`", "", f"{peak_megabytes(large, rows=(0, 10)):.0f} MB")


def lead(speeds: dict[str, float]) -> float:
    return speeds[RANKS] / max(speeds[peer] for peer in PEERS)


def peak_megabytes(path: Path, **options: object) -> float:
    ranks = measure("footprint", CORES, path=path, options=options)
    return float(max(rank["peak"] for rank in ranks)) / 1e6


def main() -> None:
    parts = ["read", "kinds", "forms", "first", "factor", "memory", "scale"]
    files = [*SHAPES, *KINDS, *FORMS]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rankwise-bench"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("RANKWISE_BENCH_DATA", cache),
        help="where the files are kept (default: RANKWISE_BENCH_DATA, else %(default)s)",
    )
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--files", nargs="+", choices=files, default=files)
    parser.add_argument("--repeats", type=int, default=3, help="timed runs for each median")
    parser.add_argument("--chart", type=Path, help="draw the read speeds in this SVG file")
    options = parser.parse_args()

    # Every contender inherits the same two cores.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    benchmark = Benchmark(options.data, options.files, options.repeats, options.chart)
    for name in options.parts:
        part = getattr(benchmark, name)
        print(f"\n{name}: {part.__doc__}\n", flush=True)
        part()


if __name__ == "__main__":
    main()
