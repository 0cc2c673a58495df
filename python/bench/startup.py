"""Times the first `rw.Comm()` of a job, and says how much of it is MPI's.

    python python/bench/startup.py [--ranks N] [--repeat R]

Each figure is the slowest rank's, and the median over R fresh jobs. NumPy is imported first, as in
any program that would use the library.
"""

import argparse
import importlib
import json
import statistics
import tempfile
import time
from collections.abc import Callable


def one_job() -> None:
    seconds: dict[str, float] = {}

    def timed(step: str, action: Callable[[], object]) -> None:
        start = time.perf_counter()
        action()
        seconds[step] = time.perf_counter() - start

    timed("NumPy: import", lambda: importlib.import_module("numpy"))
    timed("MPI: import mpi4py.MPI, with MPI_Init", lambda: importlib.import_module("mpi4py.MPI"))
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    timed("MPI: a first Dup and Barrier", lambda: world.Dup().Barrier())
    timed("rankwise: import", lambda: importlib.import_module("rankwise").Comm)
    import rankwise as rw

    world.Barrier()
    timed("rankwise: rw.Comm()", rw.Comm)
    slowest = {step: world.allreduce(own, MPI.MAX) for step, own in seconds.items()}
    if world.rank == 0:
        print(json.dumps(slowest))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--repeat", type=int, default=7)
    parser.add_argument("--job", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        one_job()
        return
    from rankwise import _launch

    with tempfile.TemporaryDirectory() as cache:  # an installed package has its bytecode
        env = {"PYTHONDONTWRITEBYTECODE": None, "PYTHONPYCACHEPREFIX": cache}
        arguments = [__file__, "--job"]
        jobs = [_launch.run(arguments, options.ranks, env=env) for _ in range(1 + options.repeat)]
    if failed := [job.stderr for job in jobs if job.status]:
        raise SystemExit(failed[0])
    runs = [json.loads(job.stdout) for job in jobs[1:]]
    for run in runs:
        run["rankwise: in all"] = run["rankwise: import"] + run["rankwise: rw.Comm()"]
    print(f"| start-up on {options.ranks} ranks | ms |\n|---|---|")
    for step in runs[0]:
        print(f"| {step} | {1e3 * statistics.median(run[step] for run in runs):.0f} |")


if __name__ == "__main__":
    main()
