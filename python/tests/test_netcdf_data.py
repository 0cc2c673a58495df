"""Values written with put_var and read with get_var, checked with netCDF4."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import h5py
import netCDF4
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import rankwise as rw
from netcdf_splits import check_random_writes
from rankwise._netcdf import library_facts

pytestmark = pytest.mark.ranks(1, 2, 3)


@pytest.fixture
def path(rw_tmp_path):
    return rw_tmp_path / "test.nc"


def new_file(path, **dims):
    f = rw.NcFile(path, "w")
    for name, size in dims.items():
        f.def_dim(name, size)
    return f


def stored(path, name):
    with netCDF4.Dataset(path) as d:
        d.set_auto_maskandscale(False)
        return d[name][...]


@pytest.mark.ranks(1, 2, 3, 4, 5, timeout=240)
def test_random_splits(path, rw_comm):
    compressions = ["zlib", "zlib", None, "zstd" if library_facts()["zstd"] else "zlib"]
    for case in range(60):
        seed = 1000 * rw_comm.size + case
        format = "NETCDF3_64BIT_DATA" if case % 10 == 0 else "NETCDF4"
        with rw_comm.together():
            check_random_writes(path, rw_comm, seed, compressions, format=format)


@pytest.mark.ranks(1, 2, 3, 4)
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_simulation_on_every_process_grid(path, rw_comm, compression):
    shape, size = (6, 7, 9), rw_comm.size
    field = np.arange(np.prod(shape), dtype="f8").reshape(shape)
    for ranks in itertools.product(range(1, size + 1), repeat=3):
        if np.prod(ranks) != size:
            continue
        grid = rw.Decomposition(shape, halo=1, ranks=ranks)
        local = grid.zeros()
        with new_file(path, time=None, **dict(zip("zyx", shape, strict=True))) as f:
            for axis, name in enumerate("zyx"):
                part = grid.slices[axis]
                f.defput_var(name, name, rw.Slab(part.start, part.stop - part.start), np.r_[part])
            f.def_var("energy", "f8", "time")
            f.def_grp("fields")
            f.def_var("fields/u", "f8", ("time", "z", "y", "x"), compression=compression)
            for step in range(3):
                local[grid.interior] = field[grid.slices] + step
                f.put_var("fields/u", grid.slab.at(step), local[grid.interior])
                if step % 2 == 0:
                    f.put_var("energy", (step,), step)
            plane = rw.Slab(grid.slab.start[1:], grid.slab.count[1:])
            top = (
                (plane, local[grid.interior][-1])
                if grid.coords[0] == ranks[0] - 1
                else (None, None)
            )
            f.defput_var("top", ("y", "x"), *top, compression=compression)
        for mode in ("r", "r+"):
            with rw.NcFile(path, mode) as f:
                local[...] = -1
                f.get_var("fields/u", grid.slab.at(1), out=local[grid.interior])
                assert_array_equal(local[grid.interior], field[grid.slices] + 1)
                assert (local == -1).sum() == local.size - grid.slab.size
                assert f.get_var("fields/u", grid.slab.at(0, 3)).shape == (3, *grid.slab.count)
                assert_array_equal(f.get_var("x"), np.arange(9))
                assert f.get_var("energy").tolist() == [0, netCDF4.default_fillvals["f8"], 2]
                assert_array_equal(f.get_var("top", plane), field[-1][plane.slices] + 2)
        assert_array_equal(stored(path, "fields/u"), [field, field + 1, field + 2])


def test_ranks_in_different_records_leave_gaps_of_the_fill_value(path, rw_comm):
    expected = np.full((10 * rw_comm.size - 9, 300, 70), -5, "i4")
    expected[::10] = np.arange(rw_comm.size)[:, None, None]
    with new_file(path, time=None, y=300, x=70) as f:
        for name, compression in (("plain", None), ("packed", "zlib"), ("short", "zlib")):
            f.def_var(name, "i4", ("time", "y", "x"), compression=compression, fill_value=-5)
            record = 0 if name == "short" else 10 * rw_comm.rank
            f.put_var(name, rw.Slab((record, 0, 0), (1, 300, 70)), np.full((300, 70), rw_comm.rank))
        short = np.full_like(expected, -5)
        short[0] = rw_comm.size - 1
        assert_array_equal(f.get_var("short"), short)
        assert_array_equal(f.get_var("packed"), expected)
    for name, values in (("plain", expected), ("packed", expected), ("short", short)):
        assert_array_equal(stored(path, name), values)


def test_a_variable_shorter_than_two_unlimited_dimensions(path):
    with new_file(path, a=None, b=None) as f:
        f.defput_var("small", ("a", "b"), rw.Slab((0, 0), (2, 2)), [1, 2, 3, 4], fill_value=0)
        f.defput_var("large", ("a", "b"), (2, 3), 1)
        assert f.get_var("small").tolist() == [[1, 2, 0, 0], [3, 4, 0, 0], [0, 0, 0, 0]]


def test_conversions(path):
    with new_file(path, x=3) as f:
        whole = rw.Slab(0, 3)
        for name in ("i1", "u8", "f4"):
            f.def_var(name, name, "x")
        for data in ([True, False, True], np.array([1.9, 0, 1], ">f8"), np.array([1, 0, 1], "f2")):
            f.put_var("i1", whole, data)
            assert_array_equal(f.get_var("i1"), np.array([1, 0, 1], "i1"), strict=True)
        assert f.get_var("i1", dtype=bool).tolist() == [True, False, True]
        f.put_var("f4", whole, [np.nan, -np.inf, 300.5])
        assert_array_equal(f.get_var("f4", dtype="f8"), [np.nan, -np.inf, 300.5], strict=True)
        f.put_var("u8", whole, np.ma.masked_equal(np.array([2**64 - 1, 5, 0], "u8"), 5))
        assert f["u8"][:].tolist() == [2**64 - 1, None, 0]
        f.put_var("u8", whole, [2**63 + 1, 1, 0])
        assert f.get_var("u8", (0,)) == 2**63 + 1
        f.put_var("u8", whole, np.array([2**63 + 1, 1, 0], object))
        for dtype in (">u8", "f2", "c8"):
            assert f.get_var("i1", out=np.empty(3, dtype)).tolist() == [1, 0, 1]
        beyond = [("i1", 128), ("i1", np.nan), ("u8", -1), ("u8", 2.0**64), ("f4", 1e39)]
        for name, value in beyond:
            with pytest.raises(rw.NcError, match="outside the range") as caught:
                f.put_var(name, whole, [0, 0, value])
            assert caught.value.code == -60
        assert f.get_var("i1").tolist() == [1, 0, 1]
        with pytest.raises(ValueError, match="300.5"):
            f.get_var("f4", (2,), dtype="u1")
        with pytest.raises(TypeError, match="text"):
            f.put_var("f4", whole, ["a", "b", "c"])
        with pytest.raises(TypeError, match="text"):
            f.get_var("f4", dtype=str)
        with pytest.raises(TypeError, match="None"):
            f.put_var("f4", whole, [1, None, 3])
        with pytest.raises(TypeError, match="complex"):
            f.put_var("f4", whole, np.zeros(3, "c8"))


def test_strings_and_characters(path, rw_comm):
    def words(rank):
        return [f"größe {rank} {i}" * (i % 3) for i in range(5000 * rank + 2)]

    everyone = [word for rank in range(rw_comm.size) for word in words(rank)]
    with new_file(path, rank=rw_comm.size, letter=4, time=None) as f:
        f.defput_dim("word", (pa.array if rw_comm.rank else list)(words(rw_comm.rank)))
        f.defput_var("note", (), (), "scalar")
        f.def_var("log", str, ("time", "rank"), fill_value="?")
        f.put_var("log", rw.Slab((2 * rw_comm.rank, rw_comm.rank), (1, 1)), [b"x"])
        f.def_var("code", "S1", ("rank", "letter"))
        f.put_var("code", rw.Slab((rw_comm.rank, 0), (1, 4)), f"r{rw_comm.rank}")
        with pytest.raises(ValueError, match="null"):
            f.put_var("note", (), np.array("a\0b", object))
        with pytest.raises(ValueError, match="does not fit"):
            f.put_var("code", rw.Slab((0, 0), (1, 4)), "too long")
        with pytest.raises(TypeError, match="text"):
            f.put_var("note", (), 1)
        assert f.get_var("word", rw.Slab(rw_comm.rank, 2)).tolist() == everyone[rw_comm.rank :][:2]
    log = np.full((2 * rw_comm.size - 1, rw_comm.size), "?", object)
    log[2 * np.arange(rw_comm.size), np.arange(rw_comm.size)] = "x"
    with rw.NcFile(path) as f:
        assert f.get_var("word").tolist() == everyone and f.get_var("note", ()) == "scalar"
        assert_array_equal(f.get_var("log"), log)
        assert f.get_var("code")[-1].tobytes() == b"r%d\0\0" % (rw_comm.size - 1)
    assert stored(path, "word").tolist() == everyone and stored(path, "note") == "scalar"
    assert_array_equal(stored(path, "log"), log)


@pytest.mark.ranks(1)
def test_strings_outlive_an_earlier_handle_of_the_file(path):
    with new_file(path) as f:
        f.defput_dim("k", ["a", "b"])
    first, second = rw.NcFile(path), rw.NcFile(path)
    first.close()
    with second, rw.NcFile(path) as third:
        assert second["k"][1] == third["k"][1] == "b"
    first = netCDF4.Dataset(path)
    with rw.NcFile(path) as second:
        first.close()
        assert second["k"][1] == "b"


@pytest.mark.parametrize(
    "unusual",
    [
        {"endian": "big", "datatype": ">f4"},
        {"fletcher32": True},
        {"significant_digits": 2},
        {"fill_value": False},
    ],
    ids=lambda options: next(iter(options)),
)
def test_unusual_storage_gives_what_libnetcdf_gives(rw_tmp_path, rw_comm, unusual):
    field = np.random.default_rng(0).normal(size=(90, 400)).astype("f4")
    ours, theirs = rw_tmp_path / "ours.nc", rw_tmp_path / "theirs.nc"
    for path in (ours, theirs) if rw_comm.rank == 0 else ():
        with netCDF4.Dataset(path, "w") as d:
            dims = (d.createDimension("y", 90), d.createDimension("x", 400))
            options = {"datatype": "f4", "compression": "zlib", "chunksizes": (50, 400), **unusual}
            d.createVariable("v", dimensions=dims, **options)[:] = field if path == theirs else 0
    grid = rw.Decomposition(field.shape, ranks=(0, 1))
    with rw.NcFile(ours, "r+") as f:
        f.put_var("v", grid.slab, field[grid.slices])
    with rw.NcFile(ours) as f:
        assert_array_equal(f.get_var("v"), stored(theirs, "v"))
    assert_array_equal(stored(ours, "v"), stored(theirs, "v"))


@pytest.mark.ranks(1, 2)
def test_chunks_that_skipped_a_filter_or_are_damaged(path, rw_comm):
    field = np.arange(40000, dtype="i4").reshape(2, -1)
    with new_file(path, y=2, x=20000) as f:
        for name in ("skipped", "damaged"):
            f.def_var(name, "i4", ("y", "x"), compression="zlib", chunks=(1, 20000))
            f[name][:] = field
    if rw_comm.rank == 0:
        with h5py.File(path, "r+") as h:
            h["skipped"].id.write_direct_chunk((1, 0), field[1].tobytes(), filter_mask=0b11)
            chunk = h["damaged"].id.read_direct_chunk((1, 0))[1]
            h["damaged"].id.write_direct_chunk((1, 0), chunk[:-1] + bytes([chunk[-1] ^ 1]))
    for mode in ("r", "r+"):
        with rw.NcFile(path, mode) as f:
            with pytest.raises(rw.NcError, match="damaged"):
                f.get_var("damaged")
            assert_array_equal(f.get_var("skipped"), field)


@pytest.mark.ranks(1, 2)
def test_user_defined_types_stop_nothing_else(path, rw_comm):
    if rw_comm.rank == 0:
        with netCDF4.Dataset(path, "w") as d:
            d.createDimension("x", 2)
            pair = d.createCompoundType(np.dtype("i4,f8"), "pair")
            sky = d.createEnumType("u1", "sky", {"clear": 0, "cloudy": 3})
            d.createVariable("pairs", pair, "x").setncattr("first", np.zeros(1, pair.dtype))
            d.createVariable("ragged", d.createVLType("i4", "row"), "x")
            d.createVariable("weather", sky, "x", fill_value=0)[:] = [3, 0]
    with rw.NcFile(path, "r+") as f:
        assert f.get_var("weather").tolist() == [3, 0] and f["weather"].dtype == "u1"
        for name, kind in (("pairs", 'compound type "pair"'), ("ragged", 'vlen type "row"')):
            assert f[name].shape == (2,) and kind in repr(f)
            with pytest.raises(TypeError, match=f'"{name}" has the {kind}'):
                f[name][:]
        with pytest.warns(UserWarning, match="first"):
            assert f.get_atts("pairs") == {}
        with pytest.raises(TypeError, match="first"):
            f.get_att("first", "pairs")
        with pytest.raises(ValueError, match="no member"):
            f.put_var("weather", (0,), 2)
        f.defput_var("forecast", "x", rw.Slab(0, 2), [3, 3], dtype="sky")
        f.put_att("usual", 3, dtype="sky")
    with netCDF4.Dataset(path) as d:
        assert d["forecast"].datatype.name == "sky" and d["forecast"][1] == d.usual == 3


@pytest.mark.parametrize("ranks", [(0, 1, 1), (1, 1, 0)], ids=["slow", "fast"])
def test_default_chunks_suit_the_slabs(path, ranks):
    grid = rw.Decomposition((24, 300, 720), ranks=ranks)
    with new_file(path, time=None, z=24, y=300, x=720, row=None, far=10**9) as f:
        f.def_var("u", "f8", ("time", "z", "y", "x"), compression="zlib", level=1)
        f.def_var("unwritten", "f4", ("time", "z", "y", "x"), compression="zlib")
        f.def_var("huge", "f8", ("far", "x"), compression="zlib")
        f.put_var("u", grid.slab.at(0), np.broadcast_to(1.0, grid.slab.count))
        f.defput_var("column", "row", rw.Slab.stacked(10**5), np.zeros(10**5))
    with netCDF4.Dataset(path) as d:
        for v in d.variables.values():
            assert 128 << 10 <= np.prod(v.chunking()) * v.dtype.itemsize <= 2 << 20
        for name in ("u", "unwritten"):
            assert not np.remainder(grid.slab.at(0).count, d[name].chunking()).any()


@pytest.mark.ranks(2)
def test_lopsided_slabs_do_not_inflate_a_large_variable(path, rw_comm):
    field = np.arange(3 * 701 * 1009, dtype="f8").reshape(3, 701, 1009)
    slab = rw.Slab((0, 700 * rw_comm.rank, 0), (3, 1 if rw_comm.rank else 700, 1009))
    with new_file(path, z=3, y=701, x=1009) as f:
        f.defput_var("v", ("z", "y", "x"), slab, field[slab.slices])
    assert_array_equal(stored(path, "v"), field)
    assert max(path.stat().st_size, path.stat().st_blocks * 512) < 1.05 * field.nbytes


@pytest.mark.ranks(2)
def test_threads_and_thread_members(path, rw_comm):
    field = np.random.default_rng(1).integers(0, 50, (64, 5000)).astype("f4")

    def member(comm):
        grid = rw.Decomposition(field.shape, comm=comm)
        with rw.NcFile(path, "w", comm=comm, context=rw.Context(nthread=3)) as f:
            f.def_dim("y", 64)
            f.def_dim("x", 5000)
            block = field[grid.slices]
            f.defput_var("v", ("y", "x"), grid.slab, block, compression="zlib", chunks=(5, 900))
            f.defput_dim("name", [f"rank {comm.rank}"])
        for _ in range(5):
            with rw.NcFile(path, comm=comm) as f:
                assert_array_equal(f.get_var("v", grid.slab), block)
                assert f["name"][-1] == "rank 3"

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(member, rw_comm.threads(2)))
        with rw.NcFile(path) as f:
            assert_array_equal(list(pool.map(f["v"].__getitem__, range(64))), field)
