"""What goes wrong on one rank, on disk or with the whole job."""

import fcntl
import os
import subprocess
import sys

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rankwise as rw
from rankwise._netcdf import library_facts


@pytest.fixture
def path(rw_tmp_path):
    return rw_tmp_path / "test.nc"


def write_ranks(f, comm, value=0):
    f.def_dim("x", comm.size)
    f.defput_var("v", "x", rw.Slab(comm.rank, 1), np.int16([comm.rank + value]))


def stored(path, name="v"):
    with netCDF4.Dataset(path) as d:
        return d[name][...]


MISTAKES = {
    "past the end": (lambda f: f.put_var("v", rw.Slab(0, 9), np.zeros(9)), IndexError, -57),
    "negative": (lambda f: f.put_var("v", rw.Slab(-1, 1), [0]), IndexError, -40),
    "dimensions": (lambda f: f.put_var("v", rw.Slab((0, 0), (1, 1)), [0]), ValueError, 1001),
    "halo": (lambda f: f.put_var("v", rw.Slab(0, 1), np.zeros(3)), ValueError, None),
    "name": (lambda f: f.put_var("w", rw.Slab(0, 1), [0]), KeyError, -49),
    "range": (lambda f: f.put_var("v", rw.Slab(0, 1), [1 << 15]), ValueError, -60),
    "no slab": (lambda f: f.put_var("v", None, [0]), ValueError, None),
    "no data": (lambda f: f.put_var("v", rw.Slab(0, 1), None), ValueError, None),
    "keyword": (lambda f: f.put_var("v", slabs=None), TypeError, None),
    "read": (lambda f: f.get_var("v", rw.Slab(0, 1 << 40)), IndexError, -57),
    "out": (lambda f: f.get_var("v", out=np.zeros(9)), ValueError, None),
}


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("mistake", MISTAKES)
def test_one_ranks_mistake_raises_on_all_and_writes_nothing(path, rw_comm, mistake):
    make, builtin, code = MISTAKES[mistake]
    culprit = rw_comm.size - 1
    with rw.NcFile(path, "w") as f:
        write_ranks(f, rw_comm)
        with pytest.raises(builtin) as caught:
            make(f) if rw_comm.rank == culprit else f.put_var("v", rw.Slab(rw_comm.rank, 1), [-1])
        assert caught.value.rank == culprit and getattr(caught.value, "code", None) == code
        assert len(set(rw_comm.mpi.allgather(str(caught.value)))) == 1
        assert_array_equal(f.get_var("v"), np.arange(rw_comm.size))


@pytest.mark.ranks(2, 3)
def test_ranks_that_differ(path, rw_comm):
    rank = rw_comm.rank
    with pytest.raises(rw.MismatchError, match="path"):
        rw.NcFile(f"{path}{rank}", "w")
    with rw.NcFile(path, "w") as f:
        write_ranks(f, rw_comm)
        f.def_var("w", "i2", "x")
        differences = {
            "size": lambda: f.def_dim("y", 1 + rank),
            "def_dimvar was given": lambda: f.def_dimvar("y", "f4", 1 + rank),
            "defput_dim .* same dtype": lambda: f.defput_dim("y", [0.5 if rank else 0]),
            "dtype": lambda: f.def_var("u", "f4" if rank else "f8"),
            "name": lambda: f.put_var("v" if rank else "w", None, None),
            "get_var": lambda: f.get_var("v") if rank else f.sync(),
            "use a Slab": lambda: f.put_var("v", (rank,), 1),
        }
        for word, call in differences.items():
            with pytest.raises(rw.MismatchError, match=word) as caught:
                call()
            assert caught.value.rank == 1
        assert f.get_dims() == ["x"] and f["v"][0] == 0


@pytest.mark.ranks(2, 3)
def test_reading_a_read_only_file_is_local(path, rw_comm):
    with rw.NcFile(path, "w") as f:
        write_ranks(f, rw_comm)
    with rw.NcFile(path) as f:
        if rw_comm.rank == 1:
            assert f["v"][1] == 1
            for read in (lambda: f.get_var("w"), lambda: f.get_var("v", (9,))):
                with pytest.raises(rw.NcError) as caught:
                    read()
                assert caught.value.rank == 1


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize("kept", [40, 5000, -3])
def test_a_truncated_file(path, rw_comm, format, kept):
    with rw.NcFile(path, "w", format=format) as f:
        f.def_dim("time", None)
        for name in ("a", "b"):
            f.defput_var(name, "time", rw.Slab(0, 999), np.zeros(999, "i4"))
    size = kept % path.stat().st_size
    rw_comm.barrier()
    os.truncate(path, size)
    for mode in ("r", "r+", "a"):
        with pytest.raises(rw.NcError, match="truncated"):
            rw.NcFile(path, mode)
    assert path.stat().st_size == size


@pytest.mark.ranks(1, 3)
def test_paths_that_are_no_netcdf_files(path):
    path.write_text("a,b\n1,2\n" * 99)
    rw.Comm().barrier()
    for mode in ("r", "r+", "a"):
        with pytest.raises(rw.NcError, match="not a NetCDF file"):
            rw.NcFile(path, mode)
    with pytest.raises(IsADirectoryError):
        rw.NcFile(path.parent, "w")
    with pytest.raises(FileNotFoundError):
        rw.NcFile(path.parent / "missing" / "new.nc", "w")


@pytest.mark.ranks(1, 3)
def test_a_locked_file_is_left_whole(path, rw_comm):
    with rw.NcFile(path, "w") as f:
        write_ranks(f, rw_comm)
    with path.open("rb") as holder:
        if rw_comm.rank == rw_comm.size - 1:
            fcntl.flock(holder, fcntl.LOCK_EX)
        for mode in ("r", "r+", "w"):
            with pytest.raises(rw.NcError, match="locked"):
                rw.NcFile(path, mode)
    rw_comm.barrier()
    assert_array_equal(stored(path), np.arange(rw_comm.size))


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize("culprit", [0, -1])
def test_an_exception_in_the_block_closes_the_file_everywhere(path, rw_comm, atomic, culprit):
    with rw.NcFile(path, "w") as f:
        write_ranks(f, rw_comm)
    failing = rw_comm.rank == culprit % rw_comm.size
    with (
        pytest.raises(ZeroDivisionError if failing else rw.PeerError),
        rw.NcFile(path, "w", atomic=atomic) as f,
    ):
        write_ranks(f, rw_comm, 100)
        f.put_att("ratio", 1 / (not failing))
    assert not f.is_open()
    with rw.NcFile(path) as f:
        assert f["v"][0] == (0 if atomic else 100)
    assert os.listdir(path.parent) == ["test.nc"]


@pytest.mark.ranks(2)
def test_a_draft_is_gone_while_rank_0_is_still_busy(path, rw_comm):
    error = ZeroDivisionError if rw_comm.rank else rw.PeerError
    with pytest.raises(error), rw.NcFile(path, "w", atomic=True) as f:
        write_ranks(f, rw_comm)
        1 / (1 - rw_comm.rank)
        left = rw_comm.mpi.recv(source=1)
    if rw_comm.rank:
        rw_comm.mpi.send(left := os.listdir(path.parent), 0)
    assert not left


@pytest.mark.ranks(2)
def test_a_rank_that_fails_before_the_block_leaves_the_file_open_on_all(path, rw_comm):
    f = rw.NcFile(path, "w")
    with pytest.raises(rw.PeerError if rw_comm.rank else ZeroDivisionError), rw_comm.together():
        ratio = 1 / rw_comm.rank
        with f:
            f.put_att("ratio", ratio)
    assert f.is_open()
    f.close()


@pytest.mark.ranks(1, 3)
def test_an_atomic_file_takes_its_name_on_close(path, rw_comm):
    with rw.NcFile(path, "x", atomic=True) as f:
        write_ranks(f, rw_comm)
        f.sync()
        assert not path.exists()
    path.chmod(0o640)
    with rw.NcFile(path) as reader, rw.NcFile(path, "w", atomic=True) as f:
        write_ranks(f, rw_comm, 100)
        f.close()
        assert reader["v"][0] == 0
    assert stored(path)[0] == 100 and path.stat().st_mode & 0o777 == 0o640
    for mode, error in (("x", FileExistsError), ("r+", ValueError), ("a", ValueError)):
        with pytest.raises(error):
            rw.NcFile(path, mode, atomic=True)
    late = path.with_name("late.nc")
    with pytest.raises(FileExistsError), rw.NcFile(late, "x", atomic=True):
        late.touch()
    assert sorted(os.listdir(path.parent)) == ["late.nc", "test.nc"]


@pytest.mark.ranks(1)
def test_an_atomic_file_goes_where_a_link_points(path, rw_comm):
    target = path.with_name("scratch") / "checkpoint.nc"
    target.parent.mkdir()
    path.symlink_to("scratch/checkpoint.nc")
    for value in (1, 2):  # the target is new, and then replaced
        with rw.NcFile(path, "w", atomic=True) as f:
            write_ranks(f, rw_comm, value)
        assert path.is_symlink() and stored(target).tolist() == [value]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
@pytest.mark.ranks(1)
@pytest.mark.parametrize("atomic", [False, True])
def test_a_protected_file_is_not_replaced(path, atomic):
    path.touch(0o444)
    with pytest.raises(PermissionError):
        rw.NcFile(path, "w", atomic=atomic)
    assert os.listdir(path.parent) == [path.name] and path.stat().st_size == 0


@pytest.mark.ranks(2, fresh=True)
def test_closing_is_local_after_a_timeout(path, rw_comm):
    comm = rw.Comm(timeout=2)  # which the calls before must not reach, on a busy machine
    f = rw.NcFile(path, "w", comm=comm)
    write_ranks(f, comm)
    if comm.rank == 0:
        with pytest.raises(rw.CollectiveTimeout):
            f.sync()
        f.close()
    comm.mpi.Barrier()
    assert stored(path).tolist() == [0, 1]
    if comm.rank == 1:
        with pytest.raises(rw.CollectiveTimeout):
            f.sync()
        f.close()
    assert not f.is_open()


@pytest.mark.ranks(1, 2)
def test_parallel_io_that_the_build_lacks(path):
    if library_facts()["parallel"]:
        pytest.skip("this netCDF4 is an MPI build")
    with pytest.raises(rw.NcError, match="no parallel") as caught:
        rw.NcFile(path, "w", parallel=True)
    assert caught.value.code == -114 and not path.exists()


FULL_DISK = """
    import os, resource
    import numpy as np, pytest, rankwise as rw

    comm = rw.Comm()
    grid = rw.Decomposition((600, 1000))
    noise = np.random.default_rng(comm.rank).random(grid.slab.count)
    cases = [("NETCDF4", {"compression": "zlib"}), ("NETCDF4", {}), ("NETCDF3_CLASSIC", {})]
    cases += [("NETCDF4", {"chunks": (1, 3, 100)})]  # so small that libnetcdf caches them
    with rw.NcFile("old.nc", "w") as f:
        f.put_att("age", "old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (7 << 20, resource.RLIM_INFINITY))
    for format, storage in cases:
        for path, atomic in (("full.nc", False), ("old.nc", True)):
            f = rw.NcFile(path, "w", format=format, atomic=atomic)
            for name, size in zip("tyx", (None, *grid.shape)):
                f.def_dim(name, size)
            f.def_var("v", "f8", ("t", "y", "x"), **storage)
            with pytest.raises(OSError, match="too large") as caught:
                for step in range(9):
                    f.put_var("v", grid.slab.at(step), noise)
            assert len(set(comm.mpi.allgather((str(caught.value), f["v"].shape)))) == 1
            if atomic:
                with pytest.raises(rw.NcError):
                    f.close()
            else:
                f.close()
                with rw.NcFile(path) as f:  # all that came before is kept
                    assert (f.get_var("v", grid.slab.at(0, step)) == noise).all()
            assert not f.is_open()

    with pytest.raises(OSError), rw.NcFile("full.nc", "w") as f:
        f.put_att("huge", np.zeros(1 << 20))
    with rw.NcFile("full.nc", "w") as f:
        f.put_att("small", 1)
    with rw.NcFile("old.nc") as f:
        assert f.get_att("age") == "old"
    assert not [name for name in os.listdir() if name.endswith(".part")]
"""


def test_a_full_disk(run_job):
    job = run_job(FULL_DISK, 2)
    assert job.status == 0, job.stderr


KILLED = """
    import os, signal
    import numpy as np, rankwise as rw

    comm = rw.Comm()
    grid = rw.Decomposition((200, 300))
    with rw.NcFile("checkpoint.nc", "w") as f:
        f.put_att("age", "old")
    files = [
        rw.NcFile("checkpoint.nc", "w", atomic=True),
        rw.NcFile("classic.nc", "w", format="NETCDF3_CLASSIC"),
        rw.NcFile("run.nc", "w"),
    ]
    for f in files:
        for name, size in zip("tyx", (None, *grid.shape)):
            f.def_dim(name, size)
        f.def_var("plain", "f4", ("t", "y", "x"))
    f.def_var("packed", "f4", ("t", "y", "x"), compression="zlib")
    f.def_var("shared", "f4", ("t", "y", "x"), compression="zlib", chunks=(4, 100, 300))
    for step in range(6):
        field = np.random.default_rng(step).random(grid.shape, "f4")
        for f in files:
            for name in f.get_var_names():
                f.put_var(name, grid.slab.at(step), field[grid.slices])
            if step == 2:
                f.sync()
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_job_leaves_what_was_synced(run_job, tmp_path):
    assert run_job(KILLED, 2).status != 0
    synced = [np.random.default_rng(step).random((200, 300), "f4") for step in range(3)]
    assert_array_equal(stored(tmp_path / "classic.nc", "plain")[:3], synced)
    for name in ("plain", "packed", "shared"):
        assert_array_equal(stored(tmp_path / "run.nc", name)[:3], synced)
    with netCDF4.Dataset(tmp_path / "checkpoint.nc") as d:
        assert d.age == "old"


@pytest.mark.parametrize("ending", ["pass", "1 / comm.rank"])
def test_a_file_left_open_is_closed_whole(run_job, tmp_path, ending):
    program = f"""
        import rankwise as rw
        comm = rw.Comm()
        f, draft = rw.NcFile("open.nc", "w"), rw.NcFile("draft.nc", "w", atomic=True)
        f.defput_dim("v", [comm.rank])
        {ending}
    """
    assert (run_job(program, 2).status == 0) == (ending == "pass")
    assert stored(tmp_path / "open.nc").tolist() == [0, 1]
    assert not list(tmp_path.glob("*draft*"))


def test_other_libraries_and_a_missing_zstd_plugin(tmp_path):
    program = """if True:
        import h5py, numpy as np, pytest, rankwise as rw
        with h5py.File("other.h5", "w"), rw.NcFile("test.nc", "w") as f:
            import xarray
            f.def_dim("x", 50000)
            with pytest.raises(rw.NcError, match="plugin"):
                f.def_var("v", "f4", "x", compression="zstd")
            f.defput_var("v", "x", rw.Slab(0, 50000), np.arange(5e4), compression="zlib")
        with h5py.File("test.nc") as h:
            assert h["v"][-1] == 49999
        assert xarray.load_dataset("test.nc").v[-1] == 49999
    """
    environment = os.environ | {"HDF5_PLUGIN_PATH": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True, timeout=60
    )


LARGE = """
    import resource, sys
    import netCDF4, numpy as np, rankwise as rw

    comm = rw.Comm()
    rows, row = 2100, (np.arange(1 << 18) // 4096).astype("f4")
    with rw.NcFile("large.nc", "w") as f:
        f.def_dim("y", rows + 1)
        f.def_dim("x", row.size)
        f.def_var("packed", "f4", ("y", "x"), compression="zlib", level=1)
        f.def_var("plain", "f4", ("y", "x"), fill_value=False)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        # The last rank brings more than 2 GiB, and the others one row.
        last = comm.rank == comm.size - 1
        for name, count in (("packed", rows), ("plain", 300)):
            slab = rw.Slab((1, 0), (count, row.size)) if last else rw.Slab((0, 0), (1, row.size))
            f.put_var(name, slab, np.broadcast_to(row, slab.count))
            assert (f.get_var(name, rw.Slab((0, 0), (300 if last else 1, row.size))) == row).all()
    if comm.rank == 0:
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10)
        with netCDF4.Dataset("large.nc") as d:
            assert (d["packed"][[0, 1, 2047, 2049, rows]] == row).all()
"""


def test_a_slab_over_2_gib_costs_rank_0_little_memory(run_job, tmp_path):
    job = run_job(LARGE, 3, timeout=180)
    (tmp_path / "large.nc").unlink(missing_ok=True)
    assert job.status == 0, job.stderr
    assert int(job.stdout) < 128  # MiB
