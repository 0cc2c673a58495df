"""The pytest plugin, used as a project of its own would use it."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from rankwise import _launch

PRELUDE = """
import os, signal, sys, time, unittest, warnings
import pytest
"""


def write_project(folder, **modules):
    (folder / "pytest.ini").write_text("[pytest]\n")
    for name, source in modules.items():
        (folder / f"{name}.py").write_text(PRELUDE + textwrap.dedent(source))


def run_pytest(folder, *options, ranks=None, env=None):
    return _launch.run(["-m", "pytest", *options], ranks, timeout=180, env=env, cwd=folder)


def run_for_report(folder, *options, env=None):
    """Each test's outcome and text, from the JUnit report, and the run itself."""
    run = run_pytest(folder, "--junitxml=report.xml", "-ojunit_logging=all", *options, env=env)
    cases = {}
    for case in ElementTree.parse(folder / "report.xml").iter("testcase"):
        verdicts = [node for node in case if node.tag in ("failure", "error", "skipped")]
        kind = verdicts[0].get("type", verdicts[0].tag) if verdicts else "passed"
        cases[case.get("name")] = kind, "".join(case.itertext())
    return cases, run


def kinds(cases):
    return {name: kind for name, (kind, _) in cases.items()}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_ordinary_outcomes_share_one_job_for_each_rank_count(tmp_path):
    write_project(
        tmp_path,
        conftest="""
        def pytest_addoption(parser):
            parser.addoption("--colour")

        @pytest.fixture(scope="module")
        def scoped(request):
            yield
            with open("teardowns", "a") as file:
                print(request.module.__name__, file=file)
        """,
        test_a="""
        def test_parent_uses_mpi(rw_comm, rw_tmp_path, scoped):
            from mpi4py import MPI
            assert MPI.Is_initialized() and rw_comm.size == 1 and rw_tmp_path.is_dir()

        @pytest.mark.parametrize("word", ["x", "y::z"])
        @pytest.mark.ranks(1, 3)
        def test_runs(rw_comm, rw_tmp_path, tmp_path, word, request, scoped):
            assert request.node.name.endswith(f"{rw_comm.size}ranks]")
            assert request.config.getoption("--colour") == "red"
            (rw_tmp_path / str(rw_comm.rank)).touch()
            (tmp_path / str(rw_comm.rank)).touch()
            rw_comm.barrier()
            assert len(os.listdir(rw_tmp_path)) == rw_comm.size
            assert len(os.listdir(tmp_path)) == 1
            open(f"pid.{os.getpid()}", "w").close()
        """,
        test_b="""
        def test_unmarked_in_the_next_module():
            pass

        @pytest.mark.ranks(3)
        def test_another_module(capsys):
            print("mine")
            assert capsys.readouterr().out == "mine\\n"
            warnings.warn("heard once")
            open(f"pid.{os.getpid()}", "w").close()

        @pytest.mark.ranks(1, fresh=True)
        def test_fresh():
            open(f"pid.{os.getpid()}", "w").close()

        @pytest.mark.ranks(3)
        def test_skip():
            pytest.skip("not today")

        @pytest.mark.mpi
        @pytest.mark.ranks(3)
        def test_left_to_pytest_mpi():
            raise AssertionError

        @pytest.mark.ranks(3)
        class TestCase(unittest.TestCase):
            def test_method(self):
                from mpi4py import MPI
                self.assertEqual(MPI.COMM_WORLD.size, 3)

        @pytest.mark.xfail(strict=True)
        @pytest.mark.ranks(3)
        def test_xfail_on_one_rank(rw_comm):
            assert rw_comm.rank != 2
        """,
    )
    cases, run = run_for_report(
        tmp_path, "--colour", "red", "-pno:cacheprovider", "--strict-config"
    )
    assert run.status == 0, run.stdout
    others = {name: kind for name, kind in kinds(cases).items() if kind != "passed"}
    assert others == {
        "test_skip[3ranks]": "pytest.skip",
        "test_left_to_pytest_mpi[3ranks]": "pytest.skip",
        "test_xfail_on_one_rank[3ranks]": "pytest.xfail",
    }
    assert len(cases) == 12
    assert "not today" in cases["test_skip[3ranks]"][1]
    assert run.stdout.count("UserWarning: heard once") == 1
    assert len(list(tmp_path.glob("pid.*"))) == 1 + 3 + 1
    assert (tmp_path / "teardowns").read_text().split() == ["test_a"] * (1 + 1 + 3)


def test_failures_hangs_and_crashes_are_reported_and_the_run_goes_on(tmp_path):
    write_project(
        tmp_path,
        test_a="""
        @pytest.fixture
        def rank():
            from mpi4py import MPI
            open(f"pid.{os.getpid()}", "w").close()
            yield MPI.COMM_WORLD.rank
            MPI.COMM_WORLD.Barrier()

        @pytest.mark.ranks(2, timeout=3600)
        def test_assertion(rank):
            print("said by", rank)
            assert [rank, 7] == [0, 7]
            time.sleep(3600)

        @pytest.mark.ranks(2, timeout=1)
        def test_hang(rank):
            time.sleep(3600 * rank)

        @pytest.mark.ranks(2)
        def test_crash(rank):
            if rank == 1:
                print("last words")
                os.kill(os.getpid(), signal.SIGSEGV)

        @pytest.mark.xfail(strict=True)
        @pytest.mark.ranks(2)
        def test_strict_xfail_that_passes():
            pass

        @pytest.mark.ranks(2)
        def test_afterwards(rank):
            pass

        @pytest.fixture
        def broken():
            raise OSError("no such fixture today")

        @pytest.mark.ranks(2)
        def test_setup(broken):
            pass
        """,
    )
    cases, run = run_for_report(tmp_path)
    assert run.status == 1
    assert list(kinds(cases).values()) == ["failure"] * 4 + ["passed", "error"], run.stdout
    assertion = cases["test_assertion[2ranks]"][1]
    assert "assert [1, 7] == [0, 7]" in assertion and "Failed on rank 1 of 2" in assertion
    assert "said by 1" in assertion and "said by 0" in assertion
    assert "Timeout" in cases["test_hang[2ranks]"][1]
    assert "in test_hang" in cases["test_hang[2ranks]"][1].partition("Rank 1:")[2]
    crash = cases["test_crash[2ranks]"][1]
    assert "last words" in crash and "Segmentation fault" in crash
    assert "ranks 0, 1: OSError: no such fixture today" in cases["test_setup[2ranks]"][1]
    pids = [path.suffix[1:] for path in tmp_path.glob("pid.*")]
    assert len(pids) == 8
    assert eventually(lambda: not any(map(is_running, pids)))


needs_subtests = pytest.mark.skipif(pytest.version_tuple < (9,), reason="needs pytest 9")


@needs_subtests
def test_an_xfailed_subtest_excuses_nothing_after_it(tmp_path):
    write_project(
        tmp_path,
        test_a="""
        @pytest.mark.parametrize("ending", ["passes", "fails_late", "crashes"])
        @pytest.mark.ranks(1, 2, 3)
        def test_it(rw_comm, subtests, ending):
            with subtests.test():
                pytest.xfail("known")
            if rw_comm.rank == rw_comm.size - 1 and ending != "passes":
                if ending == "crashes":
                    os._exit(3)
                time.sleep(2.5)
                raise AssertionError
        """,
    )
    cases, run = run_for_report(tmp_path)
    assert list(kinds(cases).values()) == ["passed"] * 3 + ["failure"] * 6, run.stdout


@needs_subtests
@pytest.mark.parametrize("ranks", [2, 3])
def test_under_an_outer_launcher_one_ranks_subtest_fails_the_test_on_all(tmp_path, ranks):
    write_project(
        tmp_path,
        test_a=f"""
        @pytest.mark.ranks({ranks})
        def test_it(rw_comm, subtests, request):
            request.config.add_cleanup(rw_comm.barrier)  # every summary before any exit
            with subtests.test():
                assert rw_comm.rank != 1
        """,
    )
    run = run_pytest(tmp_path, ranks=ranks)
    assert run.stdout.count(f"Failed on rank 1 of {ranks}") == ranks, run.stdout
    assert "passed" not in run.stdout


def test_under_an_outer_launcher_all_ranks_get_one_result(tmp_path):
    write_project(
        tmp_path,
        test_a="""
        @pytest.mark.ranks(1, 2)
        def test_runs(rw_comm, rw_tmp_path):
            (rw_tmp_path / str(rw_comm.rank)).touch()
            rw_comm.barrier()
            assert sorted(os.listdir(rw_tmp_path)) == ["0", "1"]

        @pytest.mark.ranks(2)
        def test_fails_on_one_rank(rw_comm):
            assert rw_comm.rank == 0

        @pytest.mark.mpi(min_size=2)
        def test_of_pytest_mpi(rw_comm):
            assert rw_comm.size == 2

        @pytest.fixture(scope="session", autouse=True)
        def summaries_before_any_exit(request):
            from mpi4py import MPI
            request.config.add_cleanup(MPI.COMM_WORLD.Barrier)
        """,
    )
    run = run_pytest(tmp_path, "--with-mpi", ranks=2)
    assert run.status == 1
    for count in ("1 failed", "2 passed", "1 skipped", "Failed on rank 1 of 2"):
        assert run.stdout.count(count) == 2, run.stdout


@pytest.mark.parametrize(
    ("timeout", "first_line", "shown"),
    [(3600, "assert MPI.COMM_WORLD.rank == 0", "assert 1 == 0"), (3, "pass", "in test_waits")],
    ids=["failure", "hang"],
)
def test_under_an_outer_launcher_a_stuck_test_ends_the_run(tmp_path, timeout, first_line, shown):
    write_project(
        tmp_path,
        test_a=f"""
        from mpi4py import MPI

        @pytest.mark.ranks(2, timeout={timeout})
        def test_waits():
            {first_line}
            time.sleep(3600)
        """,
    )
    run = run_pytest(tmp_path, ranks=2)
    assert run.status != 0
    assert shown in run.stderr


def test_without_a_launcher_one_rank_runs_and_more_fail_with_the_remedy(tmp_path):
    if Path(sys.prefix, "bin", "mpiexec").exists():
        pytest.skip("this environment has a launcher of its own")
    write_project(
        tmp_path,
        test_a="""
        @pytest.mark.ranks(1, 2)
        def test_it(): pass

        @pytest.mark.skipif(True, reason="no MPI")
        @pytest.mark.ranks(2)
        def test_guarded(): pass
        """,
    )
    cases, _ = run_for_report(tmp_path, env={"PATH": "", "RANKWISE_MPIEXEC": None})
    assert kinds(cases) == {
        "test_it[1ranks]": "passed",
        "test_it[2ranks]": "failure",
        "test_guarded[2ranks]": "pytest.skip",
    }
    assert "install Open MPI or MPICH" in cases["test_it[2ranks]"][1]


def test_a_bad_marker_is_explained(tmp_path):
    arguments = {"test_a": "", "test_b": "0", "test_c": "2, timeuot=1", "test_d": "2, timeout=-1"}
    test = "@pytest.mark.ranks({})\ndef test_it(): pass"
    write_project(tmp_path, **{name: test.format(text) for name, text in arguments.items()})
    run = run_pytest(tmp_path)
    assert run.status == pytest.ExitCode.INTERRUPTED
    assert run.stdout.count("::test_it: ranks takes") >= len(arguments)
    assert "not timeuot=" in run.stdout


def test_a_parameter_cannot_ask_for_other_ranks_than_its_test(tmp_path):
    write_project(
        tmp_path,
        test_a="""
        @pytest.mark.parametrize("n", [pytest.param(3, marks=pytest.mark.ranks(3))])
        @pytest.mark.ranks(2)
        def test_it(n): pass
        """,
    )
    run = run_pytest(tmp_path)
    assert run.status == pytest.ExitCode.USAGE_ERROR
    assert "its parameter is marked with other rank counts" in run.stderr


def test_loading_the_plugin_starts_neither_mpi_nor_go(tmp_path):
    write_project(
        tmp_path,
        test_a="""
        def test_it(request):
            assert request.config.pluginmanager.has_plugin("rankwise")
            libraries = open("/proc/self/maps").read()
            assert "librankwise" not in libraries and "libmpi" not in libraries
        """,
    )
    run = run_pytest(tmp_path)
    assert run.status == 0, run.stdout


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_no_rank_outlives_pytest(tmp_path, ending):
    write_project(
        tmp_path,
        conftest="signal.signal(signal.SIGINT, signal.default_int_handler)",
        test_a="""
        @pytest.mark.ranks(2)
        def test_it():
            open(f"pid.{os.getpid()}", "w").close()
            time.sleep(120)
        """,
    )
    command = [sys.executable, "-m", "pytest"]
    with _launch.Job(command, None, cwd=tmp_path, stdout=subprocess.DEVNULL) as job:
        assert eventually(lambda: len(list(tmp_path.glob("pid.*"))) == 2)
        os.kill(job.process.pid, ending)
        pids = [path.suffix[1:] for path in tmp_path.glob("pid.*")]
        assert eventually(lambda: not any(map(is_running, pids)))


def test_run_job_ends_a_job_that_overruns(run_job, tmp_path):
    program = """
        import os, signal, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print("pid", os.getpid())
        time.sleep(120)
    """
    with pytest.raises(TimeoutError, match="pid") as overrun:
        run_job(program, None, timeout=1)
    assert not is_running(str(overrun.value).partition("pid")[2].split()[0])
