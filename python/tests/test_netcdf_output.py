"""Rounding, writing in the background, and the cost of small writes."""

import os
import resource

import netCDF4
import numpy as np
import pytest
import xarray as xr
from mpi4py import MPI
from numpy.testing import assert_array_equal

import rankwise as rw

SHAPE = (256, 512)


@pytest.fixture
def path(rw_tmp_path):
    return rw_tmp_path / "test.nc"


def awkward_floats(dtype):
    """Numbers of all sizes, with the powers of 2 and 10 and their neighbours."""
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    reach = int(np.log10(limits.max))
    edges = np.concatenate([10.0 ** np.arange(-reach, reach), 2.0 ** np.arange(-120, 120)])
    edges = edges.astype(dtype)
    edges = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)])
    values = rng.standard_normal(20_000) * 10.0 ** rng.integers(-30, 30, 20_000)
    special = [0, -0.0, np.nan, -999.125, limits.smallest_normal / 7, 1.5, -2.5]
    values[: edges.size + len(special)] = [*edges, *special]
    return values.astype(dtype).reshape(100, 200)


@pytest.mark.ranks(2)
@pytest.mark.parametrize(("dtype", "digits", "bits"), [("f4", 6, 23), ("f8", 15, 52)])
def test_rounding_is_libnetcdfs(path, rw_comm, dtype, digits, bits):
    values, grid = awkward_floats(dtype), rw.Decomposition((100, 200), ranks=(1, 0))
    cases = [("significant_digits", "GranularBitRound", n) for n in range(1, digits + 1)]
    cases += [("significant_bits", "BitRound", n) for n in (1, 9, bits - 1, bits)]
    theirs = path.with_name(f"theirs{rw_comm.rank}.nc")
    with rw.NcFile(path, "w") as f, netCDF4.Dataset(theirs, "w") as d:
        for name, size in zip("yx", values.shape, strict=True):
            f.def_dim(name, size)
            d.createDimension(name, size)
        for option, mode, n in cases:
            name, storage = f"{mode}{n}", {"compression": "zlib", "chunks": (64, 128), option: n}
            f.def_var(name, dtype, ("y", "x"), fill_value=-999.125, **storage)
            f.put_var(name, grid.slab, values[grid.slices])
            # What a second write leaves of a chunk is not rounded again.
            f[name][:40] = values[:40]
            rounding = {"significant_digits": n, "quantize_mode": mode, "fill_value": -999.125}
            d.createVariable(name, dtype, ("y", "x"), **rounding)[:] = values
        attributes = {name: f.get_atts(name) for name in f}
    with rw.NcFile(theirs, comm=MPI.COMM_SELF) as f:
        assert attributes == {name: f.get_atts(name) for name in f}
    with netCDF4.Dataset(path) as ours, netCDF4.Dataset(theirs) as d:
        for dataset in (ours, d):
            dataset.set_auto_mask(False)
        for name, v in d.variables.items():
            assert ours[name].quantization() == v.quantization()
            differ = ours[name][:].view(f"u{dtype[1]}") != v[:].view(f"u{dtype[1]}")
            assert not differ.any(), (name, differ.sum(), values[differ][:4], v[:][differ][:4])


@pytest.mark.ranks(2)
def test_rounding_keeps_missing_values_and_refuses_nonsense(path):
    values = np.ma.masked_equal(np.arange(40_000) % 5 + 0.123456, 0.123456)
    with rw.NcFile(path, "w") as f:
        f.def_dim("x", values.size)
        for name, compression in (("packed", "zlib"), ("plain", None)):
            options = {"compression": compression, "significant_bits": 4}
            f.def_var(name, "f4", "x", {"missing_value": 1e20}, **options)
            f[name][:] = values
        for dtype, options in [
            ("i4", {"significant_digits": 3}),
            ("f4", {"significant_digits": 7}),
            ("f8", {"significant_bits": 0}),
            ("f8", {"significant_bits": 3, "significant_digits": 3}),
        ]:
            with pytest.raises(ValueError, match="significant"):
                f.def_var("v", dtype, "x", **options)
        assert "v" not in f
    for v in xr.load_dataset(path).values():
        assert_array_equal(v[:5], [np.nan, 1.125, 2.125, 3.125, 4.0])


@pytest.mark.ranks(2)
def test_no_infinity_or_nan_is_rounded_to_zero(path):
    grid = rw.Decomposition(4000)
    values = np.r_[np.ones(3999), -np.inf]
    with rw.NcFile(path, "w") as f:
        f.def_dim("x", values.size)
        f.def_var("plain", "f4", "x", significant_digits=3)
        f.def_var("bits", "f4", "x", significant_bits=3)
        f.def_var("filled", "f8", "x", significant_digits=3, fill_value=-np.inf)
        f.def_var("packed", "f4", "x", significant_digits=3, compression="zlib")
        for name in ("bits", "filled", "packed"):
            f.put_var(name, grid.slab, values[grid.slices])
        with pytest.raises(ValueError, match="infinity"):
            f.put_var("plain", grid.slab, values[grid.slices])
        with pytest.raises(ValueError, match="infinity"):
            f.put_var("packed", (5,), np.inf)
        assert f["plain"][:].mask.all()
        try:
            f.put_var("plain", (0,), np.nan)
        except ValueError:
            assert netCDF4.__netcdf4libversion__.startswith(("4.9.", "4.10.0"))
        else:
            assert np.isnan(f["plain"][0])
        for name in ("bits", "filled", "packed"):
            assert_array_equal(f.get_var(name), values)


def field(step):
    return np.random.default_rng(step).random(SHAPE, "f4")


def define(f):
    f.def_dimvar("time", "f8", None)
    for name, size in zip("yx", SHAPE, strict=True):
        f.def_dim(name, size)
    f.def_var("u", "f4", ("time", "y", "x"), compression="zlib")


@pytest.mark.ranks(1, 2, 3)
def test_writing_in_the_background(path, rw_comm):
    grid = rw.Decomposition(SHAPE, halo=1)
    u, other = grid.zeros("f4"), path.with_name(f"other{rw_comm.rank}.nc")
    with rw.NcFile(path, "w", background=True) as f:
        define(f)
        for step in range(6):
            for source in (99, step):  # the later write wins
                u[grid.interior] = field(source)[grid.slices]
                f.put_var("u", grid.slab.at(step), u[grid.interior])
                u[...] = -1
            f.def_var(f"late{step}", "f4", ("time", "x"), compression="zlib")
            f.put_var("time", (step,), step)
            assert f["u"].shape[0] == step + 1
            xr.Dataset({"a": (("y", "x"), field(step))}).to_netcdf(other)
            assert rw_comm.mpi.allreduce(1) == rw_comm.size
        f.put_var("u", (5, 0, 0), 7)
        f.put_var("u", grid.slab.at(6), field(6)[grid.slices])
        assert_array_equal(f.get_var("u", grid.slab.at(6))[0], field(6)[grid.slices])
        f.put_var("u", grid.slab.at(7), field(7)[grid.slices])
        f.rename_var("u", "w")
        f.put_var("w", grid.slab.at(8), field(8)[grid.slices])
    expected = np.array([field(step) for step in range(9)])
    expected[5, 0, 0] = 7
    assert_array_equal(xr.load_dataset(path)["w"], expected)


@pytest.mark.ranks(2)
@pytest.mark.parametrize("atomic", [False, True])
def test_a_failure_in_the_background_raises_later_on_all(path, rw_comm, atomic):
    grid, before = rw.Decomposition(SHAPE), resource.getrlimit(resource.RLIMIT_FSIZE)
    f = rw.NcFile(path, "w", background=True, atomic=atomic)
    define(f)
    f.put_var("u", grid.slab.at(0), field(0)[grid.slices])
    f.sync()
    resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, before[1]))
    try:
        f.put_var("u", grid.slab.at(1), field(1)[grid.slices])
        with pytest.raises(OSError, match=r"in the background.*too large"):
            f.close() if atomic else f.sync()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    f.close()
    if atomic:
        assert not os.listdir(path.parent)
    else:
        assert_array_equal(xr.load_dataset(path)["u"][0], field(0))


@pytest.mark.ranks(2)
def test_an_exception_loses_nothing_that_was_put(path, rw_comm):
    grid = rw.Decomposition(SHAPE)
    error = ZeroDivisionError if rw_comm.rank else rw.PeerError
    with pytest.raises(error), rw.NcFile(path, "w", background=True) as f:
        define(f)
        for step in range(4):
            f.put_var("u", grid.slab.at(step), field(step)[grid.slices])
        f.put_att("ratio", 1 / (1 - rw_comm.rank))
    rw_comm.barrier()
    assert_array_equal(xr.load_dataset(path)["u"], [field(step) for step in range(4)])


UNCLOSED = """
    import resource, sys
    import numpy as np, rankwise as rw

    grid = rw.Decomposition((2048, 2048))
    u = grid.zeros("f8")
    f = rw.NcFile("run.nc", "w", background=True)
    for name, size in zip("tyx", (None, *grid.shape)):
        f.def_dim(name, size)
    f.def_var("u", "f8", ("t", "y", "x"), compression="zlib", level=6)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for step in range(int(sys.argv[1])):
        u += 1
        f.put_var("u", grid.slab.at(step), u)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 300 << 10
"""


@pytest.mark.parametrize(
    ("steps", "ending"), [(24, ""), (2, "from mpi4py import MPI; MPI.Finalize()")]
)
def test_memory_is_bounded_and_an_exit_loses_nothing(run_job, tmp_path, steps, ending):
    job = run_job(f"{UNCLOSED}\n    {ending}", 2, args=[str(steps)])
    assert job.status == 0, job.stderr
    with netCDF4.Dataset(tmp_path / "run.nc") as d:
        assert d["u"][:, -1, -1].tolist() == list(range(1, steps + 1))


@pytest.mark.ranks(2)
def test_a_small_write_takes_two_agreements(path, rw_comm):
    grid = rw.Decomposition((90, 180))
    with rw.NcFile(path, "w") as f:
        for name, size in zip("tyx", (None, *grid.shape), strict=True):
            f.def_dim(name, size)
        f.defput_var("u", ("t", "y", "x"), grid.slab.at(0), grid.zeros())
        before = rw_comm.traffic.messages
        f.put_var("u", grid.slab.at(1), grid.zeros())
        assert rw_comm.traffic.messages - before == 2 + rw_comm.rank


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_rounding_never_changes_what_is_missing(path, rw_comm, compression):
    masked, last = np.ma.masked_equal([1.0, -9999, 3], -9999), rw_comm.rank == rw_comm.size - 1
    options = {"compression": compression, "significant_bits": 3}
    with rw.NcFile(path, "w") as f:
        f.def_dim("x", 3)
        f.def_var("both", "f4", "x", {"missing_value": -9999}, fill_value=-1024, **options)
        f.def_var("limit", "f8", "x", {"valid_range": [-96, 100]}, **options)
        for name in ("raw", "masked", "late", "exact"):
            f.def_var(name, "f4", "x", **options)
        for name in ("raw", "masked"):
            f.put_att("missing_value", -9999, var=name)
        f["raw"][:] = masked.data
        f.put_att("missing_value", -8, var="exact")  # too late to be the fill value too
        for name in ("both", "limit", "masked", "exact"):
            f[name][:] = masked
        for name, value in [("both", -9999), ("both", -1020), ("limit", 100), ("limit", -97)]:
            with pytest.raises(ValueError, match=f"{value} .*reads as missing"):
                f.put_var(name, rw.Slab(0, 3), [2, 2, value if last else 2])
        f["late"][:] = masked.data
        for name, value in [("missing_value", -9999), ("valid_min", -9999), ("valid_max", 100)]:
            with pytest.raises(ValueError, match="give the attribute to def_var"):
                f.put_att(name, value, var="late")
        f.put_att("missing_value", -10240, var="late")
    with netCDF4.Dataset(path) as d:
        assert all(v[:].tolist() == [1, None, 3] for v in d.variables.values())
    for v in xr.load_dataset(path, drop_variables="both").values():
        assert_array_equal(v, [1, np.nan, 3])


@pytest.mark.ranks(1)
def test_marks_that_another_programs_rounding_would_lose_are_refused(path):
    modes = ("BitGroom", "GranularBitRound", "BitRound")
    with netCDF4.Dataset(path, "w") as d:
        d.createDimension("x", 2)
        for mode in modes:
            v = d.createVariable(mode, "f4", "x", significant_digits=2, quantize_mode=mode)
            v.missing_value = np.float32(-9999)
    with rw.NcFile(path, "r+") as f:
        for mode in modes:
            with pytest.raises(ValueError, match="reads as missing"):
                f[mode][:] = np.ma.masked
