"""rw.Comm: wrapping, shared errors, blocks, timeouts and threads, in a job that lives on."""

import copy
import ctypes
import os
import pickle
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import rankwise as rw


@pytest.fixture
def own_comm(rw_comm):
    """A communicator that the test may retire."""
    duplicate = rw_comm.mpi.Dup()
    yield rw.Comm(duplicate)
    duplicate.Free()


@pytest.mark.ranks(3, fresh=True)
def test_ranks_with_one_host_name_share_a_node():
    from mpi4py import MPI

    rank = MPI.COMM_WORLD.rank
    clone_newuts = 0x04000000  # gives this process a host name of its own to change
    if ctypes.CDLL(None).unshare(clone_newuts) != 0:
        pytest.skip("this user may not make a UTS namespace")
    socket.sethostname(["even", "odd"][rank % 2])
    comm = rw.Comm()
    assert (comm.local_rank, comm.local_size) == [(0, 2), (0, 1), (1, 2)][rank]


@pytest.mark.ranks(1, 2, 3)
def test_ranks_are_those_of_mpi(rw_comm, capsys):
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    assert (rw_comm.rank, rw_comm.size, rw_comm.mpi) == (world.rank, world.size, world)
    node = world.Split_type(MPI.COMM_TYPE_SHARED)
    assert (rw_comm.local_rank, rw_comm.local_size) == (node.rank, node.size)
    node.Free()
    rw_comm.print("a", 1, sep="-")
    assert capsys.readouterr().out == ("a-1\n" if world.rank == 0 else "")

    half = world.Split(world.rank % 2, -world.rank)
    comm = rw.Comm(half)
    assert (comm.rank, comm.size) == (half.rank, half.size)
    assert comm.allgather(world.rank) == half.allgather(world.rank)
    half.Free()
    with pytest.raises(ValueError, match="freed") as caught:
        comm.barrier()
    assert isinstance(caught.value, rw.Error)


@pytest.mark.ranks(2, 3)
def test_later_wraps_are_local_and_share_the_channel(rw_comm):
    comm = rw.Comm(rw_comm.mpi, timeout=30) if rw_comm.rank == 0 else rw_comm
    assert comm.allreduce(1) == comm.size
    assert (comm.timeout, rw.Comm(comm).timeout) == ((30, 30) if comm.rank == 0 else (None, None))


@pytest.mark.ranks(2)
def test_our_messages_never_meet_the_programs(rw_comm):
    pending = rw_comm.mpi.irecv()
    rw_comm.barrier()
    rw_comm.allgather("x" * 10_000)
    assert not pending.Get_status()
    rw_comm.mpi.Barrier()
    rw_comm.mpi.send("mine", 1 - rw_comm.rank)
    assert pending.wait() == "mine"


@pytest.mark.ranks(1)
def test_bad_arguments_of_comm(rw_comm, monkeypatch):
    from mpi4py import MPI

    for bad, expected in [("world", TypeError), (MPI.COMM_NULL, ValueError)]:
        with pytest.raises(expected, match="comm"):
            rw.Comm(bad)
    for bad, expected in [("1", TypeError), (-1, ValueError), (float("nan"), ValueError)]:
        with pytest.raises(expected, match="timeout"):
            rw.Comm(timeout=bad)
    with pytest.raises(TypeError, match="pickled"):
        copy.deepcopy(rw_comm)
    monkeypatch.setenv("RANKWISE_TIMEOUT", "2.5")
    assert rw.Comm().timeout == 2.5
    monkeypatch.setenv("RANKWISE_TIMEOUT", "soon")
    with pytest.raises(ValueError, match="RANKWISE_TIMEOUT"):
        rw.Comm()


@pytest.mark.ranks(2, 3)
def test_different_calls_are_a_mismatch(rw_comm):
    last = rw_comm.size - 1
    with pytest.raises(rw.MismatchError, match="called barrier while rank 0") as caught:
        rw_comm.barrier() if rw_comm.rank == last else rw_comm.threads(2)
    assert caught.value.rank == last
    assert rw_comm.allreduce(1) == rw_comm.size


@pytest.mark.ranks(1, 3)
def test_shared_errors_are_builtins_and_pickle(rw_comm, rw_tmp_path):
    last = rw_comm.size - 1
    with pytest.raises(FileNotFoundError) as missing:
        rw.read_csv(rw_tmp_path / "absent.csv")
    with pytest.raises(TypeError) as mistyped:
        rw_comm.threads("two" if rw_comm.rank == last else 2)
    assert (missing.value.rank, mistyped.value.rank) == (0, last)
    for error in (missing.value, mistyped.value):
        twin = pickle.loads(pickle.dumps(error))
        assert isinstance(error, rw.Error)
        assert (type(twin), str(twin), twin.rank) == (type(error), str(error), error.rank)
        assert len(set(rw_comm.allgather(str(error)))) == 1
    assert pickle.loads(pickle.dumps(missing.value)).errno == missing.value.errno == 2


def fail_in_block(comm, failing, inside):
    expected = ZeroDivisionError if comm.rank in failing else rw.PeerError
    with pytest.raises(expected) as caught, comm.together():
        if comm.rank in failing:
            raise ZeroDivisionError(f"on {comm.rank}")
        inside()
    if comm.rank not in failing:
        assert caught.value.rank == min(failing)
        assert "in fail_in_block" in caught.value.traceback
        assert f"ZeroDivisionError: on {min(failing)}" in str(caught.value)
    assert comm.allgather(comm.rank) == list(range(comm.size))


@pytest.mark.ranks(1, 2, 3, 5)
@pytest.mark.parametrize("others", ["wait", "finish", "catch", "nest"])
def test_together_brings_an_exception_to_all(rw_comm, others):
    def catch():
        for _ in range(rw_comm.rank + 1):
            with pytest.raises(rw.PeerError):
                rw_comm.barrier()

    def nest():
        with rw_comm.together():
            rw_comm.barrier()

    inside = {"wait": lambda: rw_comm.allreduce(1.0), "finish": int, "catch": catch, "nest": nest}
    for failing in range(rw_comm.size):
        fail_in_block(rw_comm, [failing], inside[others])


@pytest.mark.ranks(3)
def test_the_lowest_failing_rank_is_reported(rw_comm):
    fail_in_block(rw_comm, [1, 2], rw_comm.barrier)


@pytest.mark.ranks(3)
def test_the_innermost_block_takes_the_error(rw_comm):
    with rw_comm.together():
        fail_in_block(rw_comm, [1], rw_comm.barrier)
        assert rw_comm.allreduce(1) == 3


@pytest.mark.ranks(3)
def test_a_huge_exception_still_arrives(rw_comm):
    with pytest.raises(Exception, match="begin") as caught, rw_comm.together():
        if rw_comm.rank == 1:
            raise ValueError("begin" + "\u20ac\0\udcff" * 100_000 + "end")
    assert str(caught.value).endswith("end")


@pytest.mark.ranks(2, 3, 5)
@pytest.mark.parametrize("late", [0, 1])
def test_timeout_names_the_missing_and_reset_mends_it(own_comm, late):
    comm = rw.Comm(own_comm, timeout=1)
    own_comm.barrier()
    if comm.rank == late:
        comm.mpi.Barrier()
    for _ in range(2):  # the second time at once
        with pytest.raises(rw.CollectiveTimeout, match=r"comm\.reset\(\)") as caught:
            comm.allreduce(1.0)
        assert (caught.value.missing, caught.value.rank) == ([late], late)
    if comm.rank != late:
        comm.mpi.Barrier()
    assert isinstance(caught.value, TimeoutError)
    assert pickle.loads(pickle.dumps(caught.value)).missing == [late]
    own_comm.reset()
    assert own_comm.allreduce(2.0) == 2.0 * comm.size


@pytest.mark.ranks(2)
def test_timeout_at_first_use_can_be_tried_again(rw_comm):
    duplicate = rw_comm.mpi.Dup()
    if rw_comm.rank == 0:
        with pytest.raises(rw.CollectiveTimeout, match="first time"):
            rw.Comm(duplicate, timeout=0.1)
        rw_comm.barrier()
    else:
        rw_comm.barrier()
        with pytest.raises(rw.CollectiveTimeout, match="first time") as caught:
            rw.Comm(duplicate)
        assert caught.value.missing == [1]
    assert rw.Comm(duplicate).allreduce(1) == 2
    duplicate.Free()


@pytest.mark.ranks(2)
def test_reset_outwaits_the_rank_that_was_late(own_comm):
    own_comm.barrier()
    comm = rw.Comm(own_comm, timeout=0.2)
    time.sleep(1.5 * comm.rank)
    with pytest.raises(rw.CollectiveTimeout):
        comm.barrier()
    comm.reset()
    assert own_comm.allreduce(1) == 2


@pytest.mark.ranks(2)
def test_timeout_spares_a_slow_operator(own_comm):
    def slowly(a, b):
        time.sleep(1.5)
        return a + b

    own_comm.barrier()
    assert rw.Comm(own_comm, timeout=1).reduce("a", slowly) == (None if own_comm.rank else "aa")


@pytest.fixture
def alarm():
    def set_alarm(handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)

    yield set_alarm
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


@pytest.mark.ranks(2, 3)
def test_ctrl_c_stops_a_wait_and_reset_mends_it(own_comm, alarm):
    own_comm.barrier()
    if own_comm.rank == 0:
        alarm(lambda *_: os.kill(os.getpid(), signal.SIGINT))
    if own_comm.rank == 1:  # comes only after the others have given up
        own_comm.mpi.Barrier()
    expected = KeyboardInterrupt if own_comm.rank == 0 else rw.PeerError
    with pytest.raises(expected, match=r"comm\.reset\(\)"):
        own_comm.barrier()
    if own_comm.rank != 1:
        own_comm.mpi.Barrier()
    own_comm.reset()
    assert own_comm.allreduce(1) == own_comm.size


@pytest.mark.ranks(2)
def test_a_signal_handler_runs_during_a_wait(own_comm, alarm):
    refusals = []

    def handler(*_):
        with pytest.raises(RuntimeError, match="signal handler") as caught:
            own_comm.barrier()
        refusals.append(caught.value)
        own_comm.mpi.Barrier()

    if own_comm.rank == 0:
        alarm(handler)
    else:
        own_comm.mpi.Barrier()
    own_comm.barrier()
    assert own_comm.allgather(len(refusals)) == [1, 0]


@pytest.mark.ranks(2)
def test_a_waiting_rank_yields_its_core(rw_comm):
    rw_comm.barrier()
    before = time.process_time()
    time.sleep(rw_comm.rank)
    rw_comm.barrier()
    assert time.process_time() - before < 0.3


@pytest.mark.ranks(1, 2)
def test_threads_are_ranks_of_a_larger_communicator(rw_comm):
    members, arrived = rw_comm.threads(3), []

    def work(member):
        member.thread_barrier()
        fail_in_block(member, [member.size - 1], member.barrier)
        fail_in_block(member, [0], member.thread_barrier)
        arrived.append(member.rank)
        member.thread_barrier()
        assert len(arrived) == 3
        return member.rank, member.size

    with ThreadPoolExecutor(3) as pool:
        places = list(pool.map(work, members))
    assert places == [(3 * rw_comm.rank + thread, 3 * rw_comm.size) for thread in range(3)]
    with pytest.raises(ValueError, match="from 1 to"):
        rw_comm.threads(0)


@pytest.mark.ranks(1)
def test_thread_barrier_times_out_and_is_reset(rw_comm):
    members = rw.Comm(rw_comm, timeout=0.5).threads(2)
    with pytest.raises(rw.CollectiveTimeout) as caught:
        members[0].thread_barrier()
    assert caught.value.missing == [1]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda member: (member.reset(), member.thread_barrier()), members))


@pytest.mark.ranks(1, 2)
def test_python_threads_may_each_have_a_duplicate(rw_comm):
    duplicates = [rw_comm.dup() for _ in range(4)]

    def work(index):
        return {duplicates[index].allreduce(index) for _ in range(50)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{index * rw_comm.size} for index in range(4)]


@pytest.mark.ranks(2)
def test_a_timeout_covers_calls_that_get_no_comm(rw_comm, rw_tmp_path):
    rw_comm.barrier()
    rw.Comm(timeout=0.2)
    rw.Comm()  # as a library might
    if rw_comm.rank == 1:
        rw_comm.mpi.Barrier()
    with pytest.raises(rw.CollectiveTimeout) as caught:
        rw.read_csv(rw_tmp_path / "a.csv")
    if rw_comm.rank == 0:
        rw_comm.mpi.Barrier()
    assert caught.value.missing == [1]
    rw_comm.reset()


@pytest.fixture(scope="module")
def semicolons(rw_comm, rw_module_tmp_path):
    if rw_comm.rank == 0:
        (rw_module_tmp_path / "t.csv").write_text("a;b\n1;2\n3;4\n")
    rw_comm.barrier()
    return rw_module_tmp_path / "t.csv"


@pytest.mark.ranks(1, 3)
def test_every_rank_can_expect_a_warning_about_a_modules_file(semicolons, rw_tmp_path):
    with pytest.warns(rw.TableWarning):
        rw.read_csv(semicolons, sep=",")
    assert not os.listdir(rw_tmp_path)


def test_one_ranks_bad_comm_raises_on_all(run_job):
    source = """
        import rankwise as rw
        comm = rw.Comm()
        try:
            rw.read_csv("a.csv", comm="world" if comm.rank else comm)
        except TypeError as error:
            comm.print(comm.allgather(error.rank))
    """
    assert run_job(source, 2).stdout == "[1, 1]\n"
