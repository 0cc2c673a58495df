"""Quantities keep their units in the collectives, and ranks that differ in them still add up."""

import numpy as np
import pytest
import xarray as xr
from astropy import units as u
from astropy.utils.masked import Masked
from pint import get_application_registry
from xarray.backends.netCDF4_ import NetCDF4ArrayWrapper

import rankwise as rw

pytestmark = pytest.mark.ranks(1, 2, 3)

Pint = get_application_registry().Quantity


def lengths(rank):
    """1 and 2 km times the rank's number plus one; odd ranks count in metres."""
    return (np.array([1.0, 2.0]) * (rank + 1) * u.km).to(u.m if rank % 2 else u.km)


def in_km(quantity):
    return quantity.to_value(u.km).tolist()


def triangle(n):
    return n * (n + 1) // 2


def test_reductions_convert_units(rw_comm):
    rank, size, mine = rw_comm.rank, rw_comm.size, lengths(rw_comm.rank)
    total = [triangle(size), 2 * triangle(size)]
    assert in_km(rw_comm.allreduce(mine)) == total
    assert in_km(rw_comm.allreduce(mine[0])) == total[0]
    assert in_km(rw_comm.allreduce(mine, "max")) == [size, 2 * size]
    assert in_km(rw_comm.allreduce({"a": mine})["a"]) == total
    assert in_km(rw_comm.scan(mine)) == [triangle(rank + 1), 2 * triangle(rank + 1)]
    assert in_km(rw_comm.reduce_scatter(mine)) == np.array_split(total, size)[rank].tolist()
    assert rw_comm.allreduce(mine, "prod").unit.is_equivalent(u.km**size)
    value, where = rw_comm.allreduce((mine[0], rank), "maxloc")
    assert (in_km(value), where) == (size, size - 1)
    assert rw_comm.allreduce(mine, out=mine) is mine
    assert in_km(mine) == total


def test_moves_keep_units(rw_comm):
    rank, size = rw_comm.rank, rw_comm.size
    everyones = [k * (r + 1) for r in range(size) for k in (1, 2)]
    whole = rw_comm.allgather(lengths(rank))
    assert in_km(whole) == everyones
    assert in_km(rw_comm.scatter(whole if rank == 0 else None)) == in_km(lengths(rank))
    assert in_km(rw_comm.bcast(lengths(0) if rank == 0 else None)) == [1, 2]
    assert in_km(rw_comm.bcast(lengths(0), out=np.zeros(2) * u.m)) == [1, 2]
    assert in_km(rw_comm.allgather(lengths(0) if rank == 0 else np.empty(0))) == [1, 2]


def test_pint_keeps_units_inside_xarray(rw_comm):
    mine = lengths(rw_comm.rank)
    total = rw_comm.allreduce(xr.DataArray(Pint(mine.value, str(mine.unit)), dims="x"))
    assert total.data.m_as("km").tolist() == [triangle(rw_comm.size), 2 * triangle(rw_comm.size)]


def test_fsum_refuses_units(rw_comm):
    for x in (lengths(0), Pint(np.ones(2), "m"), xr.DataArray(Pint(np.ones(2), "m"))):
        with pytest.raises(TypeError, match="its values in one unit"):
            rw_comm.fsum(x)


@pytest.mark.ranks(2, 3)
def test_integers_with_units_do_not_wrap(rw_comm):
    for x in (u.Quantity([2**62], u.m, dtype=int), Pint(np.array([2**62]), "m")):
        for operand in (x, {"a": x}):
            with pytest.raises(OverflowError):
                rw_comm.allreduce(operand)


@pytest.mark.ranks(2, 3)
def test_units_that_cannot_meet_raise_on_all_ranks(rw_comm):
    rank, mine = rw_comm.rank, lengths(rw_comm.rank)
    with pytest.raises(rw.MismatchError, match="an array with a unit"):
        rw_comm.allreduce(mine if rank else np.zeros(2))
    with pytest.raises(ValueError, match="compatible dimensions"):
        rw_comm.allreduce(np.ones(2) * (u.s if rank else u.m))
    ranges = [(0, 0)] * rw_comm.size
    with pytest.raises(rw.MismatchError, match="unit m, but km"):
        rw_comm.allgather(mine, ranges=ranges)
    with pytest.raises(ValueError, match="out must have the unit of x"):
        rw_comm.allgather(lengths(0), ranges=ranges, out=lengths(1))
    with pytest.raises(ValueError, match="not convertible"):
        rw_comm.reduce(mine, "prod", out=mine)
    assert in_km(mine) == in_km(lengths(rank))


def test_a_column_loses_no_unit_or_mask(rw_comm):
    for x in (lengths(rw_comm.rank), Pint(np.ones(2), "m"), Masked(np.ones(2), mask=[True, False])):
        with pytest.raises(TypeError, match="would lose its unit or mask"):
            rw.aggregate({"x": x}, [], {"total": ("x", "sum")})


def test_looking_for_a_unit_reads_no_file_again(rw_comm, tmp_path, monkeypatch):
    path, reads = tmp_path / f"{rw_comm.rank}.nc", []
    xr.Dataset({"t": (("time", "lat"), np.ones((3, 4)))}).to_netcdf(path)
    read = NetCDF4ArrayWrapper.__getitem__
    monkeypatch.setattr(NetCDF4ArrayWrapper, "__getitem__", lambda *a: reads.append(a) or read(*a))
    with xr.open_dataarray(path, cache=False) as lazy:
        assert rw_comm.allreduce(lazy).sum() == rw_comm.fsum(lazy) == 12 * rw_comm.size
    assert len(reads) == 2
