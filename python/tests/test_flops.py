import json
import pickle
import platform
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import numpy as np
import pytest

import rankwise as rw
from page_faults import about, faults_of_three_threads, touch
from rankwise._flops.report import report_from

HEADER = "FlopCounter::typ:   real  proc  mflops flop  flop/real "


def fault_counter(scope="process"):
    counter = rw.FlopCounter(scope=scope, event="page-faults")
    if counter.source is None:
        pytest.skip(counter.reason)
    return counter


def blind_counter():
    """A counter that no machine can serve."""
    return rw.FlopCounter(event="PAPI_NO_SUCH_EVENT")


@pytest.mark.parametrize(("scope", "expected"), [("process", 4500), ("thread", 1000)])
def test_perf_counts_the_caller_an_older_thread_and_a_newer_one(scope, expected):
    counter = faults_of_three_threads(lambda: fault_counter(scope))
    assert (counter.count, counter.source, counter.reason) == (about(expected), "perf", None)


def test_the_children_of_a_thread_that_has_ended_are_counted():
    go, grandchild = threading.Event(), []

    def start_another():
        go.wait()
        grandchild.append(ThreadPoolExecutor(1))
        grandchild[0].submit(int).result()

    parent = threading.Thread(target=start_another, daemon=True)
    parent.start()
    counter = fault_counter()
    go.set()
    parent.join()
    with grandchild[0] as pool, counter:
        pool.submit(touch, 1000).result()
    assert counter.count == about(1000)


def test_blas_workers_and_the_cores_own_threads_are_counted(run_job):
    fault_counter()
    job = run_job(
        """
        import time
        import numpy as np
        import rankwise as rw
        a = np.ones((1000, 1000))
        with open("numbers.txt", "w") as file:
            file.write("1.25 2\\n" * 4_000_000)
        comm, context = rw.Comm(), rw.Context(nthread=4)
        for work in (lambda: a @ a @ a, lambda: rw.read_table("numbers.txt", context=context)):
            with rw.FlopCounter(event="task-clock") as counter:
                began = time.process_time_ns()
                work()
                used = time.process_time_ns() - began
            print(counter.count / used)
        """,
        None,
        env={"OPENBLAS_NUM_THREADS": "2"},
    )
    assert [float(share) > 0.85 for share in job.stdout.split()] == [True, True], job


def test_child_processes_are_not_counted():
    if tuple(map(int, platform.release().split(".")[:2])) < (5, 13):
        pytest.skip("Linux before 5.13 cannot tell threads from child processes")
    with fault_counter() as counter:
        subprocess.run([sys.executable, "-c", "b'x' * 2**24"], check=True)
    assert counter.count < 500


def test_threads_that_start_it_are_summed():
    counter = fault_counter("thread")

    def work(pages):
        with counter:
            touch(pages)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [100, 200, 300, 400] * 5))
    assert counter.count == about(5000)


@pytest.mark.ranks(1)
@pytest.mark.parametrize("ends_before_stop", [False, True])
def test_proc_is_the_time_of_a_worker_that_never_called_start(rw_comm, ends_before_stop):
    def spin():
        began = time.thread_time()
        while time.thread_time() < began + 0.1:
            pass

    with ThreadPoolExecutor(1) as pool, blind_counter() as counter:
        pool.submit(spin).result()
        if ends_before_stop:
            pool.shutdown()
            time.sleep(0.01)
    figures = counter.report(rw_comm).max
    assert 0.099 <= figures.proc <= figures.real


@pytest.mark.parametrize("backend", ["perf", "papi"])
def test_a_matrix_product_on_hardware(backend):
    counter, n = rw.FlopCounter(backend=backend), 1500
    if counter.source is None:
        assert counter.count is None
        pytest.skip(counter.reason)
    a, b = np.random.default_rng(0).random((2, n, n))
    with counter:
        for _ in range(5):
            a @ b
    assert counter.count / 5 == pytest.approx(2 * n**3, rel=0.05)


def test_too_few_file_descriptors_give_the_remedy(run_job):
    fault_counter()
    job = run_job(
        """
        import os, resource
        import rankwise as rw
        rw.Context()
        resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 1,) * 2)
        counter = rw.FlopCounter(event="page-faults")
        print(counter.count, counter.reason)
        """,
        None,
    )
    assert job.stdout.startswith("None ") and "ulimit -n" in job.stdout, job


def test_declared_flops_are_exact_and_labelled():
    counter = blind_counter()
    assert (counter.count, counter.source) == (None, None)
    for flops in (2**60 + 1, np.int64(2**60 + 1), 2 / 3, np.float32(2)):
        counter.add(flops)
    assert (counter.count, counter.source) == (2**61 + 5, "declared")
    assert "PAPI" in counter.reason


@pytest.mark.parametrize("flops", [-1, float("nan"), float("inf"), 2**64, "1", None, True, 1j])
def test_what_cannot_be_declared(flops):
    counter = blind_counter()
    with pytest.raises(rw.Error, match="flops must be"):
        counter.add(flops)
    assert counter.count is None


@pytest.mark.parametrize("option", [{"scope": "node"}, {"backend": "x"}, {"event": "x"}])
def test_bad_options(option):
    (name,) = option
    with pytest.raises(ValueError, match=name):
        rw.FlopCounter(**option)
    with pytest.raises(TypeError, match=name):
        rw.FlopCounter(**{name: 1})


@pytest.mark.ranks(1, 2, 3)
def test_the_report_is_the_sum_max_and_min_of_each_column(rw_comm):
    with blind_counter() as counter:
        time.sleep(0.2 if rw_comm.rank == rw_comm.size - 1 else 0.01)
        counter.add((rw_comm.rank + 1) * 10**9)
    report = counter.report(rw_comm)
    assert rw_comm.mpi.allgather(report) == [counter.report()] * rw_comm.size

    real, proc = np.array([(f.real, f.proc) for f in report.ranks.values()]).T
    gflop = np.arange(1, rw_comm.size + 1)
    columns = np.array([real, proc, gflop * 1000 / proc, gflop, gflop / real])
    lines = [HEADER]
    for name in ("sum", "max", "min"):
        figures = list(report.to_dict()[name].values())
        assert figures == pytest.approx(getattr(columns, name)(axis=1), rel=1e-12)
        lines.append(f"FlopCounter::{name}:  " + "".join(f"{x:g}  " for x in figures))
    assert str(report).splitlines()[:4] == lines
    assert "declared by the program" in str(report).splitlines()[4]
    assert (report.source, report.slowest_rank) == ("declared", rw_comm.size - 1)
    assert report.max.real >= 0.2 > report.max.proc


@pytest.mark.ranks(1, 3)
def test_measured_counts_leave_declared_ones_out(rw_comm):
    with fault_counter("thread") as counter:
        touch(1000)
        counter.add(10**9)
    report = counter.report(rw_comm)
    assert (report.source, report.event, report.reason) == ("perf", "page-faults", None)
    assert round(report.sum.gflop * 1e9) == about(1000 * rw_comm.size)
    assert (report.declared_gflop, report.scaled) == (rw_comm.size, False)


@pytest.mark.ranks(2, 3)
def test_ranks_whose_sources_differ_keep_their_times(rw_comm):
    measuring = fault_counter()
    with measuring if rw_comm.rank else blind_counter() as counter:
        counter.add(5) if rw_comm.rank == 0 else touch(10)
    report = counter.report(rw_comm)
    assert (report.source, report.sum.gflop, report.max.mflops) == (None, None, None)
    assert "sources differ: rank 1 measured page-faults with perf" in report.reason
    assert report.min.real > 0
    assert str(report).splitlines()[1].endswith("unavailable  " * 3)
    assert json.loads(json.dumps(report.to_dict()))["ranks"][1]["gflop_per_s"] is None


@pytest.mark.ranks(1, 3)
def test_a_thread_still_running_is_an_error_on_all_ranks(rw_comm):
    counter, last = rw.FlopCounter(scope="thread"), rw_comm.size - 1
    with ThreadPoolExecutor(1) as other:
        if rw_comm.rank == last:
            other.submit(counter.start).result()
        counter.stop()
        with pytest.raises(RuntimeError, match="not all threads have been stopped") as failure:
            counter.report(rw_comm)
        assert failure.value.rank == last
        other.submit(counter.stop).result()
    assert counter.report(rw_comm).slowest_rank == last


@pytest.mark.ranks(1, 2)
@pytest.mark.parametrize("shared", [False, True])
def test_threads_as_ranks(rw_comm, shared):
    common = fault_counter("thread")

    def work(member):
        with common if shared else fault_counter("thread") as counter:
            touch(1000)
        return counter.report(member)

    with ThreadPoolExecutor(2) as pool:
        for report in pool.map(work, rw_comm.threads(2)):
            assert round(report.sum.gflop * 1e9) == about(2000 * rw_comm.size)
            assert list(report.ranks) == list(range(0, 2 * rw_comm.size, 2 if shared else 1))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.bars, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if "title" in dict(attrs):
            self.bars.append(dict(attrs)["style"].partition("width:")[2].partition("%")[0])

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("repeats", [1, 100])
def test_html_has_a_bar_for_each_rank_and_keeps_text_as_text(repeats):
    def figures(real):
        return {"real": real, "proc": 1, "mflops": None, "gflop": None, "gflop_per_s": None}

    times = [1, 4, 1] * repeats
    report = report_from(
        {"sum": figures(sum(times)), "max": figures(4), "min": figures(1), "slowest_rank": 1}
        | {"ranks": [{"rank": rank} | figures(real) for rank, real in enumerate(times)]}
        | {"scaled": False, "declared_gflop": None, "notes": ["no <script>"], "text": ""}
    )
    page = Page(pickle.loads(pickle.dumps(report))._repr_html_())
    assert page.bars == ["25.0", "100.0", "25.0"] * repeats
    assert "rank 1, the slowest, took 2.00 times the mean" in page.text
    assert "No <script>" in page.text
    assert "script" not in page.tags
