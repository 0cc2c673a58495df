"""Reductions neither pair values that mean different things, nor round one to fit another."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import rankwise as rw

pytestmark = pytest.mark.ranks(2, 3, 5)

LONG = 2**60 + 1


def is_last(comm):
    return comm.rank == comm.size - 1


@pytest.mark.parametrize("kind", ["pandas", "polars", "table", "batch"])
def test_fsum_does_not_add_one_column_to_another(rw_comm, kind):
    make = {
        "pandas": lambda columns: pd.DataFrame(columns, index=[rw_comm.rank]),
        "polars": pl.DataFrame,
        "table": pa.table,
        "batch": pa.record_batch,
    }[kind]
    usual, swapped = make({"a": [1.0], "b": [10.0]}), make({"b": [10.0], "a": [1.0]})
    assert rw_comm.fsum(usual, axis=0).tolist() == [rw_comm.size, 10 * rw_comm.size]
    mine = swapped if is_last(rw_comm) else usual
    assert rw_comm.fsum(mine) == 11 * rw_comm.size
    with pytest.raises(rw.MismatchError, match=rf"columns \[b \.\. a.* on rank {rw_comm.size - 1}"):
        rw_comm.fsum(mine, axis=0)


def test_fsum_does_not_add_one_row_to_another(rw_comm):
    frame = pd.DataFrame({f"on {rw_comm.rank}": [1.0, 10.0]}, index=["x", "y"])
    assert rw_comm.fsum(frame, axis=1).tolist() == [rw_comm.size, 10 * rw_comm.size]
    with pytest.raises(rw.MismatchError, match="the index"):
        rw_comm.fsum(frame[::-1] if is_last(rw_comm) else frame, axis=1)


def field(rank):
    """Two latitudes, and this rank's two longitudes."""
    lon = [2 * rank, 2 * rank + 1]
    coords = {"lat": [0, 30], "lon": lon, "member": rank, "area": (("lat", "lon"), [lon, lon])}
    return xr.DataArray([[1.0, 2.0], [3.0, 4.0]], coords, ("lat", "lon"), attrs={"units": "K"})


def test_fsum_compares_the_coordinates_that_remain(rw_comm):
    mine = field(rw_comm.rank)
    assert rw_comm.fsum(mine, axis=1).tolist() == [3 * rw_comm.size, 7 * rw_comm.size]
    for other, words in [
        (mine[::-1], "coordinate 'lat'"),
        (mine.T, "remaining dimensions"),
        (mine.T.variable, "remaining dimensions"),
        (mine.assign_attrs(units="degC"), "units 'degC'"),
    ]:
        with pytest.raises(rw.MismatchError, match=words):
            rw_comm.fsum(other if is_last(rw_comm) else mine, axis=1)
    with pytest.raises(rw.MismatchError, match="units"):
        rw_comm.fsum(mine.assign_attrs(units=f"{rw_comm.rank} K"))


@pytest.mark.parametrize("idle", [0, -1])
def test_fsum_lets_a_rank_without_labels_join(rw_comm, idle):
    others, is_idle = rw_comm.size - 1, rw_comm.rank == idle % rw_comm.size
    mine = np.empty((2, 0)) if is_idle else field(rw_comm.rank)
    total = rw_comm.fsum(mine, axis=1)
    assert type(total) is np.ndarray and total.tolist() == [3 * others, 7 * others]
    assert rw_comm.fsum(0.0 if is_idle else mine) == 10 * others


def test_the_extreme_is_one_of_the_numbers(rw_comm):
    for best, other in [
        (LONG, np.float64(1)),
        (np.int64(LONG), 1.0),
        (np.int64(LONG), np.float64(2**60)),
        (2**24 + 1, np.float32(1)),
        (10**400, 1.0),
        (10**400, np.float64(1)),
        (0.1, np.float32(0)),
        (1e300, np.float16(1)),
    ]:
        for op, sign in [("max", 1), ("min", -1)]:
            for holder in (0, rw_comm.size - 1):
                mine = sign * (best if rw_comm.rank == holder else other)
                for total in (rw_comm.allreduce(mine, op), rw_comm.allreduce({0: mine}, op)[0]):
                    assert np.asarray(total).item() == np.asarray(sign * best).item()


def test_a_narrow_float_does_not_round_a_python_one(rw_comm):
    assert float(rw_comm.allreduce(1e300 if rw_comm.rank == 0 else np.float32(0))) == 1e300
    total = rw_comm.allreduce(0.0 if rw_comm.rank == 0 else np.float32(1))
    assert type(total) is np.float32 and total == rw_comm.size - 1


@pytest.mark.parametrize("op", ["sum", "max"])
def test_long_integers_in_a_dict_do_not_become_floats(rw_comm, op):
    def entry(integer):
        return {"k": np.array([integer]) if is_last(rw_comm) else np.zeros(1)}

    assert rw_comm.allreduce(entry(7), op)["k"].tolist() == [7.0]
    for call in (rw_comm.allreduce, rw_comm.scan):
        with pytest.raises(rw.MismatchError, match=str(-LONG)):
            call(entry(-LONG), op)
    with pytest.raises(rw.MismatchError, match=str(LONG)):
        rw_comm.scan({"k": LONG if is_last(rw_comm) else 0.5})
