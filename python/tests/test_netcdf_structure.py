"""Files, groups, dimensions, attributes and definitions, checked with netCDF4."""

import datetime
import os
import pickle

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rankwise as rw

pytestmark = pytest.mark.ranks(1, 2, 3)

FORMATS = {
    "NETCDF3_CLASSIC": 1,
    "NETCDF3_64BIT_OFFSET": 2,
    "NETCDF4": 3,
    "NETCDF4_CLASSIC": 4,
    "NETCDF3_64BIT_DATA": 5,
}
NUMBERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


@pytest.fixture
def path(rw_tmp_path):
    return rw_tmp_path / "test.nc"


@pytest.fixture
def f(path):
    with rw.NcFile(path, "w") as file:
        yield file


def refused(code, call, *args, **options):
    with pytest.raises(rw.NcError) as caught:
        call(*args, **options)
    assert caught.value.code == code
    return caught.value


def test_modes(path, monkeypatch):
    for mode in ("r", "r+"):
        with pytest.raises(FileNotFoundError, match="test.nc"):
            rw.NcFile(path, mode)
    monkeypatch.chdir(path.parent)
    with rw.NcFile("test.nc", "x") as f:
        f.put_att("title", "first")
    with pytest.raises(FileExistsError):
        rw.NcFile(path, "x")
    for mode in ("r", "r+", "a"):
        with rw.NcFile(path, mode) as f:
            assert f.get_att("title") == "first"
    with rw.NcFile(path, "w") as f:
        assert f.get_atts() == {}
    with rw.NcFile(os.fsdecode(b"new \xff.nc"), "a") as f:
        assert f.format == "NETCDF4"
    assert b"new \xff.nc" in os.listdir(b".")
    with pytest.raises(ValueError, match="mode"):
        rw.NcFile(path, "rw")
    with pytest.raises(ValueError, match="NETCDF3_CLASSIC"):
        rw.NcFile(path, "w", format="HDF5")


def test_a_handle_starts_closed_and_is_reused(path, rw_comm):
    f = rw.NcFile(comm=rw_comm)
    assert not f.is_open() and f.communicator() is rw_comm
    f.close()
    refused(1000, f.def_dim, "x", 1)
    f.open(path, "w")
    refused(1002, f.open, path, "r")
    f.def_grp("g")  # the refused open left it writable
    f.set_grp("g")
    assert (f.get_ncid() is not None) == (rw_comm.rank == 0)
    assert rw_comm.rank or f.get_grpid() != f.get_ncid()
    f.close()
    f.close()
    error = refused(1000, f.put_att, "a", 1)
    assert pickle.loads(pickle.dumps(error)).code == 1000
    refused(1000, f.get_dims)
    f.open(path)
    assert f.get_current_path() == "/" and f.get_ncid() is not None
    if rw_comm.rank == rw_comm.size - 1:  # alone, since the file is read-only
        assert refused(-37, f.def_dim, "x", 1).rank == rw_comm.rank
    f.close()


def test_open_keeps_the_constructors_options(path):
    f = rw.NcFile(format="NETCDF3_CLASSIC", atomic=True)
    f.open(path, "w")
    assert f.format == "NETCDF3_CLASSIC" and not path.exists()
    f.close()
    f.open(path)
    f.close()


@pytest.mark.parametrize("name", FORMATS)
def test_formats(path, name, rw_comm):
    slab = rw.Slab.stacked(2)
    with rw.NcFile(path, "w", format=name) as f:
        f.def_dimvar("time", "f8", None, {"units": "s"})
        f.defput_dim("x", np.arange(2, dtype="i4") + slab.start[0])
        f.defput_var("u", ("time", "x"), slab.at(1), np.full(2, 1.5), {"n": 3})
        f.put_att("later", "defined after data")
        f.rename_var("u", "renamed")
        if name != "NETCDF4":
            assert "NETCDF4" in str(refused(-111, f.def_grp, "g"))
            refused(-45, f.def_var, "s", str, "x")
    with rw.NcFile(path, "r+") as f:
        assert (f.get_format(), f.format) == (FORMATS[name], name)
        f.def_var("v", "i2", "x", fill_value=-1)
        f.put_var("time", (2,), 7)
        assert f["renamed"].shape == (3, 2 * rw_comm.size)
    with netCDF4.Dataset(path) as d:
        assert d.data_model == name and d.later == "defined after data" and d["renamed"].n == 3
        assert d["renamed"][:, -1].tolist() == [None, 1.5, None]
        assert d["time"][:].tolist() == [None, None, 7]
        assert_array_equal(d["x"], np.arange(2 * rw_comm.size))
        assert d["v"][:].mask.all() and d["v"]._FillValue == -1


def test_groups(f, path):
    for top in ("..", ".", "", "/"):
        f.set_grp(top)
        assert f.get_current_path() == "/"
    f.def_grp("b")
    refused(-42, f.def_grp, "b")
    assert isinstance(refused(-125, f.set_grp, "missing"), KeyError)
    f.def_grp_p("a/a/deep")
    f.def_grp_p("/a/a")
    f.def_grp("b/late")
    assert f.get_current_path() == "/"
    assert f.get_grps() == ["/b", "/a"]
    assert f.get_grps_r() == ["/b", "/a", "/a/a", "/a/a/deep", "/b/late"]
    f.set_grp("b/../a/./a")
    assert f.get_current_path() == "/a/a" and f.get_grps_r() == ["/a/a/deep"]
    assert f.grp_is_defined("deep") and f.grp_is_defined("/b") and not f.grp_is_defined("b")
    f.rename_grp("/a", "c")
    assert f.get_current_path() == "/c/a"
    f.close()
    with netCDF4.Dataset(path) as d:
        assert list(d["c/a"].groups) == ["deep"] and "a" not in d.groups


def test_dimensions(f, path, rw_comm):
    pieces = {1: [5], 2: [3, 2], 3: [3, 2, 0]}[rw_comm.size]
    start = sum(pieces[: rw_comm.rank])
    f.defput_dim("x", list(range(start, start + pieces[rw_comm.rank])), {"axis": "X"})
    f.def_dim("time", None)
    f.def_dim("y", 2)
    refused(-42, f.def_dim, "y", 2)
    f.def_grp("g")
    f.set_grp("g")
    f.def_dim("x", 7)
    f.def_dim("step", 0)
    assert f.get_dims() == ["time", "y", "x", "step"]
    assert f.get_dims(include_parents=False) == ["x", "step"]
    assert f.get_unlim_dims() == ["step"]
    assert f.get_dims_shape(["x", "y", "/x", "time"]) == (7, 2, 5, 0)
    f.rename_dim("x", "z")
    assert f.get_dim_size("x") == 5 and f.dim_is_defined("z")
    f.set_grp()
    assert not f.dim_is_defined("z")
    refused(-46, f.get_dim_size, "z")
    with pytest.raises(ValueError, match="negative"):
        f.def_dim("n", -1)
    f.close()
    with netCDF4.Dataset(path) as d:
        assert d["x"].dtype == "i8" and d["x"][:].tolist() == [0, 1, 2, 3, 4]
        assert len(d["g"].dimensions["z"]) == 7


def test_attributes_of_every_type(f, path):
    atts = {
        f"one {t}": np.dtype(t).type(np.iinfo(t).max if t[0] != "f" else np.inf) for t in NUMBERS
    }
    atts |= {f"many {t}": np.arange(3, dtype=t) for t in NUMBERS}
    atts |= {
        "text": "größe",
        "empty": "",
        "list": ["a", "", "ü"],
        "nan": np.nan,
        "none": np.empty(0),
    }
    f.put_atts(atts | {"flag": True, "flags": [True, False]})
    atts |= {"flag": np.int8(1), "flags": np.array([1, 0], "i1")}
    while_writing = f.get_atts()
    f.close()
    with netCDF4.Dataset(path) as d, rw.NcFile(path) as again:
        for found in (while_writing, again.get_atts(), dict(again.attrs), vars(d)):
            assert list(found) == list(atts)
            for name, value in atts.items():
                assert_array_equal(found[name], value, strict=True)


def test_changing_attributes(f, path, rw_comm):
    f.def_var("v", "f4")
    f.put_att("a", "first")
    f.put_att("a", 7 + rw_comm.rank, dtype="u2")
    f.put_att("only root", None if rw_comm.rank else 1.5, var="v")
    assert f.get_att("a") == 7 and f.get_att("a").dtype == "u2"
    assert f.get_att("a", dtype=float).dtype == "f8" and f.get_att("a", dtype=bool)
    assert f.get_att_vec("a").tolist() == [7]
    assert f.get_atts("v", dtype="f4") == {"only root": 1.5}
    assert isinstance(refused(-56, f.get_att, "a", dtype=str), TypeError)
    assert isinstance(refused(-43, f.get_att, "b"), KeyError)
    refused(-60, f.put_att, "a", 256, dtype="u1")
    refused(-59, f.put_att, "a/b", 1)
    for bad in ({"nested": 1}, ["a", 1], None, 1j, 2**70):
        with pytest.raises(TypeError):
            f.put_att("bad", bad)
    f.put_att("s", "as a string", dtype=str)
    refused(-56, f.get_att, "s", dtype=int)
    f.rename_att("a", "b")
    f["v"].attrs.update(units="m", gone=1)
    f["v"].attrs["units"] = "km"
    del f["v"].attrs["gone"]
    f.del_att("only root", "v")
    assert not f.att_is_defined("a") and "b" in f.attrs and f.attrs.get("a") is None
    f.close()
    with netCDF4.Dataset(path) as d:
        assert vars(d) == {"b": 7, "s": "as a string"} and vars(d["v"]) == {"units": "km"}


@pytest.mark.ranks(1)
def test_history_line():
    stamp, command = rw.history_line(["run.py", "two words"]).split(" ", 1)
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(stamp)
    assert abs(age.total_seconds()) < 60 and command == "run.py 'two words'\n"


def test_variables(f, path, rw_comm):
    f.def_dimvar("time", "f8", None)
    f.def_dim("x", 3)
    assert "has time, x" in str(refused(-46, f.def_var, "v", "f4", ("time", "y")))
    f.def_var("scalar", "i4", (), {"units": "1"})
    f.put_var("scalar", (), 42 + rw_comm.rank)
    f.put_var("time", (52,), 0.5)
    assert f.get_var("scalar", ()) == 42 and f.get_var("time", (52,)) == 0.5
    assert f.get_dim_size("time") == 53
    f.def_grp("g")
    f.set_grp("g")
    for name in (*NUMBERS, "S1", str):
        f.def_var(f"v{name}"[:3], name, ("time", "x"))
        assert f.get_var_type(f"v{name}"[:3]) == name
    assert f.get_var_dims("vf4") == ["time", "x"] and f["/g/vf4"].shape == (53, 3)
    assert not f.var_is_defined("time") and "../time" in f
    f.set_grp()
    assert f.get_var_names() == list(f) == ["time", "scalar"]
    f.close()
    with netCDF4.Dataset(path) as d:
        assert d["scalar"][...] == 42 and d["scalar"].units == "1" and d["g/vu8"].dtype == "u8"


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "c8"},
        {"dtype": None},
        {"compression": "gzip"},
        {"compression": "zlib", "level": 10},
        {"compression": "zlib", "dtype": str},
        {"chunks": (5,)},
        {"chunks": (1, 1)},
        {"fill_value": 300, "dtype": "i1"},
        {"fill_value": [1, 2]},
        {"atts": {"bad/name": 1}},
    ],
    ids=str,
)
def test_a_refused_definition_leaves_nothing(f, options):
    f.def_dim("x", 4)
    with pytest.raises(rw.Error):
        f.def_var("v", **{"dtype": "f4", "dims": "x", **options})
    with pytest.raises(ValueError, match="shape"):
        f.defput_var("v", "x", rw.Slab(0, 4), np.zeros(3))
    f.def_var("v", "f4", "x")
    assert f.get_var_names() == ["v"]


@pytest.mark.ranks(1, 2)
def test_a_thousand_variables(f, path):
    f.def_dim("x", 2)
    names = [f"v{i}" for i in range(1000)]
    for i, name in enumerate(names):
        f.def_var(name, "f8", "x", {"number": i, "units": "m"})
    f.close()
    with rw.NcFile(path) as again:
        assert again.get_var_names() == names
        assert [again.get_att("number", name) for name in names] == list(range(1000))
        assert "and 950 more" in repr(again)


def test_renames_and_awkward_names_keep_compressed_data(f, path):
    grid = rw.Decomposition((40, 600))
    field = np.arange(24000, dtype="f4").reshape(grid.shape)
    f.def_dim("y", 40)
    f.def_dim("x", 600)
    f.def_grp("g")
    # A variable named like a dimension is stored under another name, and names are normalised.
    for name in ("x", "e\u0301", "g/old"):
        f.def_var(name, "f4", ("y", "x"), compression="zlib", chunks=(20, 600))
        f.put_var(name, grid.slab, field[grid.slices])
    f.rename_var("g/old", "new")
    f.rename_grp("g", "h")
    f.rename_dim("y", "row")
    for name in ("x", "\u00e9", "h/new"):
        f[name][grid.slices] += 1
        refused(-122, f.put_att, "_FillValue", 0, name)
    f.close()
    with netCDF4.Dataset(path) as d:
        for name in ("x", "\u00e9", "h/new"):
            assert d[name].dimensions == ("row", "x")
            assert_array_equal(d[name], field + 1)


def test_renames_that_libnetcdf_would_botch_are_refused(f, path):
    f.def_dim("x", 2)
    f.def_dim("y", 2)
    f.defput_var("scalar", (), (), 1)
    f.defput_var("v", "x", rw.Slab(0, 2), [1, 2])
    refused(-42, f.rename_var, "scalar", "x")
    refused(-42, f.rename_var, "v", "y")
    refused(-42, f.rename_dim, "y", "v")
    refused(-42, f.def_dim, "v", 1)
    f.rename_var("v", "x")
    f.rename_dim("x", "z")
    f.rename_var("x", "z")
    f.defput_var("y", "z", rw.Slab(0, 2), [3, 4])
    refused(-42, f.rename_var, "y", "w")
    f.rename_dim("y", "row")
    refused(-42, f.rename_var, "y", "w")
    refused(-42, f.rename_var, "scalar", "w")
    f.close()
    with netCDF4.Dataset(path) as d:
        assert d["z"][:].tolist() == [1, 2] and d["y"][:].tolist() == [3, 4]
        assert d["z"].dimensions == d["y"].dimensions == ("z",) and d["scalar"][...] == 1


def test_a_late_fill_value_is_refused_without_a_trace(f, path):
    f.def_var("early", "i4")
    f.def_var("late", "i4")
    f.put_att("_FillValue", 8, "early")
    f.put_var("early", (), 1)
    refused(-122, f.put_att, "_FillValue", 8, "late")
    f.put_att("units", "m", "late")
    f.close()
    with netCDF4.Dataset(path) as d:
        assert vars(d["early"]) == {"_FillValue": 8} and vars(d["late"]) == {"units": "m"}


def test_only_a_value_of_the_variables_type_is_renamed_to_its_fill_value(path):
    with rw.NcFile(path, "w", format="NETCDF3_CLASSIC") as f:
        f.def_dim("time", None)
        f.def_var("v", "f4", "time", {"double": -1.0, "pair": np.float32([1, 2])})
        f.put_att("single", -9, "v", "f4")
        for name in ("double", "pair"):
            refused(-45, f.rename_att, name, "_FillValue", "v")
        f.rename_att("single", "_FillValue", "v")
        f.put_var("v", (1,), 5)
    with netCDF4.Dataset(path) as d:
        assert d["v"][:].data.tolist() == [-9, 5]


def test_groups_and_types_share_their_names_with_nothing(path, rw_comm):
    if rw_comm.rank == 0:
        with netCDF4.Dataset(path, "w") as d:
            d.createEnumType("i1", "kind", {"sea": 0})
    with rw.NcFile(path, "r+") as f:
        f.def_grp("group")
        f.def_dim("x", 2)
        f.defput_var("v", "x", rw.Slab(0, 2), [1, 2], {"units": "m"})
        for name in ("group", "kind"):
            refused(-42, f.def_dim, name, 2)
            refused(-42, f.def_dimvar, name, "f4", 2)
            refused(-42, f.rename_dim, "x", name)
            refused(-42, f.rename_var, "v", name)
        for name in ("x", "v", "kind"):
            refused(-42, f.def_grp_p, name)
            refused(-42, f.rename_grp, "group", name)
        refused(-42, f.def_var, "w", "f4", (), {"NAME": "reserved"})
        refused(-42, f.rename_att, "units", "CLASS", "v")
    with netCDF4.Dataset(path) as d:
        assert [*d.groups, *d.dimensions, *d.variables] == ["group", "x", "v"]
        assert d["v"][:].tolist() == [1, 2] and d["v"].units == "m"


@pytest.mark.parametrize("values", [[1.5, 2.5], ["a", "b"]], ids=["numbers", "strings"])
@pytest.mark.parametrize("order", [1, -1])
def test_renaming_a_dimension_with_its_coordinate(f, path, rw_comm, values, order):
    f.defput_dim("x", values if rw_comm.rank == 0 else None, {"axis": "X"})
    f.defput_var("v", "x", rw.Slab(0, 2), [7, 8])
    for rename in (f.rename_dim, f.rename_var)[::order]:
        rename("x", "longitude")
    f.close()
    with netCDF4.Dataset(path) as d:
        assert d["longitude"][:].tolist() == values and d["longitude"].axis == "X"
        assert d["v"].dimensions == ("longitude",) and d["v"][:].tolist() == [7, 8]


def test_a_coordinate_stored_past_libnetcdf_keeps_its_length(f, path, rw_comm):
    f.def_dimvar("row", "f8", None)
    slab = rw.Slab.stacked(10**5)
    f.put_var("row", slab, np.r_[slab.slices])
    f.defput_var("short", "row", (5,), 1)
    f.sync()
    f.rename_dim("row", "line")
    f.close()
    with netCDF4.Dataset(path) as d:
        assert_array_equal(d["row"], np.arange(10**5 * rw_comm.size))


def test_showing_a_file_is_local_and_escapes_text(f, rw_comm):
    f.def_dim("x", None)
    f.def_var("a<b", "f4", "x", {"note": "<script>"})
    f.put_att("title", "<b>&")
    v = f["a<b"]
    if rw_comm.rank == rw_comm.size - 1:
        assert "a<b: float32 (x: 0)" in repr(f) and "'<script>'" in repr(v)
        assert "&lt;b&gt;&amp;" in f._repr_html_() and "<script>" not in v._repr_html_()
    f.close()
    assert "closed" in repr(f) and "closed" in repr(v) and "closed" in repr(f.attrs)
