"""Waits that are reported, and threads that share a communicator."""

import asyncio
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

import rankwise as rw


def test_a_stall_is_reported_and_goes_on(run_job):
    source = """\
        import sys, time
        from mpi4py import MPI
        import rankwise as rw
        def stall(call, reports):
            while MPI.COMM_WORLD.rank == 2 and len(list(open("log"))) < reports:
                time.sleep(0.05)
            return call()
        sys.stderr = open("log", "a")
        comm = stall(rw.Comm, 1)
        reverse = comm.split(0, key=-comm.rank)
        before = len(list(open("log")))
        comm.barrier()
        total = stall(lambda: reverse.allreduce(1.5), before + 2)
        comm.print(total, open("log").read(), sep="\\n", end="")
    """
    result = run_job(source, 3, env={"RANKWISE_NOTICE": "0.6"})
    total, first, *later = result.stdout.splitlines()
    assert (result.status, total) == (0, "4.5"), result.stderr
    assert re.match(r"rankwise: Comm at .*job0.py:7 has waited 0.6 s for rank", first)
    waits = [re.search(r"allreduce at .*job0.py:13 has waited (.*) s for (.*),", x) for x in later]
    shorter, longer = [wait for wait in waits if wait][:2]
    assert float(longer[1]) > 1.5 * float(shorter[1])
    assert longer[2] == "rank 0 of its communicator (rank 2 of the job)"


def test_a_bad_notice_time_is_refused(run_job):
    result = run_job(
        "import rankwise as rw; rw.Context().threads", None, env={"RANKWISE_NOTICE": "-1"}
    )
    assert "RANKWISE_NOTICE must be a number" in result.stderr


def run_threads(*functions):
    threads = [threading.Thread(target=f, name=f"t{i}") for i, f in enumerate(functions)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)


def attempt(comm, value, outcomes):
    try:
        outcomes.append(comm.allreduce(value) == value * comm.size)
    except rw.MismatchError as error:
        outcomes.append("comm.dup()" in str(error) and "refused")


@pytest.mark.ranks(2, 3)
def test_threads_that_come_in_another_order_are_refused(rw_comm):
    comm, outcomes, first_is_done = rw_comm.dup(), [], threading.Event()

    def work(index):
        if index != (comm.rank == 0):  # so they never overlap on a rank
            first_is_done.wait()
        attempt(comm, 1000**index, outcomes)
        first_is_done.set()

    run_threads(lambda: work(0), lambda: work(1))
    assert outcomes == ["refused", "refused"]
    assert comm.allreduce(1) == comm.size


@pytest.mark.ranks(2)
@pytest.mark.parametrize("sharers", ["threads", "main and a thread", "a pool"])
def test_racing_threads_never_get_a_wrong_sum(rw_comm, sharers):
    comm, outcomes = rw_comm.dup(), []

    def work(first):
        for value in range(first, first + 100):
            attempt(comm, value, outcomes)

    if sharers == "threads":
        run_threads(lambda: work(0), lambda: work(1000))
    else:
        with ThreadPoolExecutor(2, "pool") as pool:
            pool.submit(work, 0)
            pool.submit(work, 1000) if sharers == "a pool" else work(1000)
    assert len(outcomes) == 200
    assert all(outcomes)
    assert comm.allreduce(1) == comm.size


def in_turns(pool, rank, tasks):
    """Run two tasks at once, each on the worker that has the other task on the next rank."""
    with pool:
        free = [threading.Event(), threading.Event()]
        for event in free:
            pool.submit(event.wait)
        futures = [pool.submit(*task) for task in tasks]
        free[rank % 2].set()
        while not (futures[0].running() or futures[0].done()):
            time.sleep(0.001)
        free[1 - rank % 2].set()
    return [future.result() for future in futures]


@pytest.mark.ranks(2)
@pytest.mark.parametrize("given", ["an index", "a value of the rank", "the duplicate", "mpi4py's"])
def test_tasks_with_a_duplicate_each_may_land_on_any_worker(rw_comm, given):
    duplicates = [rw_comm.mpi.Dup() if given == "mpi4py's" else rw_comm.dup() for _ in range(2)]
    keys = {"an index": [0, 1], "a value of the rank": [f"{i} {rw_comm.rank}" for i in range(2)]}
    keys, started = keys.get(given, duplicates), threading.Semaphore(0)
    finished = threading.Barrier(2)

    def work(key):
        index = keys.index(key)
        if index:
            started.acquire()  # so the other task's first call finds this one undecided
            time.sleep(0.3)
        else:
            started.release()
        comm = rw.Comm(duplicates[index])
        grid = rw.Decomposition((6,), halo=1, periodic=True, comm=comm.dup())
        result = comm.allreduce(index + 1), halo_is_right(grid, 1) and halo_is_right(grid, index)
        finished.wait(30)
        return result

    results = in_turns(ThreadPoolExecutor(2, "pool"), rw_comm.rank, [(work, key) for key in keys])
    assert results == [(2, True), (4, True)]


@pytest.mark.ranks(2)
def test_threads_with_a_duplicate_each_may_have_other_names_on_other_ranks(rw_comm):
    duplicates, outcomes, finished = [rw_comm.dup(), rw_comm.dup()], [], threading.Barrier(2)

    def work(index):
        attempt(duplicates[index], index, outcomes)
        finished.wait()

    run_threads(lambda: work(rw_comm.rank), lambda: work(1 - rw_comm.rank))
    assert outcomes == [True, True]


@pytest.mark.ranks(2)
@pytest.mark.parametrize("argument", [int, lambda index: [index]], ids=["plain", "opaque"])
@pytest.mark.parametrize("own_first", [False, True])
def test_tasks_that_share_a_communicator_in_another_order_are_refused(rw_comm, argument, own_first):
    shared, *duplicates = (rw_comm.dup() for _ in range(3))
    outcomes, both_run, first_is_done = [], threading.Barrier(2), threading.Event()

    def work(key):
        index = key == argument(1)
        if own_first:
            duplicates[index].barrier()
        both_run.wait(30)
        if index != rw_comm.rank:
            first_is_done.wait()
        attempt(shared, 1000**index, outcomes)
        first_is_done.set()

    # The workers that meet have the same name.
    in_turns(ThreadPoolExecutor(2, "pool"), rw_comm.rank, [(work, argument(i)) for i in range(2)])
    assert outcomes == ["refused", "refused"]


@pytest.mark.ranks(2)
def test_one_thread_at_a_time_may_be_any_thread(rw_comm):
    comm, outcomes = rw_comm.dup(), []

    def work():
        time.sleep(0.01)
        attempt(comm, len(outcomes), outcomes)

    run_threads(work)
    run_threads(work) if comm.rank else work()
    with ThreadPoolExecutor(4, f"pool{comm.rank}") as pool:
        list(pool.map(time.sleep, [0.01] * 4))
        for _ in range(6):
            pool.submit(work).result()
    asyncio.run(asyncio.to_thread(work)) if comm.rank else work()
    with ThreadPool(3) as pool:
        for _ in range(3):
            pool.apply(work)
    assert outcomes == [True] * 12


@pytest.mark.ranks(2)
def test_a_block_leaves_another_threads_communicator_alone(rw_comm):
    own = rw_comm.dup()
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises((KeyError, rw.PeerError)), rw_comm.together():
            if rw_comm.rank == 0:
                raise KeyError
            total = pool.submit(own.allreduce, 1)
        if rw_comm.rank == 0:
            total = pool.submit(own.allreduce, 1)
        assert total.result() == 2


def halo_is_right(grid, value):
    u = grid.zeros()
    u[grid.interior] = value
    grid.exchange(u)
    return (u == value).all()


@pytest.mark.ranks(2, 3)
def test_halos_are_not_filled_from_another_threads_exchange(rw_comm):
    grid = rw.Decomposition((6,), halo=1, periodic=True, comm=rw_comm.dup())
    refusals, both_run, first_is_done = [], threading.Barrier(2), threading.Event()
    assert halo_is_right(grid, 1)

    def work(index):
        both_run.wait()
        if index != (rw_comm.rank == 0):
            first_is_done.wait()
        try:
            halo_is_right(grid, index)
        except rw.MismatchError as error:
            refusals.append("comm.dup()" in str(error))
        first_is_done.set()

    run_threads(lambda: work(0), lambda: work(1))
    assert refusals == [True, True]
    assert halo_is_right(grid, 2)


@pytest.mark.ranks(2)
def test_a_block_leaves_another_threads_halos_alone(rw_comm):
    grid = rw.Decomposition((6,), halo=1, periodic=True, comm=rw_comm.dup())
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(halo_is_right, grid, 1).result()
        with pytest.raises((KeyError, rw.PeerError)), rw_comm.together():
            if rw_comm.rank == 0:
                raise KeyError
            assert pool.submit(halo_is_right, grid, 2).result()
        if rw_comm.rank == 0:
            assert pool.submit(halo_is_right, grid, 2).result()
        assert pool.submit(halo_is_right, grid, 3).result()
