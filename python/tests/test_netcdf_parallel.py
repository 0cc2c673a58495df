"""parallel=True, which needs an MPI build of netCDF4."""

import netCDF4
import numpy as np
import pytest

import rankwise as rw
from netcdf_splits import check_random_writes

pytestmark = [
    pytest.mark.skipif(not netCDF4.__has_parallel4_support__, reason="netCDF4 has no MPI-IO"),
    pytest.mark.ranks(1, 2, 3, timeout=240),
]

FORMATS = ["NETCDF4"] + ["NETCDF3_64BIT_DATA"] * netCDF4.__has_pnetcdf_support__


@pytest.fixture
def path(rw_tmp_path):
    return rw_tmp_path / "test.nc"


@pytest.mark.parametrize("format", FORMATS)
def test_random_splits(path, rw_comm, format):
    for case in range(8):
        with rw_comm.together():
            seed = 1000 * rw_comm.size + case
            check_random_writes(path, rw_comm, seed, ["zlib", None], format=format, parallel=True)


@pytest.mark.parametrize("format", FORMATS)
def test_metadata_single_values_and_indices(path, rw_comm, format):
    rank, size = rw_comm.rank, rw_comm.size
    with rw.NcFile(path, "w", format=format, parallel=True, atomic=True) as f:
        assert f.get_ncid() is not None
        f.put_att("writer", rank)
        f.def_dimvar("time", "f8", None)
        f.def_dim("x", 4 * size)
        f.def_var("v", "i4", ("time", "x"))
        f.defput_var("scalar", (), (), 7 + rank)
        f.def_var("never written", "f8", "time", fill_value=False)
        f.put_var("time", (1,), 0.5)
        f["v"][0, rank::size] = rank
        f["v"][1, np.array([0, 1, 3][: rank + 1]) + 4 * rank] = 9
        assert f["scalar"][...] == 7 and f["v"][0, rank] == rank
        with pytest.raises(IndexError):
            f.put_var("v", rw.Slab((0, 99 * (rank == size - 1)), (1, 1)), [0])
        with pytest.raises(TypeError, match="string"):
            f.def_var("s", str, "x")
    with rw.NcFile(path, parallel=True) as f:
        assert rank or (f.get_att("writer") == 0 and f["time"][:].tolist() == [None, 0.5])
    with netCDF4.Dataset(path) as d:
        assert d["v"][0].tolist() == list(range(size)) * 4 and d["v"][1].count() == sum(
            range(size + 1)
        )


def test_an_exception_in_the_block_hangs_nobody(path, rw_comm):
    failing = rw_comm.rank == rw_comm.size - 1
    with (
        pytest.raises(ZeroDivisionError if failing else rw.PeerError),
        rw.NcFile(path, "w", parallel=True) as f,
    ):
        f.defput_dim("x", [rw_comm.rank])
        f.put_att("ratio", 1 / (not failing))
    with rw.NcFile(path) as f:
        assert f["x"][:].tolist() == list(range(rw_comm.size))


def test_reading_what_was_never_written(path, rw_comm):
    rank, size = rw_comm.rank, rw_comm.size
    with rw.NcFile(path, "w", parallel=True) as f:
        f.def_dim("x", 2)
        f.def_dim("time", None)
        for name in ("long", "short", "empty"):
            f.def_var(name, "i4", ("x", "time"), compression="zlib", fill_value=-1)
        f.def_var("fixed", "i4", "x", compression="zlib", fill_value=-1)
        f.put_var("long", rw.Slab((0, size), (1, 1)), [7])
        f.put_var("short", rw.Slab((0, 0), (2, 1)), [1, 2])
        assert f.get_var("short").tolist() == [[1] + [-1] * size, [2] + [-1] * size]
        assert f.get_var("short", (1, rank)) == (-1 if rank else 2)
        assert f.get_var("empty", (1, rank)) == -1
        assert f.get_var("fixed", rw.Slab(0, rank)).tolist() == [-1] * rank


def test_appending_to_a_file_that_one_process_made(path, rw_comm):
    rank, size = rw_comm.rank, rw_comm.size
    if rank == 0:
        with netCDF4.Dataset(path, "w") as d:
            d.createDimension("time", None)
            d.createDimension("x", size)
            d.createVariable("compressed", "f4", "time", compression="zlib")[0] = -1
            d.createVariable("contiguous", "f4", "x")
            d.createVariable("chunked", "f4", "time")[0] = -1
            d.createVariable("big", ">f4", "x", endian="big")[:] = -1
    with rw.NcFile(path, "r+", parallel=True) as f:
        f.put_var("compressed", rw.Slab(1 + rank, 1), [rank])
        f.put_var("contiguous", rw.Slab(rank, 1), [rank])
        for name in ("chunked", "big"):
            with pytest.raises(ValueError, match="without parallel=True"):
                f.put_var(name, rw.Slab(rank, 1), [rank])
            assert f.get_var(name, (0,)) == -1
    with netCDF4.Dataset(path) as d:
        assert d["compressed"][1:].tolist() == d["contiguous"][:].tolist() == list(range(size))
        assert d["chunked"][:].tolist() == [-1] + [None] * size
