"""The ranks' part of grids.py. Each case checks that rankwise and its peer give the same values."""

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from mpi4py import MPI

import rankwise as rw

Array = npt.NDArray[Any]
Work = Callable[[], object]

WORLD = MPI.COMM_WORLD
FOLDER, ROUNDS = Path(sys.argv[1]), int(sys.argv[2])
RANDOM = np.random.default_rng(WORLD.rank)


def in_turns(repeats: int, *works: Work) -> list[float]:
    """For each work, the median over the rounds of the slowest rank's time for one call."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(ROUNDS):
        for work, samples in zip(works, times, strict=True):
            work()
            WORLD.Barrier()
            start = time.perf_counter()
            for _ in range(repeats):
                work()
            samples.append(WORLD.allreduce(time.perf_counter() - start, MPI.MAX) / repeats)
    return [statistics.median(samples) for samples in times]


def halo_by_hand(grid: rw.Decomposition, fields: list[Array]) -> Work:
    """One axis after the other, which fills the corners. Views and buffers are made once."""
    cart = WORLD.Create_cart(grid.ranks, grid.periodic)
    messages, copies = [], []
    for axis, parts in enumerate(grid.ranks):
        before, after = cart.Shift(axis, 1)
        planes = [np.moveaxis(field, axis, 0) for field in fields]
        for sent, to, received, source in ((1, before, -1, after), (-2, after, 0, before)):
            if parts == 1:
                copies += [(p[received], p[sent]) for p in planes if grid.periodic[axis]]
                continue
            out, inbox = (np.empty((len(fields), *planes[0].shape[1:])) for _ in range(2))
            packs = [(out[i], p[sent]) for i, p in enumerate(planes) if to != MPI.PROC_NULL]
            unpacks = [
                (p[received], inbox[i]) for i, p in enumerate(planes) if source != MPI.PROC_NULL
            ]
            messages.append((packs, out, to, inbox, source, unpacks))

    def exchange() -> None:
        for packs, out, to, inbox, source, unpacks in messages:
            for target, values in packs:
                target[...] = values
            cart.Sendrecv(out, to, 0, inbox, source)
            for target, values in unpacks:
                target[...] = values
        for target, values in copies:
            target[...] = values

    return exchange


def halos(shape: tuple[int, ...], count: int, repeats: int, *, periodic: bool) -> list[float]:
    grid = rw.Decomposition(shape, halo=1, periodic=periodic)
    ours = [RANDOM.random(grid.local_shape) for _ in range(count)]
    theirs = [field.copy() for field in ours]
    times = in_turns(repeats, functools.partial(grid.exchange, *ours), halo_by_hand(grid, theirs))
    inside = (slice(None), *([slice(None) if periodic else slice(1, -1)] * (len(shape) - 1)))
    assert all(np.array_equal(a[inside], b[inside]) for a, b in zip(ours, theirs, strict=True))
    return times


def transpose() -> list[float]:
    """As mpi4py-fft does it, into arrays that exist."""
    shape = (256, 256, 256)
    grid, other = (rw.Decomposition(shape, ranks=ranks) for ranks in ((0, 1, 1), (1, 0, 1)))
    u, ours, theirs = RANDOM.random(grid.local_shape), other.zeros(), other.zeros()

    def parts(array: Array, axis: int) -> list[Any]:
        size = array.shape[axis] // WORLD.size
        count = [size if i == axis else n for i, n in enumerate(array.shape)]
        starts = ([rank * size * (i == axis) for i in range(3)] for rank in range(WORLD.size))
        types = [MPI.DOUBLE.Create_subarray(array.shape, count, s).Commit() for s in starts]
        return [array, ([1] * WORLD.size, [0] * WORLD.size), types]

    by_hand = functools.partial(WORLD.Alltoallw, parts(u, 1), parts(theirs, 0))
    times = in_turns(4, lambda: grid.redistribute(u, other, out=ours), by_hand)
    assert np.array_equal(ours, theirs)
    return times


class SortByHand:
    """The all-to-all that takes cells to the ranks of a block decomposition."""

    def __init__(self, owned: Array, size: int) -> None:
        each = size // WORLD.size
        homes = (owned // each).astype("u2")
        self.order = np.argsort(homes, kind="stable")
        self.sent = np.bincount(homes, minlength=WORLD.size)
        self.received = np.array(WORLD.alltoall(self.sent.tolist()))
        self.places = np.empty(each, "i8")
        WORLD.Alltoallv([owned[self.order], self.sent], [self.places, self.received])
        self.places -= WORLD.rank * each
        self.slab = rw.Slab(WORLD.rank * each, each)
        self.out, self.inbox, self.block = np.empty(len(owned)), np.empty(each), np.empty(each)

    def put(self, f: rw.NcFile, name: str, step: int, values: Array) -> None:
        np.take(values, self.order, out=self.out, mode="clip")
        WORLD.Alltoallv([self.out, self.sent], [self.inbox, self.received])
        self.block[self.places] = self.inbox
        f.put_var(name, self.slab.at(step), self.block)


def cells(*, mapped: bool) -> list[float]:
    size = 2_000_000
    owned = np.random.default_rng(0).permutation(size)[WORLD.rank :: WORLD.size].copy()
    values, mesh, by_hand = owned * 0.5, rw.IndexMap(owned, size), SortByHand(owned, size)
    steps = {"ours": -1, "theirs": -1}

    def ours() -> None:
        step = steps["ours"] = (steps["ours"] + 1) % 8
        if mapped:
            f.put_var("ours", mesh.at(step), values)
        else:
            f["ours"][step, owned] = values

    def theirs() -> None:
        step = steps["theirs"] = (steps["theirs"] + 1) % 8
        by_hand.put(f, "theirs", step, values)

    with rw.NcFile(FOLDER / "cells.nc", "w") as f:
        f.def_dim("time", None)
        f.def_dim("cell", size)
        for name in steps:
            f.def_var(name, "f8", ("time", "cell"))
        times = in_turns(3, ours, theirs)
        assert all(np.array_equal(f[name][1], np.arange(size) * 0.5) for name in steps)
    return times


CASES: dict[str, Callable[[], list[float]]] = {
    "halo": lambda: halos((512, 512), 1, 2000, periodic=False),
    "periodic": lambda: halos((512, 512), 1, 2000, periodic=True),
    "halos": lambda: halos((96, 96, 96), 5, 60, periodic=True),
    "transpose": transpose,
    "cells": lambda: cells(mapped=True),
    "indexed": lambda: cells(mapped=False),
}

if __name__ == "__main__":
    rw.Comm().print(json.dumps({name: CASES[name]() for name in sys.argv[3:]}))
