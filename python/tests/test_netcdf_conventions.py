"""Missing values, packing, limits, coordinates and dates, as netCDF4 and xarray read them."""

import datetime

import cftime
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import rankwise as rw

HOURS = {"units": "hours since 2000-01-01"}


@pytest.fixture
def path(rw_tmp_path):
    return rw_tmp_path / "test.nc"


@pytest.fixture
def f(path):
    with rw.NcFile(path, "w") as file:
        file.def_dim("x", 4)
        yield file


def assert_all_read(path, name, expected):
    with netCDF4.Dataset(path) as d:
        assert d[name][...].tolist() == expected
    with rw.NcFile(path) as f:
        assert f[name][...].tolist() == expected
    assert_array_equal(xr.load_dataset(path)[name], np.array(expected, float))


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_64BIT_DATA"])
def test_masked_values_are_missing_without_a_fill_value(path, rw_comm, format):
    types, last = ["f4", "f8", "i2", "i1", "u1"], rw_comm.rank == rw_comm.size - 1
    row = np.ma.masked_array([3, 4], [True, False])
    with rw.NcFile(path, "w", format=format) as f:
        f.def_dim("x", 4)
        for dtype in types:
            whole = np.ma.concatenate([[1, 2], row]).astype(dtype)
            f.defput_var(f"new_{dtype}", "x", *((rw.Slab(0, 4), whole) if last else (None, None)))
            for way in ("put", "index"):
                f.def_var(f"{way}_{dtype}", dtype, "x")
                f.put_var(f"{way}_{dtype}", rw.Slab(0, 2), [1, 2])
    with rw.NcFile(path, "a") as f:
        for dtype in types:
            f.put_var(f"put_{dtype}", *((rw.Slab(2, 2), row) if last else (None, None)))
            f[f"index_{dtype}"][2 : 4 if last else 2] = row if last else []
        names = f.get_var_names()
    for name in names[rw_comm.rank :: rw_comm.size]:
        with netCDF4.Dataset(path) as d:
            assert d[name][...].tolist() == [1, 2, None, 4], name
    for name, v in xr.load_dataset(path).items():
        assert_array_equal(v, [1, 2, np.nan, 4], name)


@pytest.mark.ranks(1, 2)
def test_the_mark_of_bytes_is_none_of_their_values(f, path):
    f.def_var("v", "u1", "x")
    f["v"][:2] = [255, 254]
    f["v"][2:] = np.ma.masked_array([0, 253], [True, False])
    f.rename_var("v", "w")
    with pytest.raises(ValueError, match="252 as the mark"):
        f.put_var("w", (0,), 252)
    f.def_dim("all", 257)
    f.def_var("full", "u1", "all")
    with pytest.raises(ValueError, match="all 256 values"):
        f["full"][:] = np.ma.masked_equal(np.arange(257), 256)
    f.close()
    assert_all_read(path, "w", [255, 254, None, 253])


@pytest.mark.ranks(1)
@pytest.mark.parametrize("scale", [0.01, np.float32(0.01), -0.01])
def test_float_limits_on_packed_integers_are_unpacked(f, path, scale):
    f.def_var("together", "i2", "x", {"valid_range": [-1.0, 45.0], "scale_factor": scale})
    f.def_var("later", "i2", "x", {"valid_min": -1.0, "valid_max": 45.0})
    f.put_att("scale_factor", scale, "later")
    for name in ("together", "later"):
        f[name][:] = [34.1, 45, 45.01, -1.01]
        assert_allclose(f[name][:].filled(0), [34.1, 45, 0, 0], 1e-6)
    f.def_var("packed", "i2", "x", {"valid_max": 45, "scale_factor": 2.0})
    f["packed"][:] = [2, 90, 92, 4]
    assert f["packed"][:].tolist() == [2, 90, None, 4]
    f.close()
    assert_allclose(xr.load_dataset(path)["later"][0], 34.1, 1e-6)


@pytest.mark.ranks(1)
def test_a_scale_and_offset_of_another_type_change_no_value(f):
    cases = [
        ("f4", 1, 0, 2.75),
        ("f8", np.float32(1), np.float32(0), 0.1),
        ("i4", np.float32(1), np.float32(0), 2**24 + 1),
        ("i8", 1, 0, 2**62 + 1),
        ("i2", np.int16(100), np.int16(0), 3_000_000),
        ("i1", np.int8(1), np.int8(100), 200),
    ]
    for i, (dtype, scale, offset, value) in enumerate(cases):
        f.def_var(f"v{i}", dtype, "x", {"scale_factor": scale, "add_offset": offset})
        f[f"v{i}"][:] = value
        assert f[f"v{i}"][:].tolist() == [value] * 4


@pytest.mark.ranks(1, 2)
def test_xarray_data_is_written_by_its_dimensions(f, path):
    f.def_dim("t", None)
    f.def_dim("y", 4)
    field = xr.DataArray(np.arange(16.0).reshape(4, 4), dims=("x", "y"))
    slab, dims = rw.Slab((0, 0, 0), (1, 4, 4)), ("t", "y", "x")
    f.defput_var("defput", dims, slab, field)
    for name in ("put", "indexed", "unnamed"):
        f.def_var(name, "f8", dims)
    f.put_var("put", slab, field.variable)
    f["indexed"][0] = field
    f["unnamed"][0] = field.rename(x="row").T
    f.close()
    written = xr.load_dataset(path)
    for name in ("defput", "put", "indexed", "unnamed"):
        assert_array_equal(written[name][0], field.T)


@pytest.mark.ranks(1, 2)
def test_xarray_data_is_broadcast_by_its_dimensions(f, path):
    f.def_dim("z", 4)
    f.def_dim("y", 4)
    whole = xr.DataArray(np.arange(64.0).reshape(4, 4, 4), dims=("z", "y", "x"))
    cases = [
        (..., whole[:, 0, 0]),
        (..., whole[:, 0].T),
        (..., whole[0, 0]),
        (1, whole[0, :, 0]),
        ((slice(None), 2), whole[:, 0, 0]),
        (([3, 1, 0, 2], slice(3)), whole[:, 0, 0]),
    ]
    for i, (key, value) in enumerate(cases):
        f.defput_var(f"v{i}", whole.dims, rw.Slab((0, 0, 0), whole.shape), whole)
        f[f"v{i}"][key] = value
    f.close()
    written = xr.load_dataset(path)
    for i, (key, value) in enumerate(cases):
        expected = whole.copy()
        expected[key] = value
        assert_array_equal(written[f"v{i}"], expected)


@pytest.mark.ranks(1, 2, 3)
def test_packing_makes_no_value_missing(f, rw_comm):
    cases = [
        ("i2", {"scale_factor": 0.01, "_FillValue": -999}, -9.987, 1),
        ("i2", {"scale_factor": 0.5, "missing_value": [-9, 0]}, 0.1, 1),
        ("i2", {"add_offset": 32767.0}, 0, 1),  # onto the default fill value
        ("i1", {"scale_factor": 2.0, "_Unsigned": "true", "_FillValue": -1}, 509.5, 2),
        ("f4", {"least_significant_digit": 1, "_FillValue": 0}, 0.01, 1),
    ]
    is_last = rw_comm.rank == rw_comm.size - 1
    for i, (dtype, atts, lost, kept) in enumerate(cases):
        f.def_var(f"v{i}", dtype, "x", atts)
        v = f[f"v{i}"]
        v[:] = np.ma.masked_array([kept, lost, kept, kept], [0, 1, 0, 0])
        for value in (lost, [kept, kept, kept, lost]):
            with pytest.raises(ValueError, match=f"'v{i}', and would read as missing"):
                v[:] = value if is_last else kept
        assert v[:].tolist() == [kept, None, kept, kept]
    f["v1"][0] = f["v4"][0] = 0  # the mark itself
    f["v0"][0] = np.float32(-9.99)  # the mark, unpacked
    assert f["v0"][0] is f["v1"][0] is f["v4"][0] is np.ma.masked
    f.def_var("byte", "u1", "x", {"scale_factor": 2.0})
    f["byte"][:] = 510
    assert f["byte"][0] == 510


@pytest.mark.ranks(1, 2)
def test_marks_and_limits_take_the_variables_type(f, path):
    f.def_var("v", "f4", "x", {"missing_value": 1e20, "valid_range": [0, 2.0**80]})
    f.put_var("v", rw.Slab(0, 4), [1, 1e20, 2, 3])
    f.def_var("n", "i2", "x", {"missing_value": -9.0, "valid_min": 0, "valid_max": 2.5})
    types = {name: np.asarray(value).dtype for name, value in f.get_atts("n").items()}
    assert types == {"missing_value": "i2", "valid_min": "i2", "valid_max": "f8"}
    assert f.get_att("valid_range", "v").dtype == "f4"
    f.defput_var("old", "x", rw.Slab(0, 4), np.float32([1, 1e20, 2, 3]))
    f.put_att("missing_value", 1e20, "old", dtype="f8")
    assert f["old"][:].tolist() == [1, None, 2, 3]
    f.close()
    assert_all_read(path, "v", [1, None, 2, 3])


@pytest.mark.ranks(1)
@pytest.mark.parametrize("atts", [{}, {"scale_factor": 0.5, "add_offset": 3.0}])
def test_writing_back_what_was_read_changes_nothing(f, atts):
    atts = atts | {"missing_value": [-9, -8], "_FillValue": -7}
    f.defput_var("v", "x", rw.Slab(0, 4), np.int16([1, -9, -8, -7]), atts)
    for part in (np.s_[:], np.s_[1:]):
        f["v"][part] = f["v"][part]
        assert f.get_var("v").tolist() == [1, -9, -8, -7]


@pytest.mark.ranks(1, 2, 4)
def test_equal_pieces_of_a_coordinate_count_once(f, path, rw_comm):
    lat, lon = np.linspace(-90, 90, 181), np.arange(360)
    grid = rw.Decomposition((181, 360), ranks=(2, 2) if rw_comm.size == 4 else None)
    f.defput_dim("whole", lat.astype("f4" if rw_comm.rank else "f8"), dtype="f4")
    f.defput_dim("lat", lat[grid.slices[0]])
    f.defput_dim("lon", lon[grid.slices[1]])
    f.defput_dim("name", ["a", "b"])
    f.defput_dim("gappy", np.ma.masked_equal([1, 2], 2))
    f.close()
    d = xr.load_dataset(path)
    expected = {"whole": lat, "lat": lat, "lon": lon, "name": ["a", "b"], "gappy": [1, np.nan]}
    for name, values in expected.items():
        assert_array_equal(d[name], values)


@pytest.mark.ranks(1)
def test_assignments_as_in_netcdf4(f, rw_tmp_path):
    steps = [
        (np.s_[5:], 7),
        (np.s_[:, 1:], [1.234, 2.345, 3.456]),
        (np.s_[5:], 7),
        (np.s_[2:], 8.0),
        (np.s_[:, 1:], [[4.567], [5.678], [6.789], [7.891]]),
        (np.s_[3:, :1], np.arange(3) / 7),
    ]
    with netCDF4.Dataset(rw_tmp_path / "theirs.nc", "w") as d:
        for name, size in (("t", None), ("two", 2)):
            f.def_dim(name, size)
            d.createDimension(name, size)
        f.def_var("v", "f8", ("t", "two"), {"least_significant_digit": 1})
        d.createVariable("v", "f8", ("t", "two"), least_significant_digit=1)
        for index, value in steps:
            f["v"][index] = d["v"][index] = value
            assert f["v"][:].tolist() == d["v"][:].tolist()


@pytest.mark.ranks(1)
@pytest.mark.parametrize("encoding", ["bytes", "none"])
def test_characters_that_are_not_decoded(f, path, encoding):
    f.def_var("v", "S1", ("x", "x"), {"_Encoding": encoding})
    f["v"][:] = np.array([b"a", b"\xff\xfe", b"", b"abcd"])
    ours = f["v"][:]
    f.close()
    with netCDF4.Dataset(path) as d:
        assert_array_equal(ours, d["v"][:], strict=True)


@pytest.mark.ranks(1, 2)
def test_nanoseconds_are_kept_or_refused(f):
    dates = np.array(["2020-01-01T00:00:00.000000001", "1969-12-31T23:59:59.999999999"], "M8[ns]")
    f.def_var("fine", "i8", "x", {"units": "nanoseconds since 1970-01-01"})
    f.def_var("coarse", "i8", "x", {"units": "microseconds since 1970-01-01"})
    f.put_var("fine", rw.Slab(0, 2), dates)
    assert f.get_var("fine", rw.Slab(0, 2)).tolist() == [1577836800 * 10**9 + 1, -1]
    with pytest.raises(ValueError, match="whole number"):
        f.put_var("coarse", rw.Slab(0, 2), dates)
    with pytest.raises(ValueError, match="cannot hold"):
        f.put_var("fine", (0,), np.datetime64("2300-01-01"))


def test_dates(f, path):
    dates = np.array(["2000-01-01T06", "NaT", "1999-12-31", "2024-02-29T12"], "M8[ns]")
    for name, dtype in (("put", "f8"), ("index", "i4"), ("single", "i8")):
        f.def_var(name, dtype, "x", HOURS)
    f.put_var("put", rw.Slab(0, 4), dates)
    f["index"][:] = pd.DatetimeIndex(dates)
    singles = [datetime.datetime(2000, 1, 1, 6), dates[1], datetime.date(1999, 12, 31)]
    for i, date in enumerate([*singles, pd.Timestamp("2024-02-29T13:00+01:00")]):
        f.put_var("single", (i,), date)
    f.defput_var("new", "x", rw.Slab(0, 4), dates, HOURS)
    model = [cftime.Datetime360Day(2001, 2, 30), cftime.Datetime360Day(2001, 3, 1)]
    f.defput_dim("time", model, HOURS | {"calendar": "360_day"})
    f.def_var("bare", "f8", "x")
    f.defput_var("short", "x", rw.Slab(0, 4), dates, HOURS, dtype="f4")
    for name in ("packed", "packed_index"):
        f.def_var(name, "i4", "x", HOURS | {"scale_factor": 0.5, "add_offset": 12.0})
    f.put_var("packed", rw.Slab(0, 4), dates)
    f["packed_index"][:] = dates
    for name, date, error, words in [
        ("bare", dates[0], TypeError, "units"),
        ("index", np.datetime64("2000-01-01T00:30"), ValueError, "whole number"),
        ("short", np.datetime64("2024-02-29T12:00:10"), ValueError, "would move"),
        ("put", model[1], ValueError, "calendar 360_day"),
        ("time", np.datetime64("2001-01-31"), ValueError, "cannot hold"),
    ]:
        with pytest.raises(error, match=words):
            f.put_var(name, (0,), date)
    f.close()
    d = xr.load_dataset(path)
    for name in ("put", "index", "single", "new", "short", "packed", "packed_index"):
        assert_array_equal(d[name], dates)
    assert d["time"].values.tolist() == model


@pytest.mark.ranks(1, 3)
def test_chunks_and_compression(f, path):
    f.def_dim("t", None)
    f.def_var("plain", "f4", "x")
    f.def_var("given", "f4", ("t", "x"), compression="zlib", chunks=(5, 2))
    f.def_var("fitted", "f4", ("t", "x"), compression="zlib")
    f.def_var("words", str, "t")
    f["fitted"][:3] = 1
    described = {name: (f[name].chunks, f[name].compression) for name in f}
    assert described["plain"] == (None, None) and described["given"] == ((5, 2), "zlib")
    assert isinstance(f["plain"], rw.Variable)
    f.close()
    with netCDF4.Dataset(path) as d, rw.NcFile(path) as again:
        assert {name: (again[name].chunks, again[name].compression) for name in again} == described
        for name in ("fitted", "words"):
            assert list(described[name][0]) == d[name].chunking()


@pytest.mark.ranks(1, 2)
def test_flags_are_strict(f, path):
    for option in ("atomic", "parallel"):
        with pytest.raises(TypeError, match=option):
            rw.NcFile(path.with_name("other.nc"), "w", **{option: "no"})
        with pytest.raises(TypeError, match=option):
            rw.NcFile().open(path.with_name("other.nc"), "w", **{option: 0})
    with pytest.raises(TypeError, match="shuffle"):
        f.def_var("v", "f4", "x", shuffle="no")
    with pytest.raises(TypeError, match="include_parents"):
        f.get_dims("no")
