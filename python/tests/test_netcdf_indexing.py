"""f["name"][...] against netCDF4's own indexing, masking and scaling."""

import warnings
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rankwise as rw

REAL_FILES = sorted(Path(__file__).parents[3].glob("shared/netcdf/real/*.nc"))


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    assert_array_equal(np.ma.getmaskarray(ours), np.ma.getmaskarray(theirs), strict=True)
    if theirs is not np.ma.masked:
        assert_array_equal(np.ma.filled(ours), np.ma.filled(theirs), strict=True)


def random_index(rng, shape):
    def part(n):
        return [
            int(rng.integers(-n, n)),
            slice(None),
            slice(*sorted(rng.integers(0, n + 3, 2).tolist())),
            slice(int(rng.integers(n)), None, int(rng.choice([-3, -1, 2, 5]))),
            rng.integers(-n, n, rng.integers(1, 6)),
            rng.random(n) < 0.5,
        ][rng.integers(6)]

    return tuple(part(n) for n in shape[: rng.integers(1, len(shape) + 1)])


def positions(shape, index):
    """The flat position of each element that an index takes, dimension by dimension."""
    taken = np.arange(np.prod(shape)).reshape(shape)
    for axis, part in reversed(list(enumerate(index))):
        taken = taken[(slice(None),) * axis + (part,)]
    return taken


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("storage", ["contiguous", "zlib", "classic", "strings"])
def test_random_indices(rw_tmp_path, rw_comm, storage):
    rng, path = np.random.default_rng(7), rw_tmp_path / "test.nc"
    shape = (4, 5, 6) if storage == "strings" else (12, 40, 90)
    model = np.full(shape, "0", object) if storage == "strings" else np.zeros(shape, "i4")
    options = {"compression": "zlib", "chunks": (5, 16, 50)} if storage == "zlib" else {}
    with rw.NcFile(path, "w", format="NETCDF3_CLASSIC" if storage == "classic" else "NETCDF4") as f:
        for name, size in zip("zyx", shape, strict=True):
            f.def_dim(name, size)
        f.def_var("v", model.dtype, ("z", "y", "x"), **options)
        v = f["v"]
        v[...] = model.flat[0]
        for _ in range(25):
            for rank in range(rw_comm.size):
                index = random_index(rng, shape)
                places = positions(shape, index)
                value = rng.integers(1000, size=places.shape[rng.integers(2) :])
                value = value.astype(str) if storage == "strings" else value
                model.flat[places.ravel()] = np.broadcast_to(value, places.shape).ravel().tolist()
                if rank == rw_comm.rank:
                    mine = index, value
            v[mine[0]] = mine[1]
            index = [random_index(rng, shape) for _ in range(rw_comm.size)][rw_comm.rank]
            assert_array_equal(v[index], model.ravel()[positions(shape, index)])
    with netCDF4.Dataset(path) as d, rw.NcFile(path) as f:
        assert_array_equal(d["v"][...], model)
        for _ in range(25):
            index = random_index(rng, shape)
            assert_same(f["v"][index], d["v"][index])


@pytest.mark.ranks(1, 2)
def test_assigning_grows_an_unlimited_dimension_as_in_netcdf4(rw_tmp_path, rw_comm):
    steps = [
        (np.s_[:], np.ones((2, 3))),
        (np.s_[4], [1, 2, 3]),
        (np.s_[5:], np.full((2, 3), 5)),
        (np.s_[6:9, 1], 7),
        (np.s_[[11, 9]], np.arange(6).reshape(2, 3)),
        (np.s_[-1], [7, 8, 9]),
        (np.s_[:, 0], np.arange(14)),
        (np.s_[3], np.ma.masked),
    ]
    with (
        rw.NcFile(rw_tmp_path / "ours.nc", "w") as f,
        netCDF4.Dataset(rw_tmp_path / f"theirs{rw_comm.rank}.nc", "w") as d,
    ):
        for name, size in (("time", None), ("x", 3)):
            f.def_dim(name, size)
            d.createDimension(name, size)
        f.def_var("v", "f4", ("time", "x"))
        d.createVariable("v", "f4", ("time", "x"))
        for index, value in steps:
            f["v"][index] = d["v"][index] = value
            assert_same(f["v"][:], d["v"][:])
        assert f["v"][None, ..., 0].shape == (1, len(f["v"]))
        assert np.asarray(f["v"]).shape == f["v"].shape == (14, 3)
        for index in (14, (0, 3), (0, 0, 0), [0, -15], 0.5, [True], np.zeros((2, 2), int), "a"):
            with pytest.raises(IndexError):
                f["v"][index if rw_comm.rank == rw_comm.size - 1 else 0]
        with pytest.raises(ValueError, match=r"shape \(2,\)"):
            f["v"][0] = [1, 2]


CONVENTIONS = {
    "packed": (
        "i2",
        {"scale_factor": np.float32(0.5), "add_offset": np.float32(10), "_FillValue": -9},
    ),
    "scaled": ("i4", {"scale_factor": 0.25, "missing_value": np.int32(8)}),
    "offset": ("f4", {"add_offset": np.float32(1.5)}),
    "trivial": ("i2", {"scale_factor": np.float32(1), "add_offset": np.float32(0)}),
    "range": ("f8", {"valid_range": [2.0, 100.0], "_FillValue": np.nan}),
    "limits": ("i2", {"valid_min": np.int16(2), "valid_max": np.int16(50)}),
    "unsigned": ("i1", {"_Unsigned": "true", "_FillValue": -1}),
    "plain": ("u2", {}),
}


@pytest.mark.ranks(1)
@pytest.mark.parametrize("name", CONVENTIONS)
def test_masks_scale_and_offset(rw_tmp_path, name):
    dtype, atts = CONVENTIONS[name]
    values = np.ma.masked_array([1, 2, 3.3, 4, 60, 200], [0, 0, 0, 1, 0, 0])
    values = values.astype("u1") if name == "unsigned" else values
    ours, theirs = rw_tmp_path / "ours.nc", rw_tmp_path / "theirs.nc"
    for path in (ours, theirs):
        with rw.NcFile(path, "w") as f:
            f.def_dim("x", 7)
            f.def_var("v", dtype, "x", atts)
    with rw.NcFile(ours, "r+") as f, netCDF4.Dataset(theirs, "r+") as d:
        f["v"][:6] = d["v"][:6] = values
        for index in (..., slice(2), 2, 3):
            assert_same(f["v"][index], d["v"][index])
        d.set_auto_maskandscale(False)
        assert_array_equal(f.get_var("v"), d["v"][:], strict=True)
        if dtype != "f8":
            with pytest.raises(ValueError, match="range"):
                f["v"][:2] = np.ma.masked_array([1e300, 0], [0, 1])


@pytest.mark.ranks(1)
def test_scalars_characters_and_useless_attributes(rw_tmp_path):
    path = rw_tmp_path / "test.nc"
    with rw.NcFile(path, "w") as f:
        f.def_dim("x", 2)
        f.def_dim("letter", 4)
        for name, dtype, value in (("number", "f4", 1.5), ("text", str, "ü")):
            f.def_var(name, dtype)
            f[name][...] = value
        for name, atts in (("encoded", {"_Encoding": "utf-8"}), ("bare", {})):
            f.def_var(name, "S1", ("x", "letter"), atts)
            f[name][:] = ["ab", "üc"]
        f.defput_var("odd", "x", rw.Slab(0, 2), np.int8([1, 2]), {"missing_value": 1000})
    with rw.NcFile(path) as f, netCDF4.Dataset(path) as d:
        for name in ("number", "text", "encoded", "bare"):
            assert_same(f[name][:], d[name][:])
        assert_same(f["encoded"][1, :2], d["encoded"][1, :2])
        with pytest.warns(UserWarning, match="missing_value"):
            assert f["odd"][:].tolist() == [1, 2]


def atomic_variables(group):
    for v in group.variables.values():
        if not isinstance(v.datatype, netCDF4.CompoundType):
            yield f"{group.path}/{v.name}", v
    for child in group.groups.values():
        yield from atomic_variables(child)


def open_real(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # netCDF4 skips some types
        return netCDF4.Dataset(path)


@pytest.mark.skipif(not REAL_FILES, reason="no folder of real files beside the checkout")
@pytest.mark.ranks(1, 2)
def test_real_files_read_as_in_netcdf4():
    for path in REAL_FILES:
        with open_real(path) as d, rw.NcFile(path) as f:
            assert f.format == d.data_model and path.name in repr(f)
            for name, v in atomic_variables(d):
                assert (f[name].dimensions, f[name].dtype) == (v.dimensions, v.dtype)
                np.testing.assert_equal(dict(f[name].attrs), vars(v))
                assert_same(f[name][...], v[...])
                v.set_auto_maskandscale(False)
                assert_array_equal(f.get_var(name), v[...])


@pytest.mark.skipif(not REAL_FILES, reason="no folder of real files beside the checkout")
@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("level", [1, 4, 6, 9])
def test_real_fields_compress_about_as_well_as_in_libnetcdf(rw_tmp_path, rw_comm, level):
    ours, theirs = rw_tmp_path / "ours.nc", rw_tmp_path / f"theirs{rw_comm.rank}.nc"
    for path in REAL_FILES:
        with open_real(path) as d:
            d.set_auto_mask(False)
            fields = [v[...] for _, v in atomic_variables(d) if v.ndim and v.size > 100]
        for field in (field for field in fields if field.dtype.kind == "f"):
            dims, grid = [f"d{i}" for i in range(field.ndim)], rw.Decomposition(field.shape)
            with rw.NcFile(ours, "w") as f, netCDF4.Dataset(theirs, "w") as d:
                for name, size in zip(dims, field.shape, strict=True):
                    f.def_dim(name, size)
                    d.createDimension(name, size)
                f.defput_var(
                    "v", dims, grid.slab, field[grid.slices], compression="zlib", level=level
                )
                d.createVariable("v", field.dtype, dims, "zlib", complevel=level)[...] = field
            assert ours.stat().st_size <= 1.08 * theirs.stat().st_size, (path.name, field.shape)


@pytest.mark.ranks(1, 2)
def test_missing_indices_select_nothing_by_chance(rw_comm, rw_tmp_path):
    with rw.NcFile(rw_tmp_path / "t.nc", "w") as f:
        f.def_dim("x", 3)
        f.def_var("v", "i4", ("x",))
        f["v"][:] = [10, 11, 12]
        assert f["v"][np.ma.masked_array([True, True, False], [0, 1, 0])].tolist() == [10]
        with pytest.raises(IndexError, match="a missing value cannot index"):
            f["v"][np.ma.masked_array([0, 1], [0, 1])]


@pytest.mark.ranks(1, 2)
def test_missing_indices_count_alike_in_a_long_index(rw_tmp_path):
    path, cells = rw_tmp_path / "long.nc", np.arange(4000)
    even = np.ma.masked_array(np.ones(cells.size, bool), cells % 2)
    with rw.NcFile(path, "w") as f:
        f.defput_dim("x", cells)
        f["x"][even] = -1
    with netCDF4.Dataset(path) as d:
        assert_array_equal(d["x"][:], np.where(cells % 2, cells, -1))
    for mode in ("r", "r+"):
        with rw.NcFile(path, mode) as f:
            assert f["x"][even].tolist() == [-1] * 2000
            with pytest.raises(IndexError, match="a missing value cannot index"):
                f["x"][np.ma.masked_equal(cells, 7)]
