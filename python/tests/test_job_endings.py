"""Whole jobs under a plain launcher, in which a rank raises, exits or is interrupted."""

import netCDF4
import pytest

PRELUDE = """
import os, pathlib, signal, sys, threading, time
import numpy as np
import rankwise as rw
comm = rw.Comm()
def report(text):
    pathlib.Path(f"rank{comm.rank}.txt").write_text(text)
"""
FAILURES = {"raise": "raise LookupError('first')", "exit": "sys.exit(0)"}


@pytest.fixture
def job(run_job, tmp_path):
    """Run a program after the prelude; also gives what each rank reported."""

    def run(body, ranks):
        result = run_job(PRELUDE + body, ranks, timeout=45)
        return result, {int(p.stem[4:]): p.read_text() for p in tmp_path.glob("rank*.txt")}

    return run


@pytest.mark.parametrize(("failure", "ranks"), [("raise", 2), ("raise", 4), ("exit", 4)])
def test_the_others_name_the_rank_that_left(job, failure, ranks):
    result, reports = job(
        f"""
if comm.rank == 1:
    {FAILURES[failure]}
try:
    comm.allreduce(np.ones(100_000))
except rw.RankExited as error:
    report(f"{{error.rank}} {{error}}")
    raise
""",
        ranks,
    )
    assert result.status != 0
    assert sorted(reports) == [rank for rank in range(ranks) if rank != 1]
    assert all(text.startswith("1 rank 1: left the program") for text in reports.values())
    assert ("LookupError: first" in result.stderr) == (failure == "raise")


def test_a_job_that_catches_the_exit_ends_well(job):
    result, reports = job(
        """
if comm.rank == 0:
    from mpi4py import MPI
    MPI.Finalize()
    sys.exit(0)
for call in (comm.barrier, comm.reset):
    try:
        call()
    except rw.RankExited:
        report(call.__name__)
""",
        2,
    )
    assert (result.status, reports) == (0, {1: "reset"}), result.stderr


@pytest.mark.parametrize(
    ("failure", "failing", "block"),
    [("raise", 0, True), ("raise", 2, True), ("exit", 0, True), ("raise", 0, False)],
)
def test_open_files_are_closed_whole(job, tmp_path, failure, failing, block):
    result, reports = job(
        f"""
f = rw.NcFile("out.nc", "w")
f.defput_dim("x", np.array([comm.rank + 0.5]))
try:
    with f if {block} else memoryview(b""):
        if comm.rank == {failing}:
            {FAILURES[failure]}
        f.def_dim("y", 1)
except rw.PeerError as error:
    report(str(error.rank))
    raise
""",
        3,
    )
    assert result.status != 0
    assert reports == {rank: str(failing) for rank in range(3) if rank != failing}
    with netCDF4.Dataset(tmp_path / "out.nc") as written:
        assert written["x"][:].tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("block", ["memoryview(b'')", "comm.together()", "rw.NcFile('a.nc', 'w')"])
def test_an_uncaught_exception_ends_ranks_that_sit_in_mpi4py(job, block):
    result, reports = job(
        f"""
with {block}:
    if comm.rank == 1:
        raise LookupError("first")
    comm.mpi.Barrier()
    report("passed the barrier")
""",
        2,
    )
    assert result.status != 0
    assert "LookupError: first" in result.stderr
    assert not reports


def test_the_job_ends_although_the_hook_was_replaced(job):
    result, _ = job(
        """
sys.excepthook = lambda *_: print("my own hook", file=sys.stderr)
if comm.rank == 1:
    raise LookupError("first")
comm.mpi.Barrier()
""",
        2,
    )
    assert result.status != 0
    assert "my own hook" in result.stderr


def test_a_members_thread_that_dies_is_named_to_the_others(job):
    result, reports = job(
        """
blamed = []
def work(member):
    if member.rank == 3:
        raise LookupError("first")
    try:
        member.barrier()
    except rw.PeerError as error:
        blamed.append(error.rank)
members = comm.threads(2)
threads = [threading.Thread(target=work, args=[member]) for member in members]
for step in (threading.Thread.start, threading.Thread.join):
    for thread in threads:
        step(thread)
report(str(blamed))
""",
        2,
    )
    assert reports == {0: "[3, 3]", 1: "[3]"}
    assert "LookupError: first" in result.stderr


def test_a_rank_that_caught_the_exit_and_sits_in_mpi4py_is_ended_too(job):
    result, reports = job(
        """
if comm.rank == 1:
    raise LookupError("first")
try:
    comm.barrier()
except rw.RankExited:
    report("caught")
    comm.mpi.recv(source=1)
""",
        2,
    )
    assert result.status != 0
    assert reports == {0: "caught"}


def test_exit_handlers_may_still_communicate(run_job):
    result = run_job(
        """
        import atexit
        import rankwise as rw
        atexit.register(lambda: comm.print(comm.allreduce(1)))
        comm = rw.Comm()
        """,
        2,
    )
    assert (result.status, result.stdout, result.stderr) == (0, "2\n", "")


def test_ctrl_c_stops_a_long_read_on_all_ranks(job, tmp_path):
    # Minutes of reading, were it not stopped: every name is the same small file.
    (tmp_path / "part.csv").write_text("a,b\n" + f"1,{'x' * 1000}\n" * 20_000)
    result, reports = job(
        """
if comm.rank == 0:
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    rw.read_csv(["part.csv"] * 20_000, columns=["a"])
except (KeyboardInterrupt, rw.PeerError) as error:
    assert "comm.reset()" in str(error)
    comm.reset()
    report(f"{type(error).__name__} {rw.read_csv('part.csv').global_rows}")
""",
        2,
    )
    assert result.status == 0, result.stderr
    assert reports == {0: "KeyboardInterrupt 20000", 1: "PeerError 20000"}


@pytest.mark.parametrize(
    ("setup", "failure", "cause"),
    [
        ("", "raise LookupError('first')", "LookupError: first"),
        ("", "sys.exit('bad input')", "bad input"),
        ("rw.Comm()", "print('cause', file=sys.stderr); raise SystemExit(3)", "cause"),
    ],
)
def test_a_failure_ends_ranks_that_no_goodbye_reaches(run_job, setup, failure, cause):
    source = f"""
        import sys
        from mpi4py import MPI
        import rankwise as rw
        {setup}
        if MPI.COMM_WORLD.rank == 1:
            {failure}
        rw.Comm().mpi.Barrier()
    """
    result = run_job(source, 2, timeout=45)
    assert result.status != 0
    assert result.stderr.count(f"{cause}\n") == 1


def test_exits_that_are_caught_or_shared_end_no_job_by_force(run_job):
    source = """
        import atexit, sys
        from mpi4py import MPI
        import rankwise as rw
        try:
            sys.exit(1)
        except SystemExit as error:
            error.code += 6
            comm = rw.Comm()
            atexit.register(lambda: comm.print(comm.allreduce(1), flush=True))
            raise
    """
    result = run_job(source, 2)
    assert (result.status, result.stdout) == (7, "2\n")
    assert "abort(" not in result.stderr.lower()


@pytest.mark.parametrize("failure", ["raise LookupError('first')", "sys.exit('first')"])
def test_plain_python_ends_although_a_member_waits(run_job, failure):
    body = f"threading.Thread(target=comm.threads(2)[1].barrier).start()\n{failure}"
    result = run_job(PRELUDE + body, None, timeout=30)
    assert (result.status, "first" in result.stderr) == (1, True)
