"""read_xarray and write_xarray, against xarray on the whole dataset."""

import itertools

import cftime
import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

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


def create(comm, path, **variables):
    """A file by netCDF4, with the records of `time`. Each variable is its raw values and attrs."""
    if comm.rank == 0:
        with netCDF4.Dataset(path, "w") as d:
            d.createDimension("time", None)
            d.createDimension("end", 2)
            for name, (values, attrs) in variables.items():
                values = np.asarray(values)
                v = d.createVariable(name, values.dtype, ("time", "end")[: values.ndim])
                v[:] = values
                v.setncatts(attrs)
    comm.barrier()


def gathered(comm, variable):
    return [x for part in comm.mpi.allgather(variable.values) for x in part]


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_bounds_count_from_their_own_files_origin(rw_comm, rw_tmp_path, dtype):
    for i, year in enumerate((1950, 2020)):
        attrs = {"units": f"seconds since {year}-01-01", "valid_max": np.array(60, dtype)}
        for kind in ("bounds", "climatology"):
            create(
                rw_comm,
                rw_tmp_path / f"{kind}{i}.nc",
                time=(np.array([60], dtype), attrs | {kind: "ends"}),
                ends=(np.array([[60, 120]], dtype), {}),
            )
    mine = rw.read_xarray(rw_tmp_path / "bounds?.nc")
    rw.write_xarray(mine, rw_tmp_path / "out.nc", split="time")
    written = xr.load_dataset(rw_tmp_path / "out.nc")
    expected = [[f"{year}-01-01T00:0{minute}" for minute in (1, 2)] for year in (1950, 2020)]
    assert_array_equal(written.ends, np.array(expected, "M8[s]"))
    assert "valid_max" not in written.time.attrs
    with pytest.raises(ValueError, match="'ends' counts from two origins"):
        rw.read_xarray(rw_tmp_path / "climatology?.nc")


@pytest.mark.ranks(1, 2, 3)
def test_times_that_their_encoding_would_change_are_refused(rw_comm, rw_tmp_path):
    path, since = rw_tmp_path / "out.nc", {"units": "seconds since 1970-01-01"}
    start = np.datetime64("1970-01-01", "ns")
    noleap = [cftime.DatetimeNoLeap(year, 1, 1) for year in (1970, 2040)]
    span = np.array([0, 2**31 + 60], "m8[s]")
    gap = np.array([start, "NaT"], "M8[ns]")

    def write(values, encoding, bounds=False):
        mine = np.asarray(values)[[int(rw_comm.rank == rw_comm.size - 1)]]
        dataset = xr.Dataset({"v": xr.Variable("x", mine, encoding=encoding)})
        if bounds:
            dataset["parent"] = xr.Variable("x", [start], {"bounds": "v"}, since)
        rw.write_xarray(dataset, path, split="x")
        return xr.load_dataset(path, decode_timedelta=True).v.values[-1]

    for values, encoding, words in [
        (start + span, since | {"dtype": "i4"}, "cannot hold"),
        (start - span, since | {"dtype": "u8"}, "cannot hold"),
        (start + span, since | {"dtype": "i2", "scale_factor": 60.0}, "cannot hold"),
        (start + span, since | {"dtype": "f4"}, "would move .* by 60 s"),
        (noleap, since | {"dtype": "i4"}, "cannot hold"),
        (span, {"units": "seconds", "dtype": "i4"}, "cannot hold"),
        (span, {"units": "seconds", "dtype": "f4"}, "would move"),
        (gap, since | {"dtype": "i4"}, "without a _FillValue"),
    ]:
        with pytest.raises(ValueError, match=f"{words}.*encoding = "):
            write(values, encoding)
    with pytest.raises(ValueError, match="cannot hold"):
        write(start + span, {"dtype": "i4"}, bounds=True)
    assert write(start + span, since | {"dtype": "u4"}) == start + span[1]
    assert write(noleap, {"units": "days since 1970-01-01", "dtype": "f4"}) == noleap[1]
    assert np.isnat(write(gap, since | {"dtype": "i4", "_FillValue": -1}))


@pytest.mark.ranks(1, 2, 3)
def test_copies_of_a_block_count_once(rw_comm, rw_tmp_path):
    path, rank, size = rw_tmp_path / "out.nc", rw_comm.rank, rw_comm.size
    whole = xr.Dataset({"u": (("y", "x"), np.eye(2))}, {"y": [-45.0, 45], "x": [0, 1]})
    halves = whole.isel(y=[rank % 2] if size > 1 else [0, 1])
    for mine, split in [(whole, "y"), (whole, ("y", "x")), (halves, "y")]:
        rw.write_xarray(mine, path, split=split)
        assert_same(xr.load_dataset(path), whole)
    # Neither equal values nor equal coordinates are enough.
    for parts in ([whole.drop_vars("y")] * size, [whole + (i == size - 1) for i in range(size)]):
        rw.write_xarray(parts[rank], path, split="y")
        assert_same(xr.load_dataset(path), xr.concat(parts, "y"))


@pytest.mark.ranks(1, 2, 3)
def test_a_glob_is_in_the_order_of_its_records(rw_comm, rw_tmp_path):
    for name, first in (("1", 4), ("2", 0), ("10", 2)):
        steps = np.array([first, first + 1.0])
        create(rw_comm, rw_tmp_path / f"up{name}.nc", time=(steps, {"units": "s"}))
        create(rw_comm, rw_tmp_path / f"down{name}.nc", time=(5 - steps, {}))
        create(rw_comm, rw_tmp_path / f"bare{name}.nc", v=([int(name)], {}))
    for glob, name, expected in [
        ("up*", "time", [0, 1, 2, 3, 4, 5]),
        ("down*", "time", [5, 4, 3, 2, 1, 0]),
        ("bare*", "v", [1, 2, 10]),
    ]:
        assert gathered(rw_comm, rw.read_xarray(rw_tmp_path / glob)[name]) == expected
    paths = [rw_tmp_path / "a.nc", rw_tmp_path / "b.nc"]
    create(rw_comm, paths[0], time=([0, 1], {"units": "days since 2000-01-01"}))
    create(rw_comm, paths[1], time=([-1, 1], {"units": "hours since 2000-01-02"}))
    for files in (paths, rw_tmp_path / "?.nc"):
        with pytest.raises(ValueError, match=r"a\.nc and .*b\.nc do not fit.*'time' overlap"):
            rw.read_xarray(files)


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_the_record_that_a_restart_repeats_counts_once(rw_comm, rw_tmp_path, calendar):
    whole = save(rw_comm, climate(calendar=calendar, records=7), rw_tmp_path / "whole.nc")
    paths = [rw_tmp_path / f"run{i}.nc" for i in range(4)]
    for path, (first, last) in zip(paths, [(0, 2), (2, 2), (2, 5), (5, 6)], strict=True):
        part = whole.isel(time=slice(first, last + 1)).copy(deep=True)
        part["time"].encoding["units"] = f"hours since 2001-01-{first + 1:02}"
        part["code"].encoding = {}
        save(rw_comm, part, path)
    for files, dim in itertools.product((paths, rw_tmp_path / "run*"), ("time", "x")):
        assert_same(rw.read_xarray(files, split=dim), block(whole, [dim]))
    with pytest.raises(ValueError, match="'time' overlap"):
        rw.read_xarray(paths[::-1])
    part["rain"][0, -1, -1] = 2
    save(rw_comm, part, paths[-1])
    for dim in ("time", "x"):
        with pytest.raises(ValueError, match=r"run2\.nc and .*run3\.nc do not fit.*'rain' differ"):
            rw.read_xarray(paths, split=dim)
    assert_same(rw.read_xarray(paths, variables="t"), block(whole[["t"]], ["time"]))


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize(
    ("calendar", "year"), [("noleap", 2000), ("standard", 2000), ("standard", 2500)]
)
def test_missing_dates_stay_missing(rw_comm, rw_tmp_path, calendar, year):
    path = rw_tmp_path / "in.nc"
    attrs = {"units": f"days since {year}-01-01 06", "calendar": calendar, "missing_value": 0}
    create(rw_comm, path, some=([1, 0, 0, 0, 3], attrs), none=([0] * 5, attrs))
    expected = [f"{year}-01-02 06", None, None, None, f"{year}-01-04 06"]
    for _ in range(2):
        mine = rw.read_xarray(path)
        dates = gathered(rw_comm, mine.some)
        assert [None if x != x else str(x)[:13].replace("T", " ") for x in dates] == expected
        assert mine.none.isnull().all()
        rw.write_xarray(mine, path := rw_tmp_path / "out.nc", split="time")
    with netCDF4.Dataset(path) as d:
        assert d["some"][:].tolist() == [1, None, None, None, 3]


@pytest.mark.ranks(1, 2, 3)
def test_cells_without_an_owner_are_missing(rw_comm, rw_tmp_path):
    path, sea = rw_tmp_path / "mesh.nc", np.array([1, 2, 4])
    mesh = rw.IndexMap(sea[rw_comm.rank :: rw_comm.size], 6)
    kinds = {"f4": ("f4", {}), "i4": ("i4", {}), "u1": ("u1", {})}
    kinds |= {"marked": ("i2", {"missing_value": -1}), "filled": ("f8", {"_FillValue": -1})}
    with rw.NcFile(path, "w") as f:
        f.def_dim("time", None)
        f.def_dim("cell", 6)
        f.def_var("unwritten", "f4", "cell")
        for name, (dtype, atts) in kinds.items():
            f.def_var(name, dtype, ("time", "cell"), atts)
        for step, name in itertools.product(range(2), kinds):
            f.put_var(name, mesh.at(step), mesh.owned)
    ours = rw.read_xarray(path, split=())
    for dataset, name in itertools.product((ours, xr.load_dataset(path)), kinds):
        assert_array_equal(dataset[name], [[np.nan, 1, 2, np.nan, 4, np.nan]] * 2, name)
    assert ours.unwritten.isnull().all()


def written(comm, path, values, encoding, attrs=None):
    """What xarray and netCDF4 read, once the ranks have written their blocks of the values."""
    whole = xr.Dataset({"v": xr.Variable("x", values, attrs, encoding)})
    rw.write_xarray(block(whole, ["x"]), path, split="x")
    with netCDF4.Dataset(path) as d:
        return xr.load_dataset(path).v.values, d["v"][:].tolist()


@pytest.mark.ranks(1, 2, 3)
def test_a_value_that_would_be_stored_as_the_mark_is_refused(rw_comm, rw_tmp_path):
    path, days = rw_tmp_path / "out.nc", {"units": "days since 2000-01-01", "dtype": "i4"}
    for values, encoding in [
        ([np.nan, -999], {"_FillValue": -999}),
        ([1, 0], {"missing_value": 0}),
        ([1, 1e20], {"_FillValue": 1e20, "dtype": "f4"}),
        ([1, -0.8], {"_FillValue": -1, "dtype": "i2"}),
        ([1, 10.1], {"_FillValue": 0, "dtype": "i2", "scale_factor": 0.5, "add_offset": 10}),
        ([1, 255], {"_FillValue": -1, "dtype": "i1", "_Unsigned": "true"}),
        (np.array(["NaT", "2000-01-01"], "M8[ns]"), days | {"_FillValue": 0}),
        ([np.nan, cftime.DatetimeNoLeap(2000, 1, 1)], days | {"_FillValue": 0}),
        (["a", "?"], {"_FillValue": "?"}),
    ]:
        with pytest.raises(ValueError, match=r"'v' has the value .* read as missing.*encoding"):
            written(rw_comm, path, np.array(values), encoding)
    assert not path.exists()
    raw = np.array([1, -9], "i2")  # as with mask_and_scale=False
    assert written(rw_comm, path, raw, {}, {"_FillValue": -9, "scale_factor": 2.0})[1] == [2, None]


@pytest.mark.ranks(1, 2, 3)
def test_values_that_to_netcdf_would_change(rw_comm, rw_tmp_path):
    path = rw_tmp_path / "out.nc"
    for values, encoding in [
        ([1, 200], {"dtype": "i1", "_Unsigned": "true"}),
        ([1, 3e9], {"dtype": "i4", "_Unsigned": "true"}),
        ([1, 100.5], {"dtype": "i1", "_Unsigned": "true", "scale_factor": 0.5}),
        ([1, np.nan], {"dtype": "i8", "_FillValue": netCDF4.default_fillvals["i8"]}),
        ([1, np.nan], {"dtype": "u8", "_FillValue": netCDF4.default_fillvals["u8"]}),
        ([1, np.inf], {"dtype": "f4"}),
    ]:
        by_xarray, by_netcdf4 = written(rw_comm, path, values, encoding)
        assert_array_equal(by_xarray, values)
        assert by_netcdf4 == [x if x == x else None for x in values]
    assert written(rw_comm, path, [b"a", b"long"], {"dtype": "S2"})[0].tolist() == [b"a", b"long"]
    with pytest.raises(ValueError, match=r"1e\+300, which its encoding as float32 cannot hold"):
        written(rw_comm, path, [np.inf, 1e300], {"dtype": "f4"})


@pytest.mark.ranks(1, 2)
def test_marks_that_xarray_overlooks_are_missing(rw_comm, rw_tmp_path):
    path = rw_tmp_path / "in.nc"
    long = {"scale_factor": np.float32(0.5), "missing_value": np.int32(-2147483647)}
    unsigned = {"_Unsigned": "true", "missing_value": np.int8(-1)}
    create(
        rw_comm,
        path,
        long=(np.array([400, -2147483647], "i4"), long),
        unsigned=(np.array([-56, -1], "i1"), unsigned),
    )
    for _ in range(2):
        mine = rw.read_xarray(path)
        for name in ("long", "unsigned"):
            assert_array_equal(gathered(rw_comm, mine[name]), [200, np.nan])
        rw.write_xarray(mine, path := rw_tmp_path / "out.nc", split="time")
