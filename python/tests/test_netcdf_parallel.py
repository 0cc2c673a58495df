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
