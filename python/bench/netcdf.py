"""Time writing and reading one distributed variable on 2 ranks, beside the usual ways.

The peers are gathering on rank 0, collective parallel HDF5 and PnetCDF. The last two need an MPI
build of netCDF4: set RANKWISE_PARALLEL_PYTHON to a Python that has one, with its mpiexec beside it.
rankwise itself runs on this Python's netCDF4.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from rankwise import _launch

RANKS = 2
JOB = Path(__file__).with_name("_netcdf_job.py")


class Field(NamedTuple):
    level: int
    noise: float
    steps: int  # of 64 MiB each
    repeats: int
    targets: dict[str, float]  # times the speed of the better of gathering and parallel HDF5


FIELDS = {
    "plain": Field(0, 0.05, 8, 5, {"write": 0.9, "read": 0.9}),
    "zlib": Field(4, 0.05, 2, 3, {"write": 4, "read": 1.5}),
    "zlib-smooth": Field(4, 0, 2, 3, {}),
}
LARGEST_SIZE = 1.08

Results = dict[str, dict[str, Any]]


def by_method(output: str) -> Results:
    rows = (json.loads(line) for line in output.splitlines() if line.startswith("{"))
    return {row["method"]: row for row in rows}


def measure(settings: dict[str, Any], parallel_python: str | None) -> Results:
    ours = json.dumps(settings | {"methods": ["rankwise", "gather"]})
    job = _launch.run([JOB, ours], RANKS, timeout=600)
    if job.status != 0:
        sys.exit(job.stdout + job.stderr)
    results = by_method(job.stdout)
    if parallel_python:
        methods = ["parallel HDF5"] + ["PnetCDF"] * (settings["level"] == 0)  # it cannot compress
        command = [str(Path(parallel_python).with_name("mpiexec")), "-n", str(RANKS)]
        command += [parallel_python, str(JOB), json.dumps(settings | {"methods": methods})]
        environment = _launch.job_environment(RANKS, {"MPI4PY_LIBMPI": None})
        results |= by_method(
            subprocess.check_output(command, env=environment, timeout=600, text=True)
        )
    return results


def report(title: str, field: Field, results: Results) -> None:
    print(f"\n{title:24} write MB/s  read MB/s  file MiB")
    for name, row in results.items():
        print(f"  {name:22} {row['write']:10.0f} {row['read']:10.0f} {row['size'] / 2**20:9.1f}")
    rivals = [results[name] for name in ("gather", "parallel HDF5") if name in results]
    for action in ("write", "read"):
        best = max(rivals, key=lambda row: row[action])
        ratio, verdict = results["rankwise"][action] / best[action], ""
        if target := field.targets.get(action):
            verdict = f" (target {target}: {'met' if ratio >= target else 'MISSED'})"
        print(f"  {action}: {ratio:.2f} times the speed of {best['method']}{verdict}")
    if field.level:
        size = results["rankwise"]["size"] / results["gather"]["size"]
        verdict = "met" if size <= LARGEST_SIZE else "MISSED"
        print(f"  size: {size:.3f} times libnetcdf's (at most {LARGEST_SIZE}: {verdict})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", nargs="+", choices=FIELDS, default=list(FIELDS))
    parser.add_argument("--splits", nargs="+", choices=["slow", "fast"], default=["slow", "fast"])
    parser.add_argument("--folder", help="where to write; by default the temporary folder")
    args = parser.parse_args()
    parallel_python = os.environ.get("RANKWISE_PARALLEL_PYTHON")
    if not parallel_python:
        print("Parallel HDF5 and PnetCDF are left out: RANKWISE_PARALLEL_PYTHON is not set.")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        for name in args.fields:
            for split in args.splits:
                settings = FIELDS[name]._asdict() | {"split": split, "path": f"{folder}/bench.nc"}
                del settings["targets"]
                report(
                    f"{name}, {split} axis cut", FIELDS[name], measure(settings, parallel_python)
                )


if __name__ == "__main__":
    main()
