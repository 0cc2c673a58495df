"""Time the table readers and the writer beside polars and pyarrow, all on 2 cores.

Files are read from the page cache. They take 4.7 GB in the data folder, 2.5 GB of it for "scale".
"""

import argparse
import json
import os
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from _table_chart import chart
from _table_files import FORMS, SHAPES, table_file, tenfold_file
from _table_jobs import CORES
from rankwise import _launch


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


def at_least(ratio: float, target: float) -> str:
    return f"{ratio:.2f} (at least {target}: {'met' if ratio >= target else 'MISSED'})"


def at_most(ratio: float, target: float) -> str:
    return f"{ratio:.2f} (at most {target}: {'met' if ratio <= target else 'MISSED'})"


def megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6


@dataclass
class Benchmark:
    data: Path
    files: list[str]
    repeats: int
    rounds: int
    chart: Path | None

    def chosen(self, names: dict[str, Any]) -> dict[str, Path]:
        return {name: table_file(self.data, name) for name in names if name in self.files}

    def read_seconds(self, ranks: int, *files: tuple[str, Path]) -> list[float]:
        return list(measure("read", ranks, files=files, repeats=self.repeats))

    def read_round(self, path: Path) -> dict[str, float]:
        """Each reader needs processes of its own, so they take turns in rounds."""
        return {
            "rankwise, 2 ranks": self.read_seconds(CORES, ("read_csv", path))[0],
            "rankwise, 2 threads": self.read_seconds(1, ("read_csv", path))[0],
            **measure("peers_read", path=path, repeats=self.repeats),
        }

    def read(self) -> None:
        """read_csv in MB/s, on 2 ranks and on the 2 threads of one process"""
        speeds, leads = {}, []
        for name, path in self.chosen(SHAPES).items():
            rounds = [self.read_round(path) for _ in range(self.rounds)]
            seconds = {reader: statistics.median(r[reader] for r in rounds) for reader in rounds[0]}
            speeds[name] = {reader: megabytes(path) / time for reader, time in seconds.items()}
            ranks, threads, *peers = seconds.values()
            leads.append(min(peers) / ranks)
            listed = "; ".join(f"{reader} {speed:.0f}" for reader, speed in speeds[name].items())
            print(f"  {name:10} {listed}")
            print(f"  {'':10} ranks over the faster peer {at_least(leads[-1], 1.2)}", end=", ")
            print(f"time on threads over ranks {at_most(threads / ranks, 1.15)}")
        if leads:
            mean = statistics.geometric_mean(leads)
            print(f"  geometric mean over the faster peer {at_least(mean, 2.0)}")
            if self.chart:
                self.chart.write_text(chart(speeds))

    def forms(self) -> None:
        """other forms of a file in MB/s on 2 ranks, beside its plain comma form"""
        for name, path in self.chosen(FORMS).items():
            plain_path = table_file(self.data, FORMS[name].plain)
            pair = ("read_csv", plain_path), (FORMS[name].reader, path)
            plain, seconds = self.read_seconds(CORES, *pair)
            speed, plain_speed = megabytes(path) / seconds, megabytes(plain_path) / plain
            if name == "late":
                verdict = f"time over plain {at_most(seconds / plain, 2.0)}"
            else:
                verdict = f"speed over plain {at_least(speed / plain_speed, 0.7)}"
            print(f"  {name:10} {speed:.0f}; {plain_path.stem} {plain_speed:.0f}; {verdict}")

    def write(self) -> None:
        """write_csv in ms, into the page cache; what rankwise wrote is read back and compared"""
        target = self.data / f"written-{os.getpid()}.csv"
        for name, path in self.chosen(SHAPES).items():
            job = {"path": path, "target": target, "repeats": self.repeats}
            try:
                polars = measure("polars_write", 1, **job)
                ranks, threads = measure("write", CORES, **job), measure("write", 1, **job)
            finally:
                target.unlink(missing_ok=True)
            print(f"  {name:10} polars {polars * 1e3:.0f}", end="; ")
            print(f"2 ranks {ranks * 1e3:.0f}, speed-up {at_least(polars / ranks, 1.0)}", end="; ")
            print(f"2 threads {threads * 1e3:.0f}, speed-up {at_least(polars / threads, 1.0)}")

    def memory(self) -> None:
        """peak resident MB of a whole rank, over 1.3 times its share of the result plus 100 MB"""
        for name, path in self.chosen(SHAPES).items():
            report_memory(name, path)

    def scale(self) -> None:
        """ten times the rows"""
        if "mixed" in self.files:
            small, large = table_file(self.data, "mixed"), tenfold_file(self.data, "mixed")
            seconds = self.read_seconds(CORES, ("read_csv", small), ("read_csv", large))
            costs = [seconds[0] / megabytes(small), seconds[1] / megabytes(large)]
            growth = at_most(costs[1] / costs[0], 1.25)
            print(f"  mixed      {1 / costs[1]:.0f} MB/s; time per byte over the small {growth}")
            report_memory("mixed", large)

    def shares(self) -> None:
        """the most bytes that any of 16 ranks reads, over a sixteenth of the file"""
        for name, path in self.chosen(SHAPES).items():
            most = max(rank["read"] for rank in measure("footprint", 16, path=path))
            print(f"  {name:10} {at_most(most * 16 / path.stat().st_size, 1.25)}")


def report_memory(name: str, path: Path) -> None:
    def used(rank: dict[str, int]) -> float:
        return rank["peak"] / (1.3 * rank["share"] + 100e6)

    worst = max(measure("footprint", CORES, path=path), key=used)
    sizes = f"peak {worst['peak'] / 1e6:.0f} MB for a share of {worst['share'] / 1e6:.0f}"
    print(f"  {name:10} {sizes}; {at_most(used(worst), 1.0)}")


def main() -> None:
    parts = ["read", "forms", "write", "memory", "scale", "shares"]
    files = [*SHAPES, *FORMS]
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
    parser.add_argument("--repeats", type=int, default=5, help="timed runs for each median")
    parser.add_argument("--rounds", type=int, default=5, help='turns of the readers in "read"')
    parser.add_argument("--chart", type=Path, help="draw the read speeds in this SVG file")
    options = parser.parse_args()

    # Every contender inherits the same two cores.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    benchmark = Benchmark(
        options.data, options.files, options.repeats, options.rounds, options.chart
    )
    for name in options.parts:
        part = getattr(benchmark, name)
        print(f"{name}: {part.__doc__}", flush=True)
        part()


if __name__ == "__main__":
    main()
