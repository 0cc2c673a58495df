"""Time writing and reading one distributed variable on 2 ranks, beside the usual ways.

The peers are gathering on rank 0, collective parallel HDF5 and PnetCDF. The last two need an MPI
build of netCDF4: set RANKWISE_PARALLEL_PYTHON to a Python that has one, with its mpiexec beside it.
rankwise itself runs on this Python's netCDF4. A second table times the output of a simulation's
steps: many small fields, a large one in the background, and definitions in turn with writes.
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
STEPS_JOB = Path(__file__).with_name("_netcdf_steps.py")


class Field(NamedTuple):
    level: int
    noise: float
    steps: int  # of 64 MiB each
    repeats: int


FIELDS = {
    "uncompressed": Field(0, 0.05, 8, 5),
    "zlib, with noise": Field(4, 0.05, 2, 3),
    "zlib, smooth": Field(4, 0, 2, 3),
}
METHODS = ["rankwise", "gather", "parallel HDF5", "PnetCDF"]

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


def row(title: str, field: Field, results: Results) -> str:
    speeds = [
        f"{results[name]['write']:.0f} / {results[name]['read']:.0f}" if name in results else ""
        for name in METHODS
    ]
    rivals = [results[name] for name in ("gather", "parallel HDF5") if name in results]
    ratios = [
        results["rankwise"][action] / max(rival[action] for rival in rivals)
        for action in ("write", "read")
    ]
    size = f"{results['rankwise']['size'] / results['gather']['size']:.3f}" if field.level else ""
    return f"| {title} | {' | '.join(speeds)} | {ratios[0]:.2f} / {ratios[1]:.2f} | {size} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", nargs="*", choices=FIELDS, default=list(FIELDS))
    parser.add_argument("--splits", nargs="+", choices=["slow", "fast"], default=["slow", "fast"])
    parser.add_argument("--no-steps", action="store_true", help="leave out the second table")
    parser.add_argument("--folder", help="where to write; by default the temporary folder")
    args = parser.parse_args()
    parallel_python = os.environ.get("RANKWISE_PARALLEL_PYTHON")
    if not parallel_python:
        print("Parallel HDF5 and PnetCDF are left out: RANKWISE_PARALLEL_PYTHON is not set.")
    print("MB/s, write / read. The speed-up is over the faster of gathering and parallel HDF5.\n")
    print(f"| field, cut | {' | '.join(METHODS)} | speed-up | size beside libnetcdf's |")
    print("|---" * 7 + "|", flush=True)
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        path = f"{folder}/bench.nc"
        for name in args.fields:
            for split in args.splits:
                settings = FIELDS[name]._asdict() | {"split": split, "path": path}
                results = measure(settings, parallel_python)
                print(row(f"{name}, {split}", FIELDS[name], results), flush=True)
        if not args.no_steps:
            sys.exit(_launch.run_visibly([STEPS_JOB, path], RANKS))


if __name__ == "__main__":
    main()
