"""Calls in a long loop keep no memory, descriptor or communicator."""

import ctypes
import os
import resource
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import rankwise as rw

LIBC = ctypes.CDLL(None)
pytestmark = pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="needs glibc 2.33")

ROWS = pa.table(
    {
        "factor": pa.array(["a", "b", None]).dictionary_encode(),
        "view": pa.array(["more than twelve bytes", "b", None], pa.string_view()),
        "short": pa.array(["a", "b", None], pa.string_view()),
        "lists": [[1], [2, 3], None],
        "price": [Decimal("1.5")] * 3,
    }
)


class Mallinfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def allocated():
    """The bytes that malloc has given out. Unlike the process's size, it shows a small leak."""
    LIBC.mallinfo2.restype = Mallinfo
    counts = LIBC.mallinfo2().counts
    return counts[4] + counts[7]  # hblkhd and uordblks


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def growth(call, times, *measures):
    """For each measure, what a call adds in each round. Caches grow in only some rounds."""
    sizes = []
    for _ in range(10):
        for _ in range(times):
            call()
        sizes.append([measure() for measure in measures])
    return np.diff(sizes, axis=0).T / times


@pytest.mark.ranks(2, timeout=600)
def test_ten_thousand_opens_reads_and_wraps_leak_nothing(rw_comm, rw_tmp_path):
    if rw_comm.rank == 0:
        (rw_tmp_path / "a.csv").write_text("k,v\na,1\nb,2.5\n")
    with rw.NcFile(rw_tmp_path / "a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.def_dim("x", 1)

    def cycle():
        # MPICH has about 2,000 communicators, so leaking one in three would fail outright.
        duplicate = rw_comm.mpi.Dup()
        comm = rw.Comm(duplicate)
        rw.read_csv(rw_tmp_path / "a.csv", col_classes={"k": "factor"}, comm=comm)
        rw.NcFile(rw_tmp_path / "a.nc", comm=comm).close()
        duplicate.Free()

    in_c, in_all, files = growth(cycle, 1000, allocated, resident, descriptors)
    assert in_c.min() < 16 and files.min() <= 0
    assert np.median(in_all) < 800  # Go's heap grows in steps, so a leak may skip a round


CALLS = {
    "balance": lambda: rw.balance(ROWS, "block0"),
    "shuffle": lambda: rw.shuffle(ROWS, "factor"),
    "sort": lambda: rw.sort(ROWS, "view"),
    "aggregate": lambda: rw.aggregate(ROWS, ["factor", "view"], {"total": ("price", "sum")}),
    "allgather": lambda: rw.Comm().allgather(ROWS),
}


@pytest.mark.ranks(2, timeout=120)
@pytest.mark.filterwarnings("ignore:.*every rank gave the same rows")
@pytest.mark.parametrize("name", CALLS)
def test_columns_from_the_core_leak_nothing(rw_comm, name):
    assert growth(CALLS[name], 100, allocated).min() < 16
