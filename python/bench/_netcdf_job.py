"""One MPI job of the NetCDF benchmark: times some methods and prints a JSON line for each.

A sample runs from open to close and is the slowest rank's time. Nothing is fsynced and reads come
from the page cache, so this measures the software and not the disk. The methods take turns, and
each one's file is read back and checked.
"""

import json
import os
import statistics
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Literal

import netCDF4
import numpy as np
import numpy.typing as npt
from mpi4py import MPI

COMM = MPI.COMM_WORLD
DIMS = ("time", "z", "y", "x")
SHAPE = (64, 512, 512)
CHUNKS = (1, 4, 256, 256)

Array = npt.NDArray[np.float32]

# netCDF4 1.7.4 trips this NumPy 2.5 warning on every write.
warnings.filterwarnings("ignore", "Setting the shape", DeprecationWarning)


def make_field(step: int, noise: float) -> Array:
    """A temperature-like field: smooth waves, plus so many kelvin of noise."""
    z, y, x = np.meshgrid(*(np.linspace(0, 1, n) for n in SHAPE), indexing="ij", sparse=True)
    smooth = 280 - 40 * z + 15 * np.sin(6 * x + step / 4) * np.cos(4 * y)
    jitter = np.random.default_rng(step).standard_normal(SHAPE, dtype="f4")
    return np.asarray(smooth.astype("f4") + np.float32(noise) * jitter)


class Case:
    """This rank's blocks of the field, and how they are to be stored."""

    def __init__(self, path: str, split: str, level: int, noise: float, steps: int) -> None:
        self.path, self.level = path, level
        self.axis = {"slow": 0, "fast": 2}[split]
        n = SHAPE[self.axis] // COMM.size
        box = [slice(0, length) for length in SHAPE]
        box[self.axis] = slice(COMM.rank * n, (COMM.rank + 1) * n)
        self.box = tuple(box)
        self.blocks = [make_field(step, noise)[self.box].copy() for step in range(steps)]
        self.nbytes = self.blocks[0].nbytes * steps * COMM.size

    def create(self, **options: Any) -> Any:
        dataset = netCDF4.Dataset(self.path, "w", **options)
        dataset.set_fill_off()
        for name, size in zip(DIMS, (None, *SHAPE), strict=True):
            dataset.createDimension(name, size)
        storage: dict[str, Any] = {"chunksizes": CHUNKS} if options["format"] == "NETCDF4" else {}
        if self.level:
            storage.update(compression="zlib", complevel=self.level, shuffle=True)
        dataset.createVariable("field", "f4", DIMS, **storage).set_auto_maskandscale(False)
        return dataset


class Gather:
    """Gather on rank 0 and write serially; every rank reads its own block."""

    def write(self, case: Case) -> None:
        if COMM.rank != 0:
            for block in case.blocks:
                COMM.Gather(block, None)
            return
        with case.create(format="NETCDF4") as dataset:
            parts = np.empty((COMM.size, *case.blocks[0].shape), "f4")
            whole = np.empty(SHAPE, "f4") if case.axis else parts.reshape(SHAPE)
            for step, block in enumerate(case.blocks):
                COMM.Gather(block, parts)
                if case.axis:
                    np.concatenate(parts, axis=case.axis, out=whole)
                dataset["field"][step] = whole

    def read(self, case: Case) -> Iterator[Array]:
        with netCDF4.Dataset(case.path) as dataset:
            dataset.set_auto_maskandscale(False)
            for step in range(len(case.blocks)):
                yield dataset["field"][(step, *case.box)]


class Collective:
    """netCDF4 with parallel=True and collective access, on HDF5 or on PnetCDF."""

    def __init__(self, format: str) -> None:
        self.options: dict[str, Any] = {"format": format, "parallel": True, "comm": COMM}

    def write(self, case: Case) -> None:
        with case.create(**self.options) as dataset:
            dataset["field"].set_collective(True)
            for step, block in enumerate(case.blocks):
                dataset["field"][(step, *case.box)] = block

    def read(self, case: Case) -> Iterator[Array]:
        with netCDF4.Dataset(case.path, **self.options) as dataset:
            dataset.set_auto_maskandscale(False)
            dataset["field"].set_collective(True)
            for step in range(len(case.blocks)):
                yield dataset["field"][(step, *case.box)]


class Rankwise:
    """rankwise, with the peers' chunks."""

    def slab(self, case: Case) -> Any:
        import rankwise as rw  # the peers' Python need not have it

        return rw.Slab([part.start for part in case.box], case.blocks[0].shape)

    def write(self, case: Case) -> None:
        import rankwise as rw

        with rw.NcFile(case.path, "w") as f:
            for name, size in zip(DIMS, (None, *SHAPE), strict=True):
                f.def_dim(name, size)
            compression: Literal["zlib"] | None = "zlib" if case.level else None
            f.def_var("field", "f4", DIMS, compression=compression, level=case.level, chunks=CHUNKS)
            for step, block in enumerate(case.blocks):
                f.put_var("field", self.slab(case).at(step), block)

    def read(self, case: Case) -> Iterator[Array]:
        import rankwise as rw

        with rw.NcFile(case.path) as f:
            for step in range(len(case.blocks)):
                yield f.get_var("field", self.slab(case).at(step))[0]


METHODS: dict[str, Gather | Collective | Rankwise] = {
    "rankwise": Rankwise(),
    "gather": Gather(),
    "parallel HDF5": Collective("NETCDF4"),
    "PnetCDF": Collective("NETCDF3_64BIT_DATA"),
}


def timed(action: Callable[[Case], object], case: Case) -> float:
    COMM.Barrier()
    start = time.perf_counter()
    action(case)
    return float(COMM.allreduce(time.perf_counter() - start, op=MPI.MAX))


def sample(name: str, case: Case, *, check: bool) -> tuple[float, float, int]:
    """The seconds to write and to read, and the size of the file."""
    method = METHODS[name]
    write = timed(method.write, case)
    read = timed(lambda case: deque(method.read(case), maxlen=0), case)
    if check:
        pairs = zip(method.read(case), case.blocks, strict=True)
        if not COMM.allreduce(
            sum(np.array_equal(*pair) for pair in pairs) == len(case.blocks), MPI.LAND
        ):
            raise SystemExit(f"{name} read back other values than it wrote")
    size = os.path.getsize(case.path)
    COMM.Barrier()
    if COMM.rank == 0:
        os.remove(case.path)
    return write, read, size


def main(methods: list[str], repeats: int, **settings: Any) -> None:
    case = Case(**settings)
    rounds = [[sample(name, case, check=i == 0) for name in methods] for i in range(repeats)]
    for name, samples in zip(methods, zip(*rounds, strict=True), strict=True):
        write, read, size = map(statistics.median, zip(*samples, strict=True))
        speeds = {"write": case.nbytes / write / 1e6, "read": case.nbytes / read / 1e6}
        if COMM.rank == 0:
            print(json.dumps({"method": name, "size": size, **speeds}), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
