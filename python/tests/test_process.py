"""The core as a guest in someone else's process: start-up, fork, signals, limits and exit."""

import ctypes.util
import os
import subprocess
from pathlib import Path

import pytest

from rankwise import _launch

NO_MPI = {"MPI4PY_LIBMPI": "/nonexistent/libmpi.so", "MPI4PY_MPIABI": None}


def output_of(result):
    assert result.status == 0, result.stdout + result.stderr
    return result.stdout


def test_importing_starts_neither_mpi_nor_go(run_job):
    source = """
        import sys
        import rankwise as rw
        rw.Comm, rw.read_csv, rw.NcFile, rw.Context, rw.FlopCounter
        print("mpi4py.MPI" in sys.modules, "librankwise" in open("/proc/self/maps").read())
    """
    assert output_of(run_job(source, None)) == "False False\n"


@pytest.mark.parametrize("env", [{}, NO_MPI], ids=["with MPI", "without"])
def test_without_a_launcher_it_is_one_rank(run_job, tmp_path, env):
    (tmp_path / "a.csv").write_text("k,v\na,1\na,2\n")
    source = """
        import rankwise as rw
        comm = rw.Comm()
        sums = comm.allreduce(rw.read_csv("a.csv"), key="k")
        print(comm.rank, comm.size, comm.mpi is None, sums.to_pydict())
    """
    expected = f"0 1 {bool(env)} {{'k': ['a'], 'v': [3]}}\n"
    assert output_of(run_job(source, None, env=env)) == expected


@pytest.mark.parametrize(
    ("env", "cause"), [({}, "each is rank 0 of 1"), (NO_MPI, "cannot load an MPI library")]
)
def test_a_launcher_that_does_not_match_is_refused(run_job, env, cause):
    result = run_job(
        "import rankwise as rw; rw.Comm()", None, env=env | {"MV2_COMM_WORLD_SIZE": "4"}
    )
    assert result.status == 1
    assert cause in result.stderr
    assert "MV2_COMM_WORLD_SIZE=4" in result.stderr


def test_a_forked_child_is_refused_and_can_drop_tables(run_job, tmp_path):
    (tmp_path / "a.csv").write_text("k,v\n" + "a,1\n" * 1000)
    source = """
        import gc, os, threading
        import rankwise as rw
        comm = rw.Comm()
        kept = [rw.read_csv("a.csv"), rw.NcFile("a.nc", "w"), comm.threads(2)]
        own = rw.Comm(comm.mpi.Split(comm.rank))
        stop = threading.Event()
        def churn():  # keeps Go's collector and locks busy at the moment of a fork
            while not stop.is_set():
                rw.read_csv("a.csv", comm=own)
        busy = threading.Thread(target=churn)
        busy.start()
        statuses = set()
        for _ in range(10):
            if (child := os.fork()) == 0:
                kept.clear()
                gc.collect()
                try:
                    own.barrier()
                except rw.Error as error:
                    os._exit(0 if "fork" in str(error) and "spawn" in str(error) else 2)
                os._exit(1)
            statuses.add(os.waitpid(child, 0)[1])
        stop.set()
        busy.join()
        kept[1].close()
        comm.print(statuses, kept[0].local["v"][0], comm.allreduce(1))
    """
    assert output_of(run_job(source, 2)) == "{0} 1 2\n"


def test_a_spawned_child_of_a_rank_works_alone(run_job):
    source = """
        import multiprocessing
        import rankwise as rw
        def size():
            return rw.Comm().allreduce(1)
        if __name__ == "__main__":
            comm = rw.Comm()
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                comm.print(pool.apply(size), size())
    """
    assert output_of(run_job(source, 2)) == "1 2\n"


FAULT_IN_GO = """
import ctypes, faulthandler
import numpy as np
import rankwise as rw
{before}
comm = rw.Comm()
{after}
unmapped = np.frombuffer((ctypes.c_char * 800_000).from_address(4096), "f8")
try:
    comm.fsum(unmapped)
except rw.Error as error:
    print("internal error" in str(error), comm.fsum(np.ones(3)), flush=True)
{last}
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [("", ""), ("faulthandler.enable()", ""), ("faulthandler.enable()", "faulthandler.disable()")],
)
def test_a_panic_in_go_becomes_an_exception(run_job, before, after):
    source = FAULT_IN_GO.format(before=before, after=after, last="")
    assert output_of(run_job(source, None)) == "True 3.0\n"


def test_faulthandler_enabled_after_loading_works_too(run_job):
    source = FAULT_IN_GO.format(
        before="", after="faulthandler.enable()", last="ctypes.string_at(0)"
    )
    result = run_job(source, None, env=NO_MPI)
    assert result.stdout == "True 3.0\n"
    assert "Fatal Python error: Segmentation fault" in result.stderr


def test_exit_survives_faulthandler_taking_its_signal_stack_away(run_job):
    # Go preempts its threads by SIGURG, also while rank 0 says goodbye after Python has ended.
    source = """
        import contextlib, faulthandler, os, signal, time
        faulthandler.enable()
        import rankwise as rw
        comm = rw.Comm()
        leaver = comm.bcast(os.getpid())
        with contextlib.suppress(ProcessLookupError):
            for _ in range(200 * comm.rank):
                os.kill(leaver, signal.SIGURG)
                time.sleep(0.005)
    """
    output_of(run_job(source, 2))


def test_a_low_address_space_limit_is_an_error(run_job):
    source = """
        import resource
        import rankwise as rw
        from mpi4py import MPI
        Comm = rw.Comm
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        for spare in (100, 800, 1300, 2000):
            resource.setrlimit(resource.RLIMIT_AS, (used + (spare << 20), resource.RLIM_INFINITY))
            try:
                print(Comm().allreduce(1))
            except MemoryError as error:
                print("ulimit -v" in str(error))
    """
    assert output_of(run_job(source, None)).split() == ["True", "True", "True", "1"]


def test_memory_is_unmapped_where_the_hooks_of_rdma_networks_see_it(run_job, tmp_path):
    hooks = Path(__file__).parent / "programs" / "unmap_hooks.c"
    subprocess.run(["cc", "-shared", "-fPIC", hooks, "-o", tmp_path / "hooks.so"], check=True)
    source = """
        import ctypes
        import numpy as np
        import rankwise as rw
        watch = ctypes.CDLL(None).watch
        result = rw.Comm().bcast(np.zeros(100 << 20, "u1"))
        watch(ctypes.c_void_p(result.ctypes.data))
        del result
        print(watch(None))
    """
    preload = {"LD_PRELOAD": str(tmp_path / "hooks.so")}
    assert output_of(run_job(source, None, env=NO_MPI | preload)) == "1\n"


def test_calls_after_finalize_raise(run_job):
    source = """
        from mpi4py import MPI
        import rankwise as rw
        comm = rw.Comm()
        f, members = rw.NcFile("a.nc", "w"), comm.threads(1)
        MPI.Finalize()
        calls = [comm.barrier, comm.reset, rw.Comm, members[0].barrier, lambda: comm.allreduce(1.0),
                 lambda: rw.read_csv("a.csv"), lambda: f.def_dim("x", 1)]
        refused = 0
        for call in calls:
            try:
                call()
            except rw.Error:
                refused += 1
        comm.print(refused)
    """
    assert output_of(run_job(source, 2)) == "7\n"


@pytest.mark.parametrize(("level", "expected"), [("funneled", "refused"), ("serialized", "4")])
def test_threads_work_at_the_level_mpi_gave_or_say_what_they_need(run_job, level, expected):
    source = f"""
        import mpi4py
        mpi4py.rc.thread_level = "{level}"
        from concurrent.futures import ThreadPoolExecutor
        import rankwise as rw
        comm = rw.Comm()
        with ThreadPoolExecutor(2) as pool:
            try:
                comm.print(max(pool.map(lambda member: member.allreduce(1), comm.threads(2))))
            except RuntimeError as error:
                assert "MPI_THREAD_SERIALIZED" in str(error)
                assert "MPI_THREAD_SERIALIZED" in str(pool.submit(comm.barrier).exception())
                comm.print("refused")
    """
    assert output_of(run_job(source, 2)) == expected + "\n"


def test_exit_with_live_tables_files_and_waiting_threads(run_job, tmp_path):
    (tmp_path / "a.csv").write_text("k,v\na,1\nb,2\n")
    source = """
        import contextlib, threading, time
        import rankwise as rw
        comm = rw.Comm()
        table = rw.read_csv("a.csv", col_classes={"k": "factor"})
        cycle = [table, comm.allreduce(table, key="k"), rw.NcFile("a.nc", "w"), comm.threads(2)]
        cycle.append(cycle)
        def wait():
            with contextlib.suppress(rw.Error):
                cycle[3][0].barrier()
        threading.Thread(target=wait, daemon=True).start()
        time.sleep(0.1)
    """
    result = run_job(source, 2)
    assert (result.status, result.stderr) == (0, "")


def test_the_launcher_of_another_mpi_is_refused(run_job, monkeypatch):
    launcher = os.environ.get("RANKWISE_TEST_OTHER_MPIEXEC")
    if not launcher:
        pytest.skip("RANKWISE_TEST_OTHER_MPIEXEC does not name the launcher of another MPI")
    library = _launch.job_environment(2).get("MPI4PY_LIBMPI")
    monkeypatch.setenv("RANKWISE_MPIEXEC", launcher)
    result = run_job("import rankwise as rw; rw.Comm()", 2, env={"MPI4PY_LIBMPI": library})
    assert result.status != 0
    assert "each is rank 0 of 1" in result.stderr


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("openmp_first", [True, False])
def test_workers_keep_the_ranks_cores_when_openmp_pins_the_main_thread(run_job, openmp_first):
    if not ctypes.util.find_library("gomp"):
        pytest.skip("needs libgomp")
    source = f"""
        import ctypes, os
        import rankwise as rw
        cpus, others = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))
        for load_openmp in ({openmp_first}, {not openmp_first}):
            ctypes.CDLL("libgomp.so.1") if load_openmp else rw.Comm()
        ours = set(os.listdir("/proc/self/task")) - others
        assert ours and all(os.sched_getaffinity(int(thread)) == cpus for thread in ours)
        print(len(os.sched_getaffinity(0)), rw.Context().threads > 1)
    """
    env = NO_MPI | {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads", "OMP_NUM_THREADS": None}
    assert output_of(run_job(source, None, env=env | {"OPENBLAS_NUM_THREADS": "1"})) == "1 True\n"
