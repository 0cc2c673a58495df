"""What is stored survives kills, limits and other programs."""

import fcntl
import os
import resource
import struct
import subprocess
import sys
import zlib

import h5py
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import crash_rounds
import rankwise as rw

CLASSIC = "NETCDF3_CLASSIC"


@pytest.fixture
def path(rw_tmp_path):
    return rw_tmp_path / "test.nc"


@pytest.fixture
def limit_size():
    """Sets this process's limit on the size of a file, until the test ends."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size or before[0], before[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


OLD = np.arange(1 << 18, dtype="f8")


def write_old(path, format="NETCDF4"):
    with rw.NcFile(path, "w", format=format) as f:
        f.def_dim("t", None)
        f.def_dim("few", 300)
        f.defput_dim("old", OLD)


def assert_old(path):
    with netCDF4.Dataset(path) as d:
        assert_array_equal(d["old"][:], OLD)
        return len(d.variables) + len(d.ncattrs()) + len(d.groups)


def add_strings(f, i):
    if i == 0:
        f.def_var("words", str, "t")
    f.put_var("words", rw.Slab(100 * i, 100), ["x" * 50] * 100)


def add_written_variable(f, i):
    if f"v{i}" not in f:
        f.def_var(f"v{i}", "f8", "few")
    f.put_var(f"v{i}", rw.Slab(0, 300), OLD[:300])


ADDITIONS = {
    "attributes": lambda f, i: f.put_att(f"a{i}", np.zeros(1250)),
    "variables": lambda f, i: f.def_var(f"v{i}", "f8", "few", {"units": "m"}),
    "written variables": add_written_variable,
    "groups": lambda f, i: f.def_grp(f"g{i}"),
    "strings": add_strings,
}


@pytest.mark.ranks(2)
@pytest.mark.parametrize(
    ("format", "kind"),
    [("NETCDF4", kind) for kind in ADDITIONS] + [(CLASSIC, kind) for kind in list(ADDITIONS)[:3]],
)
def test_a_size_limit_refuses_metadata_in_time(path, limit_size, format, kind):
    write_old(path, format)
    limit_size(path.stat().st_size + 400_000)
    with rw.NcFile(path, "a", format=format) as f:
        with pytest.raises(OSError, match="too large"):
            for i in range(5000):
                ADDITIONS[kind](f, i)
        items = len(f.get_var_names()) + len(f.attrs) + len(f.get_grps())
    assert i > 5 and assert_old(path) == items


@pytest.mark.ranks(2)
def test_a_close_that_fails_keeps_the_last_sync_and_no_lock(path, limit_size, rw_comm):
    write_old(path)
    f = rw.NcFile(path, "a")
    f.put_att("synced", 1)
    f.sync()
    for i in range(30):
        f.put_att(f"a{i}", np.zeros(1250))
    limit_size(path.stat().st_size)
    with pytest.raises(OSError, match="too large"):
        f.close()
    limit_size(None)
    assert assert_old(path) == 2
    rw_comm.barrier()
    with rw.NcFile(path, "a") as f:
        f.put_att("again", 1)
    assert assert_old(path) == 3


FULL_DISK = """
import numpy as np, netCDF4, pytest, rankwise as rw
from test_netcdf_durability import ADDITIONS, assert_old, write_old
for kind, add in ADDITIONS.items():
    write_old("{folder}/full.nc")
    with rw.NcFile("{folder}/full.nc", "a") as f, pytest.raises(OSError, match="no space"):
        for i in range(5000):
            add(f, i)
    assert_old("{folder}/full.nc")
"""


def test_a_full_disk_refuses_metadata_in_time(tmp_path):
    """The disk is a small one in a mount namespace of the test's own."""
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2600k none "$0" && exec "$@"']
    if subprocess.run([*mount, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("this user may not mount a file system")
    program = [sys.executable, "-c", FULL_DISK.format(folder=tmp_path)]
    subprocess.run(
        [*mount, tmp_path, *program], cwd=os.path.dirname(__file__), check=True, timeout=60
    )


APPEND = """
    import os, signal, sys
    import numpy as np, rankwise as rw

    def append(f, start, end):
        for first in range(start, end, 50):
            for i in range(20):
                steps = np.arange(first, first + 50.0)[:, None]
                f.put_var(f"v{i}", grid.slab.at(first, 50), steps + np.full(grid.slab.count, i))

    grid = rw.Decomposition(64)
    if sys.argv[1] == "resume":
        with rw.NcFile("run.nc", "a") as f:
            append(f, 100, 200)
        sys.exit()
    classic = rw.NcFile("classic.nc", "w", format="NETCDF3_CLASSIC")
    classic.defput_dim("x", np.arange(100_000.0))
    classic.def_var("unwritten", "f8", "x", fill_value=False)
    classic.sync()
    with rw.NcFile("run.nc", "w") as f:
        f.def_dim("t", None)
        f.def_dim("x", 64)
        for i in range(20):
            f.def_var(f"v{i}", "f8", ("t", "x"), chunks=(1, 64))
        append(f, 0, 100)
    f.open("run.nc", "a")
    append(f, 100, 6000)  # more indexes than HDF5 caches
    if f.communicator().rank == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    f.communicator().barrier()
"""


def test_a_job_resumes_after_a_killed_append(run_job, tmp_path):
    killed = run_job(APPEND, 2, args=["kill"])
    assert killed.status != 0 and "Traceback" not in killed.stderr
    resumed = run_job(APPEND, 2, args=["resume"])
    assert resumed.status == 0, resumed.stderr
    with netCDF4.Dataset(tmp_path / "run.nc") as d:
        for i in range(20):
            assert_array_equal(d[f"v{i}"][:], np.arange(200)[:, None] + np.full(64, i))
    assert (tmp_path / "classic.nc").stat().st_size > 1_600_000


def test_kills_at_random_moments(tmp_path):
    lost, _ = crash_rounds.run(2, 1, tmp_path)
    assert not lost


@pytest.mark.ranks(1)
@pytest.mark.parametrize("mode", ["r", "a"])
def test_a_sync_that_was_cut_short_is_finished(path, mode):
    """A kill is imitated by undoing the in-place writes of a sync and the cancelling of its log."""
    write_old(path)
    with rw.NcFile(path, "a") as f:
        before = path.read_bytes()
        f.defput_var("new", "t", rw.Slab(0, 3), [1, 2, 3])
        f.sync()
        middle = path.read_bytes()
        f.put_var("new", rw.Slab(2, 2), [7, 8])
        assert path.read_bytes()[: len(before)] == middle[: len(before)]
        f.sync()
        after = path.read_bytes()
    assert after.endswith(b"rankwise redo 1\0")
    log = after[-32 - struct.unpack("<Q", after[-32:-24])[0] : -32]
    damaged = bytearray(after[:-1] + b"\n")
    while log:
        at, size = struct.unpack("<QQ", log[:16])
        damaged[at : at + size], log = bytes(size), log[16 + size :]
    path.write_bytes(damaged)
    with path.open("rb") as reader:
        fcntl.flock(reader, fcntl.LOCK_SH)
        with pytest.raises(OSError, match="locked"):
            rw.NcFile(path, mode)
    with rw.NcFile(path, mode) as f:
        assert f["new"][:].tolist() == [1, 2, 7, 8]
    assert assert_old(path) == 2


@pytest.mark.ranks(2)
def test_a_second_writer_in_one_program_is_refused(path):
    write_old(path)
    with rw.NcFile(path, "a") as f:
        with pytest.raises(OSError, match="open for writing"):
            rw.NcFile(path, "r+")
        f.put_att("first", 1)
    with rw.NcFile(path, "r+") as f:
        f.put_att("second", 1)
    assert assert_old(path) == 3


@pytest.mark.ranks(2)
def test_an_open_that_fails_changes_nothing(path, rw_comm, monkeypatch):
    write_old(path)
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "FALSE")  # too late for HDF5 to notice
    with path.open("rb") as holder:
        if rw_comm.rank == 1:
            fcntl.flock(holder, fcntl.LOCK_SH)
        with pytest.raises(rw.NcError, match="locked"):
            rw.NcFile(path, "w")
    assert_old(path)


@pytest.mark.ranks(2)
def test_a_backslash_reaches_no_other_file(rw_tmp_path):
    (rw_tmp_path / "a").mkdir(exist_ok=True)
    write_old(rw_tmp_path / "a" / "b.nc")
    for mode, atomic in (("w", False), ("w", True), ("a", False), ("r", False)):
        with pytest.raises(ValueError, match="backslash"):
            rw.NcFile(rw_tmp_path / "a\\b.nc", mode, atomic=atomic)
    assert assert_old(rw_tmp_path / "a" / "b.nc") == 1


@pytest.mark.ranks(2)
def test_overwriting_a_chunk_that_was_stored_unfiltered(path, rw_comm):
    values = np.arange(100_000, dtype="i4") // 7
    options = {"compression": "zlib", "chunks": values.shape}
    with rw.NcFile(path, "w") as f:
        f.def_dim("x", values.size)
        f.defput_var("v", "x", rw.Slab(0, values.size), values, **options)
    if rw_comm.rank == 0:
        with h5py.File(path, "r+") as h:
            _, stored = h["v"].id.read_direct_chunk((0,))
            assert len(zlib.decompress(stored)) == values.nbytes
            h["v"].id.write_direct_chunk((0,), bytes(9), filter_mask=3)
            h["v"].id.write_direct_chunk((0,), bytes(len(stored)), filter_mask=3)
    with rw.NcFile(path, "a") as f:
        f.put_var("v", rw.Slab(0, values.size), values)
    with netCDF4.Dataset(path) as d:
        assert_array_equal(d["v"][:], values)


@pytest.mark.ranks(2)
@pytest.mark.parametrize("format", ["NETCDF4", CLASSIC])
def test_a_file_truncated_while_open(path, rw_comm, format):
    write_old(path, format)
    with rw.NcFile(path) as f:
        os.truncate(path, 1 << 20)
        for read in (lambda: f["old"][-5:], lambda: f.get_var("old")):
            with pytest.raises(OSError, match="truncated"):
                read()


@pytest.mark.ranks(2)
@pytest.mark.parametrize("name", ["_ARRAY_DIMENSIONS", "_Codecs", "_nczarr_attr", "_NCProperties"])
def test_reserved_attribute_names(path, name):
    with rw.NcFile(path, "w") as f:
        f.put_att("kept", 1)
        for change in (
            lambda: f.put_atts({"first": 1, name: 2}),
            lambda: f.def_var("v", "f4", (), {name: 1}),
            lambda: f.rename_att("kept", name),
        ):
            with pytest.raises(ValueError, match="for itself"):
                change()
    with netCDF4.Dataset(path) as d:
        assert vars(d) == {"kept": 1} and not d.variables


@pytest.mark.ranks(2)
@pytest.mark.parametrize(
    ("format", "accepted", "refused"),
    [
        (CLASSIC, ["big"], "small"),
        (CLASSIC, ["small", "big"], ("t", "small")),
        (CLASSIC, [("t", "small")], "big"),
        (CLASSIC, ["third", "third", "third"], "small"),
        ("NETCDF3_64BIT_OFFSET", [("t", "big")], ("t", "small")),
        ("NETCDF3_64BIT_DATA", ["big", "big"], ("big", "big", "big")),
    ],
)
def test_variables_beyond_a_classic_formats_limits(path, format, accepted, refused):
    with rw.NcFile(path, "w", format=format) as f:
        for name, size in (("t", None), ("small", 3), ("third", 10**8), ("big", 6 * 10**8)):
            f.def_dim(name, size)
        for i, dims in enumerate(accepted):
            f.def_var(f"v{i}", "f8", dims, fill_value=False)
        with pytest.raises(ValueError, match=r"cannot do|any file") as caught:
            f.def_var("refused", "f8", refused, fill_value=False)
        assert caught.value.code == -62
    with netCDF4.Dataset(path) as d:
        assert len(d.variables) == len(accepted)


@pytest.mark.ranks(2)
def test_floats_that_netcdf_lacks_are_refused(path, rw_comm):
    if rw_comm.rank == 0:
        with h5py.File(path, "w") as h:
            h["half"], h["g/long"] = np.float16([1, 2]), np.longdouble(3)
            h["words"] = np.array([b"ab", b"c"])
    with rw.NcFile(path) as f:
        assert f["words"][:].tolist() == ["ab", "c"] and "lacks" in repr(f)
        for name in ("half", "g/long"):
            with pytest.raises(TypeError, match="float16"):
                f[name][...]


@pytest.mark.ranks(2)
@pytest.mark.parametrize("format", ["NETCDF4", CLASSIC])
def test_defining_and_writing_in_turn(path, rw_comm, format):
    """The file is written a few times in all, and not once for each variable."""
    grid, sizes = rw.Decomposition(50), set()
    storage = {"compression": "zlib"} if format == "NETCDF4" else {}
    with rw.NcFile(path, "w", format=format) as f:
        f.def_dimvar("t", "f8", None)
        f.def_dim("x", 50)
        for i in range(300):
            dims, slab = (("t", "x"), grid.slab.at(1)) if i % 2 else ("x", grid.slab)
            f.def_var(f"v{i}", "i4", dims, **(storage if i % 3 else {}))
            f.put_var(f"v{i}", slab, np.full(grid.slab.count, i))
            f.put_var("t", (1,), i)
            sizes.add(path.stat().st_size)
            if i == 200:
                assert f["v200"][7] == f["t"][1] == 200
    assert len(sizes) < 80
    with netCDF4.Dataset(path) as d:
        for i in range(300):
            assert d[f"v{i}"][:].tolist() == ([[None] * 50, [i] * 50] if i % 2 else [i] * 50)
