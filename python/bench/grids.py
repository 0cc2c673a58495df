"""Time halos, a transpose and a mesh's output on 2 ranks, beside what an author writes by hand."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from rankwise import _launch

RANKS = 2
JOB = Path(__file__).with_name("_grids_job.py")

# The work, its peer, and the speed to reach as a multiple of the peer's; 0 for none.
ROWS = {
    "halo": ("halo of one 512 x 512 field", "`Sendrecv` with prepared buffers", 1.0),
    "periodic": ("the same, periodic on both axes", "the same, and two copies", 1.0),
    "halos": ("periodic halo of five 96 x 96 x 96 fields", "the same, packed together", 1.2),
    "transpose": ("pencil transpose of 256 x 256 x 256", "`Alltoallw` with subarray types", 1.2),
    "cells": ("2 million scattered cells to a file", "prepared `Alltoallv`, then `put_var`", 1.0),
    "indexed": ('the same by `f["a"][indices]`', "the same", 0.0),
}


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=9, help="turns that each side takes")
    parser.add_argument("--folder", help="where to write; by default the temporary folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        job = _launch.run([JOB, folder, str(args.rounds), *args.rows], RANKS, timeout=600)
    if job.status != 0:
        sys.exit(job.stdout + job.stderr)
    print("| work | peer | its time | rankwise | speed-up | target |\n|---|---|---|---|---|---|")
    for name, (ours, theirs) in json.loads(job.stdout.splitlines()[-1]).items():
        work, peer, target = ROWS[name]
        verdict = f"{target:g}{', MISSED' * (theirs / ours < target)}" if target else ""
        times = f"{duration(theirs)} | {duration(ours)} | {theirs / ours:.2f}"
        print(f"| {work} | {peer} | {times} | {verdict} |")


if __name__ == "__main__":
    main()
