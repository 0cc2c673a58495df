import json
import os
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import rankwise as rw

EXAMPLES = Path(__file__).parents[1] / "examples"
HOSTILE = '</td><script>alert("x")</script> & \\ \n$é$'


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("call_is_inside", [False, True])
def test_a_slow_rank_and_its_region_are_named(rw_comm, call_is_inside):
    slow, others = rw_comm.size - 1, rw_comm.size - 1
    with rw.Profile() as profile:
        with profile.region("prepare"):
            rw_comm.barrier()
        with profile.region("step"):
            with profile.region("solve"):
                time.sleep(0.6 * (rw_comm.rank == slow))
                if call_is_inside:
                    rw_comm.allreduce(np.ones(1))
            if not call_is_inside:
                rw_comm.allreduce(np.ones(1))
    report = profile.report(rw_comm)
    assert rw_comm.mpi.allgather(report) == [report] * rw_comm.size

    call = "step/solve/allreduce" if call_is_inside else "step/allreduce"
    assert list(report.rows) == ["prepare", "prepare/barrier", "step", "step/solve", call]
    solve = report.rows["step/solve"]
    assert solve.slowest_rank == report.rows["step"].slowest_rank == slow
    assert solve.seconds_max >= 0.6
    assert report.rows["step"].wait_seconds == report.rows[call].wait_seconds > 0.3 * others
    assert str(report).splitlines()[-1] == report.advice
    assert report.advice.startswith(f'Look first at region "step/solve": rank {slow} is busy')


@pytest.mark.ranks(1, 2, 3)
def test_a_public_call_is_one_row_with_the_traffic_of_all_its_steps(rw_comm):
    table = pa.table({"key": [1, 2, rw_comm.rank], "x": [1.0, 2.0, 3.0]})
    operands = iter([np.ones(100_000), 1 if rw_comm.rank else 1.5])  # the second takes more steps
    calls = {
        "allreduce": lambda: rw_comm.allreduce(next(operands)),
        "bcast": lambda: rw_comm.bcast({"a": [1, 2]}),
        "allgather": lambda: rw_comm.allgather("text"),
        "reduce": lambda: rw_comm.reduce(table, "sum", key="key"),
        "balance": lambda: rw.balance(table, comm=rw_comm),
        "barrier": rw_comm.barrier,
        "alltoall": lambda: rw_comm.alltoall([table] * rw_comm.size),
        "scan": lambda: rw_comm.scan(1.0),
        "shuffle": lambda: rw.shuffle(table, "key", comm=rw_comm),
        "aggregate": lambda: rw.aggregate(table, "key", {"x": ("x", "mean")}, comm=rw_comm),
        "sort": lambda: rw.sort(table, "x", comm=rw_comm),
    }
    sent = {}
    with rw.Profile(flops=False) as profile:
        for name, call in calls.items():
            before = rw_comm.traffic
            call(), call()
            after = rw_comm.traffic
            sent[name] = np.array([after.messages - before.messages, after.bytes - before.bytes])
    rw_comm.barrier()
    rows = profile.report(rw_comm).rows
    assert list(rows) == list(calls)
    for name, row in rows.items():
        assert [row.messages, row.bytes] == rw_comm.mpi.allreduce(sent[name]).tolist(), name
        assert (row.calls, row.gflop, row.is_call) == (2, None, True)
        assert 0 < row.seconds_min <= row.seconds_max


@pytest.mark.ranks(1, 3)
def test_regions_may_differ_between_ranks(rw_comm):
    with rw.Profile() as profile:
        for _ in range(rw_comm.rank + 1):
            with profile.region("all"), profile.region(f"only {rw_comm.rank}"):
                np.ones(1000) + 1
        np.ones(10) + 1
    report = profile.report(rw_comm)
    ranks = range(rw_comm.size)
    assert list(report.rows) == ["all", *(f"all/only {rank}" for rank in ranks)]
    for rank in ranks:
        row = report.rows[f"all/only {rank}"]
        assert (row.calls, row.slowest_rank) == (rank + 1, rank)
        assert (round(row.gflop * 1e9), row.seconds_min == 0) == (1000 * row.calls, len(ranks) > 1)
    assert report.rows["all"].calls == rw_comm.size
    assert round(report.total.gflop * 1e9) == sum(1000 * (rank + 1) + 10 for rank in ranks)
    assert 0 <= report.coverage <= 1
    assert json.loads(json.dumps(report.to_dict()))["rows"]["all"]["calls"] == rw_comm.size


@pytest.mark.ranks(1, 2)
def test_failures_leave_the_profile_sound(rw_comm, tmp_path):
    with rw.Profile() as profile:
        with pytest.raises(ValueError), profile.region("bad"):
            rw_comm.bcast(1, root=0 if rw_comm.rank else 99)
        with pytest.raises(TypeError):
            profile.write_trace(7 if rw_comm.rank == 0 else "unused.json", rw_comm)
        with pytest.raises(FileNotFoundError):
            profile.write_trace("no/such/folder/trace.json", rw_comm)
        with pytest.raises(ValueError, match="not a regular file"):
            profile.write_trace(tmp_path, rw_comm)
        with rw_comm.together():
            rw_comm.barrier()
    calls = {name: row.calls for name, row in profile.report(rw_comm).rows.items()}
    assert calls == {"bad": 1, "bad/bcast": 1, "write_trace": 3, "together": 1, "barrier": 1}


@pytest.mark.ranks(1, 2)
def test_file_bytes(rw_comm, tmp_path):
    path = rw_comm.mpi.bcast(tmp_path / "numbers.csv")
    with rw.Profile() as profile, profile.region("io"):
        rw.write_csv(pa.table({"x": np.arange(50_000)}), path, comm=rw_comm)
        rw.read_csv(path, comm=rw_comm)
    region, written, read = (row.file_bytes for row in profile.report(rw_comm).rows.values())
    assert written == path.stat().st_size <= read == region - written


@pytest.mark.ranks(1, 2, 3)
def test_file_bytes_of_netcdf_reads(rw_comm, rw_tmp_path):
    path = rw_tmp_path / "test.nc"
    with rw.NcFile(path, "w") as f:
        f.def_dim("x", 1000)
        f.defput_var("v", "x", rw.Slab(0, 1000), np.ones(1000))
    with rw.NcFile(path) as f:
        for read, readers in [
            (lambda: f.get_var("v"), rw_comm.size),
            (lambda: f["v"][:], rw_comm.size),
            (lambda: rw.read_xarray(path), 1),
        ]:
            with rw.Profile() as profile:
                read()
            assert profile.report(rw_comm).total.file_bytes == 8000 * readers


@pytest.mark.ranks(1)
def test_profiles_nest_resume_and_report_while_running(rw_comm):
    finders = list(sys.meta_path)
    outer, inner = rw.Profile(), rw.Profile()

    @inner.region("twice")
    def twice():
        rw_comm.barrier()

    twice()
    assert "Nothing was recorded" in inner.report(rw_comm).advice
    with outer, outer.region("open"):
        for _ in range(2):
            with inner:
                twice()
            twice()
        running = outer.report(rw_comm)
    calls = [{name: row.calls for name, row in r.rows.items()} for r in (running, inner.report())]
    assert calls == [{"open": 1, "open/barrier": 4}, {"twice": 2, "twice/barrier": 2}]
    assert running.total.seconds_max >= running.rows["open"].seconds_max > 0
    rw.Profile().start()  # and dropped while it runs
    assert (sys.meta_path, rw._runtime.recording.running) == (finders, set())


@pytest.mark.ranks(1)
def test_a_region_includes_the_flops_of_a_pool(rw_comm):
    with rw.Profile() as profile, profile.region("pool"), ThreadPoolExecutor(2) as pool:
        list(pool.map(np.square, np.ones((10, 100))))
    assert profile.report(rw_comm).rows["pool"].gflop == 1e-6


@pytest.mark.ranks(1, 2)
def test_threads_as_ranks(rw_comm):
    def work(member):
        with profile.region("solve"):
            member.barrier()
            np.ones(1000) + 1
            time.sleep(0.3 * (member.rank == 1))
        return profile.report(member)

    members = rw_comm.threads(2)
    with rw.Profile() as profile, ThreadPoolExecutor(2) as pool:
        report, _ = pool.map(work, members)
    solve = report.rows["solve"]
    assert (report.ranks, solve.calls, solve.slowest_rank) == (2 * rw_comm.size, 1, 1)
    assert round(solve.gflop * 1e9) == 2000 * rw_comm.size


@pytest.mark.parametrize("name", ["", 5, None, b"solve", "\ud800"])
def test_what_cannot_name_a_region(name):
    with pytest.raises((TypeError, ValueError), match="name"):
        rw.Profile().region(name)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.ranks(1, 3)
def test_the_trace_and_the_page_keep_names_as_text(rw_comm, tmp_path):
    path = rw_comm.mpi.bcast(tmp_path / "trace.json")
    with rw.Profile() as profile, profile.region(HOSTILE):
        time.sleep(0.05 * rw_comm.rank)
        rw_comm.barrier()
    profile.write_trace(path, rw_comm)

    events = json.loads(path.read_text())["traceEvents"]
    ranks = [e["args"]["name"] for e in events if e["name"] == "process_name"]
    assert ranks == [f"rank {rank}" for rank in range(rw_comm.size)]
    regions, calls = ([e for e in events if e["name"] == name] for name in (HOSTILE, "barrier"))
    assert [e["pid"] for e in regions] == list(range(rw_comm.size))
    assert min(e["ts"] for e in regions) == 0
    for region, call in zip(regions, calls, strict=True):
        assert region["ts"] <= call["ts"] + 5
        assert call["ts"] + call["dur"] <= region["ts"] + region["dur"] + 0.01
    # On one clock, no rank leaves a barrier before the last has entered it.
    assert max(e["ts"] for e in calls) <= min(e["ts"] + e["dur"] for e in calls) + 5
    assert os.listdir(path.parent) == ["trace.json"]

    report = pickle.loads(pickle.dumps(profile.report(rw_comm)))
    page = Page(report._repr_html_())
    assert HOSTILE in report.rows and "script" not in page.tags
    assert '</td><script>alert(\\"x\\")</script> & ' in page.text and report.advice in page.text


def test_the_variable_profiles_an_unchanged_example(run_job, tmp_path):
    plain = run_job(EXAMPLES / "word_count.py", 2, args=[__file__])
    job = run_job(EXAMPLES / "word_count.py", 2, args=[__file__], env={"RANKWISE_PROFILE": "1"})
    assert (job.status, job.stderr) == (0, plain.stderr)
    output, report = job.stdout.split("Profile of 2 ranks\n")
    assert output == plain.stdout and "\nreduce_scatter()" in report
    assert report.splitlines()[-1].startswith("Look first at")


def test_the_variable_sees_regions_and_outlasts_an_explicit_finalize(run_job, tmp_path):
    job = run_job(
        """
        import os
        from mpi4py import MPI
        import rankwise as rw
        alone, comm = rw.Comm(MPI.COMM_SELF), rw.Comm()
        with rw.Profile().region("solve"):
            comm.barrier()
        os.chdir("/")
        MPI.Finalize()
        """,
        2,
        env={"RANKWISE_PROFILE": "trace.json"},
    )
    assert (job.status, job.stdout.count("Profile of 2 ranks")) == (0, 1), job
    assert "\n  barrier()" in job.stdout
    assert (tmp_path / "trace.json").read_text().count('"solve"') == 2


def test_the_variable_does_not_hang_a_job_that_fails(run_job):
    program = """
        import rankwise as rw
        comm = rw.Comm()
        if comm.rank == 1:
            raise KeyError("lost")
    """
    job = run_job(program, 2, env={"RANKWISE_PROFILE": "1"})
    assert job.status != 0 and "KeyError: 'lost'" in job.stderr
    assert "RANKWISE_PROFILE could not finish" in job.stderr
    job = run_job(program, None, env={"RANKWISE_PROFILE": "yes"})
    assert "RANKWISE_PROFILE must be 0, 1 or" in job.stderr
