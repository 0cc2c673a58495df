"""The NetCDF benchmark's second table, as one MPI job. Times are the slowest rank's medians."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import netCDF4
import numpy as np
from mpi4py import MPI

import rankwise as rw

COMM = MPI.COMM_WORLD
PATH = sys.argv[1]
DIMS = ("time", "y", "x")
SMALL = rw.Decomposition((90, 180), ranks=(0, 1))
NAMES = [f"field{i}" for i in range(50)]
STEPS = 20


def open_file(grid: rw.Decomposition, *, background: bool = False) -> rw.NcFile:
    f = rw.NcFile(PATH, "w", background=background)
    for name, size in zip(DIMS, (None, *grid.shape), strict=True):
        f.def_dim(name, size)
    return f


def check(name: str, grid: rw.Decomposition, block: np.typing.NDArray[np.float32]) -> None:
    COMM.Barrier()
    with netCDF4.Dataset(PATH) as dataset:
        if not np.array_equal(dataset[name][-1][grid.slices], block):
            raise SystemExit("the file holds other values than were written")
    COMM.Barrier()


def small_fields(*, by_hand: bool) -> float:
    """Seconds for each step, with a share of closing the file."""
    block = np.random.default_rng(COMM.rank).random(SMALL.slab.count, "f4")
    if by_hand:
        whole, variables = np.empty(SMALL.shape, "f4"), []
        if COMM.rank == 0:
            dataset = netCDF4.Dataset(PATH, "w")
            for name, size in zip(DIMS, (None, *SMALL.shape), strict=True):
                dataset.createDimension(name, size)
            variables = [dataset.createVariable(name, "f4", DIMS) for name in NAMES]
            dataset.set_auto_maskandscale(False)
        COMM.Barrier()
        start = time.perf_counter()
        for step in range(STEPS):
            for i in range(len(NAMES)):
                COMM.Gather(block, whole)
                if COMM.rank == 0:
                    variables[i][step] = whole
        if COMM.rank == 0:
            dataset.close()
    else:
        with open_file(SMALL) as f:
            for name in NAMES:
                f.def_var(name, "f4", DIMS)
            start = time.perf_counter()
            for step in range(STEPS):
                for name in NAMES:
                    f.put_var(name, SMALL.slab.at(step), block)
    seconds = time.perf_counter() - start
    check(NAMES[-1], SMALL, block)
    return seconds / STEPS


def large_field(*, background: bool) -> float:
    """Seconds in each put_var, with 0.2 s between them."""
    grid = rw.Decomposition((2048, 2048))
    y, x = np.ogrid[grid.slices]
    noise = np.random.default_rng(COMM.rank).standard_normal(grid.slab.count)
    block = (280 + 15 * np.sin(x / 340) * np.cos(y / 512) + 0.05 * noise).astype("f4")
    seconds = []
    with open_file(grid, background=background) as f:
        f.def_var("u", "f4", DIMS, compression="zlib")
        for step in range(6):
            COMM.Barrier()
            start = time.perf_counter()
            f.put_var("u", grid.slab.at(step), block)
            seconds.append(time.perf_counter() - start)
            time.sleep(0.2)
    check("u", grid, block)
    return statistics.mean(seconds)


def definitions_in_turn(count: int) -> float:
    """Seconds for each variable."""
    start, slab = time.perf_counter(), rw.Slab(COMM.rank * 90, 90)
    with open_file(SMALL) as f:
        for i in range(count):
            f.def_var(f"v{i}", "f4", "x")
            f.put_var(f"v{i}", slab, np.full(90, i, "f4"))
    return (time.perf_counter() - start) / count


def compare(
    work: str, ours: Callable[[], float], peer: str, theirs: Callable[[], float], repeats: int
) -> None:
    samples = [[COMM.allreduce(run(), MPI.MAX) for run in (ours, theirs)] for _ in range(repeats)]
    mine, other = (1e3 * statistics.median(column) for column in zip(*samples, strict=True))
    if COMM.rank == 0:
        print(f"| {work} | {mine:.3g} | {peer} | {other:.3g} | {other / mine:.2f} |", flush=True)


if COMM.rank == 0:
    print("\n| work | ms | beside | ms | speed-up |\n|---|---|---|---|---|")
compare(
    "a step of 50 fields of 90 x 180",
    partial(small_fields, by_hand=False),
    "`Gather` and netCDF4",
    partial(small_fields, by_hand=True),
    5,
)
compare(
    "`put_var` of a compressed 2048 x 2048 field with `background=True`",
    partial(large_field, background=True),
    "without it",
    partial(large_field, background=False),
    3,
)
compare(
    "`def_var` and `put_var` in turn, for each of 2,000 variables",
    partial(definitions_in_turn, 2000),
    "each of 200",
    partial(definitions_in_turn, 200),
    3,
)
