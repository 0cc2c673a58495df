"""Comm.split, Comm.dup and Comm.traffic, and failures that cross communicators."""

import numpy as np
import pytest

import rankwise as rw


@pytest.mark.ranks(1, 2, 3)
def test_split_orders_by_key_and_keeps_the_timeout(rw_comm):
    comm = rw.Comm(rw_comm, timeout=50)
    half = comm.split(comm.rank % 2, key=-comm.rank)
    assert half.allgather(comm.rank) == list(range(comm.rank % 2, comm.size, 2))[::-1]
    rest = comm.split(0 if comm.rank else None)
    assert rest is None if comm.rank == 0 else rest.allreduce(1) == comm.size - 1
    twin = comm.dup()
    assert (twin.rank, twin.size) == (comm.rank, comm.size)
    assert half.timeout == twin.timeout == 50
    twin.mpi.Free()
    del twin
    assert comm.dup().allreduce(1) == comm.size


@pytest.mark.ranks(2)
@pytest.mark.parametrize(("color", "kind"), [(-1, ValueError), (0.5, TypeError)])
def test_one_bad_color_raises_on_all(rw_comm, color, kind):
    with pytest.raises(kind, match="rank 1: split: color must be"):
        rw_comm.split(color if rw_comm.rank else 0)


@pytest.mark.ranks(2)
def test_dropped_communicators_are_freed(rw_comm):
    handles = {rw_comm.dup().mpi.py2f() for _ in range(50)}
    assert len(handles) < 25


@pytest.mark.ranks(1, 2)
def test_traffic_counts_agreements_and_data(rw_comm):
    comm = rw_comm.dup()
    comm.barrier()  # the first call also settles blocks that earlier tests have failed
    start = comm.traffic
    comm.barrier()
    assert comm.traffic.messages - start.messages == comm.size - 1
    comm.bcast(np.zeros(100_000, "u1") if comm.rank == 0 else None)
    data = 100_000 if (comm.rank, comm.size) == (0, 2) else 0
    assert data <= comm.traffic.bytes - start.bytes < data + 2000
    assert comm.traffic.off_node_bytes == 0 or comm.local_size < comm.size


@pytest.mark.ranks(4)
@pytest.mark.parametrize("made", ["split", "mpi4py", "first use"])
def test_a_block_covers_rows_and_columns(rw_comm, made):
    rank = rw_comm.rank
    if made == "split":
        row, column = rw_comm.split(rank // 2), rw_comm.split(rank % 2)
    else:
        row, column = rw_comm.mpi.Split(rank // 2), rw_comm.mpi.Split(rank % 2)
        if made == "mpi4py":
            row, column = rw.Comm(row), rw.Comm(column)
    with pytest.raises(KeyError if rank == 3 else rw.PeerError) as caught, rw_comm.together():
        if rank == 3:
            raise KeyError("lost")
        rw.Comm(row).allreduce(1)
        rw.Comm(column).allreduce(1)
    assert rank == 3 or (caught.value.rank, "lost" in caught.value.traceback) == (3, True)
    assert rw.Comm(column).allreduce(1000) == rw.Comm(row).allreduce(1000) == 2000
    assert rw_comm.allreduce(1000) == 4000


@pytest.mark.ranks(3)
def test_halos_of_another_communicator_work_after_a_block(rw_comm):
    grid = rw.Decomposition((6,), halo=1, periodic=True, comm=rw_comm.dup())
    u = grid.zeros("i8")
    for steps in ([2, 5, 5], [1, 1, 1]):
        with pytest.raises((KeyError, rw.PeerError)), rw_comm.together():
            for _ in range(steps[rw_comm.rank]):
                grid.exchange(u)
            raise KeyError
        u[grid.interior] = steps[0]
        grid.exchange(u)
        assert u.tolist() == [steps[0]] * 4


@pytest.mark.ranks(2, 3)
def test_a_files_block_ends_an_exchange_that_is_under_way(rw_comm, rw_tmp_path):
    grid = rw.Decomposition((6,), halo=1, periodic=True, comm=rw_comm.dup())
    u = grid.zeros("i8")
    grid.exchange(u)
    with pytest.raises((KeyError, rw.PeerError)), rw.NcFile(rw_tmp_path / "a.nc", "w"):
        if rw_comm.rank == 0:
            raise KeyError
        with grid.exchanging(u):
            rw_comm.barrier()
    assert rw_comm.allreduce(1) == rw_comm.size
    u[grid.interior] = 7
    grid.exchange(u)
    assert u.tolist() == [7] * u.size


@pytest.mark.ranks(3)
def test_a_rank_far_from_a_bad_field_is_in_step_after_the_block(rw_comm):
    grid, other = rw.Decomposition((6,), halo=1, comm=rw_comm), rw_comm.dup()
    grid.exchange(grid.zeros())
    with pytest.raises(rw.Error), rw_comm.together():
        grid.exchange(grid.zeros("f8" if rw_comm.rank else "f4"))
        other.barrier()  # where the last rank hears of it
    assert rw_comm.allreduce(1) == 3


def test_freeing_with_requests_under_way(run_job):
    source = """
        import numpy as np
        from mpi4py import MPI
        import rankwise as rw
        world = MPI.COMM_WORLD
        for _ in range(20):
            sub, got = world.Dup(), np.zeros(100_000)
            rw.Comm(sub).barrier()
            peer = 1 - sub.rank
            requests = [sub.Irecv(got, peer), sub.Isend(np.ones(100_000), peer)]
            sub.Free()
            MPI.Request.Waitall(requests)
        rw.Comm().print(got.sum())
    """
    result = run_job(source, 2)
    assert (result.status, result.stdout, result.stderr) == (0, "100000.0\n", "")


@pytest.mark.ranks(2)
def test_a_rank_that_frees_a_communicator_is_named(rw_comm):
    twin = rw_comm.dup()
    if rw_comm.rank == 0:
        twin.mpi.Free()
    else:
        with pytest.raises(rw.RankExited, match="rank 0: freed"):
            twin.barrier()
    rw_comm.barrier()


def test_a_timeout_at_first_use_leaves_nothing_pending(run_job):
    source = """
        from mpi4py import MPI
        import rankwise as rw
        world = MPI.COMM_WORLD
        for mpi, early in ((world.Dup(), 1), (world, 0)):
            if world.rank == early:
                try:
                    rw.Comm(mpi, timeout=0.2)
                except rw.CollectiveTimeout:
                    print("timed out")
            mpi.Ibarrier().Wait()
            assert mpi.allreduce(1) == mpi.Dup().size == 2
    """
    result = run_job(source, 2, timeout=30)
    assert (result.status, result.stdout.count("timed out")) == (0, 2), result.stderr


@pytest.mark.ranks(2)
def test_the_programs_hints_do_not_bind_our_channel(rw_comm):
    from mpi4py import MPI

    hints = ("no_any_source", "no_any_tag", "exact_length", "allow_overtaking")
    info = MPI.Info.Create({f"mpi_assert_{hint}": "true" for hint in hints})
    theirs, freed = rw_comm.mpi.Dup(info), []
    # A duplicate inherits this attribute, so its deletion shows us the channel's communicator.
    key = MPI.Comm.Create_keyval(
        lambda *_: "copy", lambda owner, _, value: freed.append((value, dict(owner.Get_info())))
    )
    theirs.Set_attr(key, "original")
    comm = rw.Comm(theirs)
    with pytest.raises((KeyError, rw.PeerError)), comm.together():  # notices come from any source
        if comm.rank == 1:
            raise KeyError
    assert comm.allgather("x" * comm.rank) == ["", "x"]
    assert comm.mpi.Get_info().get("mpi_assert_no_any_source", "true") == "true"
    theirs.Free()
    while "copy" not in dict(freed):  # it is freed once the other rank's goodbye has come
        rw.Comm(again := MPI.COMM_SELF.Dup())
        again.Free()
    assert all(dict(freed)["copy"].get(f"mpi_assert_{hint}") != "true" for hint in hints)
