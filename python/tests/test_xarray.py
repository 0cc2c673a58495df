"""read_xarray and write_xarray, against xarray on the whole dataset."""

import numpy as np
import pytest
import xarray as xr

import rankwise as rw

pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")


def climate(start="2001-01-30", records=5, calendar="standard", step="9h", seed=0):
    random = np.random.default_rng(seed)
    time = xr.date_range(start, periods=records + 1, freq=step, calendar=calendar).values
    rain = np.where(random.random((records, 4, 6)) < 0.2, np.nan, random.random((records, 4, 6)))
    dataset = xr.Dataset(
        {
            "t": (("time", "y", "x"), 250 + 50 * random.random((records, 4, 6)), {"units": "K"}),
            "rain": (("time", "y", "x"), rain.astype("f4")),
            "wet": (("x", "time"), rain[:, 0].T > 0.5),
            "time_bounds": (("time", "end"), np.stack([time[:-1], time[1:]], 1)),
            "age": ("time", np.arange(records) ** 3 * np.timedelta64(90, "m").astype("m8[ns]")),
            "note": ("time", ["é" * i for i in range(records)]),
            "code": ("time", np.array([b"c" * (i + 1) for i in range(records)], "S")),
            "land": (("y", "x"), np.arange(24, dtype="i1").reshape(4, 6)),
            "gravity": 9.81,
        },
        {
            "time": ("time", time[:-1], {"bounds": "time_bounds"}),
            "y": np.arange(4.0),
            "x": range(6),
        },
        {"title": "test", "levels": [1, 2]},
    ).assign_coords(lat=(("y", "x"), np.arange(24.0).reshape(4, 6)))
    dataset["t"].encoding = {
        "dtype": "i2",
        "scale_factor": 0.01,
        "add_offset": 270.0 + seed,
        "_FillValue": -32768,
    }
    dataset["time"].encoding = {"units": f"hours since {start}", "calendar": calendar}
    dataset.encoding["unlimited_dims"] = {"time"}
    return dataset


def save(comm, dataset, path):
    if comm.rank == 0:
        dataset.to_netcdf(path)
    comm.barrier()
    return xr.load_dataset(path)


def block(whole, dims):
    grid = rw.Decomposition([whole.sizes[dim] for dim in dims])
    return whole.isel(dict(zip(dims, grid.slices, strict=True)))


def assert_same(got, expected):
    xr.testing.assert_identical(got, expected)
    assert all(got[name].dtype.kind == expected[name].dtype.kind for name in got.variables)


@pytest.mark.ranks(1, 2, 6)
@pytest.mark.parametrize(
    ("split", "calendar"),
    [(None, "standard"), (None, "360_day"), ("x", "noleap"), (("y", "x"), "standard")],
    ids=str,
)
def test_blocks_are_read_and_written_as_xarray_would_the_whole(
    rw_comm, rw_tmp_path, split, calendar
):
    whole = save(rw_comm, climate(calendar=calendar), rw_tmp_path / "in.nc")
    dims = [split or "time"] if not isinstance(split, tuple) else split
    mine = rw.read_xarray(rw_tmp_path / "in.nc", split=split)
    assert_same(mine, block(whole, dims))
    rw.write_xarray(mine, rw_tmp_path / "out.nc", split=dims, compression="zlib")
    written = xr.load_dataset(rw_tmp_path / "out.nc")
    assert_same(written, whole)
    assert written.t.encoding["zlib"] and written.t.encoding["dtype"] == "i2"
    assert written.encoding["unlimited_dims"] == {"time"}


@pytest.mark.ranks(1, 3)
@pytest.mark.filterwarnings("ignore:Variable time has datetime type")
@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_blocks_of_any_length_get_one_encoding(rw_comm, rw_tmp_path, calendar):
    whole = climate(calendar=calendar, records=7, step="12h").drop_encoding()
    late = np.datetime64("2020-01-01", "ns") + np.array([0, 0, 0, 1, 2, 3, 1500]) * np.timedelta64(
        1, "s"
    )
    whole["seen"] = ("time", np.where(np.arange(7) == 0, np.datetime64("NaT", "ns"), late))
    cuts = [[0, 7], [0, 0, 1, 7]][rw_comm.size > 1]
    for nothing in (whole.isel(time=[]), None):
        mine = whole.isel(time=slice(*cuts[rw_comm.rank :][:2]))
        rw.write_xarray(mine if mine.time.size else nothing, rw_tmp_path / "out.nc", split="time")
        assert_same(xr.load_dataset(rw_tmp_path / "out.nc"), whole)
        rw_comm.barrier()


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize(
    ("starts", "calendar"),
    [
        (["1999-12-01", "2000-02-30", "2003-01-01"], "360_day"),
        (["2261-01-01", "2300-01-01"], "standard"),
    ],
    ids=["360_day", "beyond-datetime64"],
)
def test_files_with_their_own_origins_and_packing_join(rw_comm, rw_tmp_path, starts, calendar):
    coder, parts = xr.coders.CFDatetimeCoder(use_cftime=True), []
    paths = [rw_tmp_path / f"part{9 - i}.nc" for i in range(len(starts))]  # names against time
    for i, (start, path) in enumerate(zip(starts, paths, strict=True)):
        part = climate(start, 2 + i, calendar, seed=300 * i)
        part["t"].values += 300 * i
        part.encoding = {}
        save(rw_comm, part, path)
        parts.append(xr.load_dataset(path, decode_times=coder))
    whole = xr.concat(parts, "time", data_vars="minimal", coords="minimal", compat="equals")
    mine = rw.read_xarray(rw_tmp_path / "part*.nc")
    assert_same(mine, block(whole, ["time"]))
    assert_same(rw.read_xarray(paths, split="y", variables="t"), block(whole[["t"]], ["y"]))
    rw.write_xarray(mine, rw_tmp_path / "out.nc", split="time")
    assert_same(xr.load_dataset(rw_tmp_path / "out.nc", decode_times=coder), whole)


MISFITS = {
    "lengths 4 and 3": lambda d: d.isel(y=slice(3)),
    "only the first has the variable 'rain'": lambda d: d.drop_vars("rain"),
    "'x' has no dimension 'time', yet": lambda d: d.assign_coords(x=d.x + 1),
    "units 'K' and 'degC'": lambda d: d.assign(t=d.t.assign_attrs(units="degC")),
    "calendars standard and noleap": lambda _: climate(calendar="noleap"),
    "has the dimensions": lambda d: d.transpose("time", "x", ...),
}


@pytest.mark.ranks(2)
def test_files_that_do_not_fit_are_named(rw_comm, rw_tmp_path):
    first = save(rw_comm, climate(), rw_tmp_path / "a.nc")
    for words, change in MISFITS.items():
        save(rw_comm, change(first), rw_tmp_path / "b.nc")
        with pytest.raises(ValueError, match=rf"a\.nc and .*b\.nc do not fit.*{words}"):
            rw.read_xarray(rw_tmp_path / "?.nc")
    if rw_comm.rank == 0:
        (rw_tmp_path / "b.nc").write_text("no NetCDF")
    for options, kind, words in [
        ({"file": rw_tmp_path / "?.nc"}, rw.NcError, r"b\.nc"),
        ({"file": rw_tmp_path / "c.nc"}, FileNotFoundError, r"c\.nc"),
        ({"split": "z"}, ValueError, "'z'"),
        ({"split": "xy"[rw_comm.rank]}, rw.MismatchError, "split"),
        ({"variables": ["t", "u"]}, KeyError, "'u'"),
    ]:
        with pytest.raises(kind, match=words):
            rw.read_xarray(**{"file": rw_tmp_path / "a.nc"} | options)


@pytest.mark.ranks(2)
def test_blocks_that_do_not_fit_leave_the_old_file(rw_comm, rw_tmp_path):
    path, odd = rw_tmp_path / "out.nc", rw_comm.rank == 1
    whole = save(rw_comm, climate(), path)
    mine = block(whole, ["time"])
    hot = mine.copy(deep=True)
    hot["t"].values += 1000 * odd
    for dataset, kind, words in [
        (mine.assign(mean=mine.t.mean("time")), rw.MismatchError, "'mean' has no dimension 'time'"),
        (mine.isel(x=slice(6 - odd)), rw.MismatchError, "dimensions"),
        (mine.drop_vars(["rain"] * odd), rw.MismatchError, "no variable 'rain'"),
        (mine.assign(rain=mine.rain.astype("f8" if odd else "f4")), rw.MismatchError, "float64"),
        (hot, ValueError, "as int16 cannot hold"),
        (mine.t, TypeError, "to_dataset"),
        (mine.assign_attrs(nested={"a": 1}), TypeError, "a"),
    ]:
        with pytest.raises(kind, match=words):
            rw.write_xarray(dataset, path, split="time")
    assert_same(xr.load_dataset(path), whole)
    assert [p.name for p in rw_tmp_path.iterdir()] == ["out.nc"]


@pytest.mark.ranks(2)
def test_the_process_grid_is_found_or_asked_for(rw_comm, rw_tmp_path):
    path = rw_tmp_path / "out.nc"
    whole = xr.Dataset({"u": (("y", "x"), np.arange(32.0).reshape(4, 8))})
    mine = block(whole, ["y", "x"])
    with pytest.raises(ValueError, match="ranks="):
        rw.write_xarray(mine, path, split=("y", "x"))
    rw.write_xarray(mine, path, split=("y", "x"), ranks=(1, 2))
    rw.write_xarray(rw.read_xarray(path, split=("y", "x")), path, split=("y", "x"))
    assert_same(xr.load_dataset(path), whole)
    labelled = whole.assign_coords(y=np.arange(4))
    rw.write_xarray(
        labelled.isel(y=slice(2 * rw_comm.rank, 2 * rw_comm.rank + 2)), path, split=("y", "x")
    )
    assert_same(xr.load_dataset(path), labelled)
