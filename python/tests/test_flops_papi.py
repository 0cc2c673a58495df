"""Real PAPI on any machine: its flop presets are rebound to page faults.

PAPI reads its presets once, so each test is a process of its own.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from page_faults import about

HERE = Path(__file__).parent
PROGRAM = """
    import json, sys
    import rankwise as rw
    from page_faults import faults_of_three_threads

    for options in json.loads(sys.argv[1]):
        counter = faults_of_three_threads(lambda: rw.FlopCounter(backend="papi", **options))
        print(json.dumps([counter.count, counter.source, counter.reason]))
        del counter
"""


@pytest.fixture(scope="module")
def core_pmu():
    """PAPI's name for this CPU."""
    if not os.environ.get("PAPI_DIR"):
        pytest.skip("PAPI_DIR does not name an installation of PAPI")
    listing = subprocess.check_output([Path(os.environ["PAPI_DIR"], "bin/papi_component_avail")])
    names = re.search(r"PMUs supported: (.*)", listing.decode())[1].split(", ")
    return next(name for name in reversed(names) if name not in ("perf", "perf_raw", "ix86arch"))


@pytest.fixture(scope="module")
def software_pmu(tmp_path_factory):
    library = tmp_path_factory.mktemp("pmu") / "software_pmu.so"
    source = HERE.parents[1] / "core/flops/papi/testdata/software_pmu.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return {"LD_PRELOAD": str(library)}


@pytest.fixture
def count(run_job, tmp_path, core_pmu):
    """Gives count, source and reason for each set of options."""

    def run(*options, presets=None, env=None):
        table = tmp_path / "presets.csv"
        rows = [f"PRESET,{name},NOT_DERIVED,{event}\n" for name, event in (presets or {}).items()]
        table.write_text(f"CPU,{core_pmu}\n{''.join(rows)}")
        env = {"PYTHONPATH": str(HERE), "PAPI_CSV_EVENT_FILE": str(table)} | (env or {})
        job = run_job(PROGRAM, None, args=[json.dumps(options)], env=env)
        assert job.status == 0, job.stderr
        return [json.loads(line) for line in job.stdout.splitlines()]

    return run


def test_rebound_fp_ops_counts_exactly_and_fails_the_check(count):
    named, faults, flops = count(
        {"scope": "thread", "event": "PAPI_FP_OPS"},
        {"scope": "thread", "event": "page-faults"},
        {},
        presets={"PAPI_FP_OPS": "perf::PAGE-FAULTS"},
    )
    assert [named, faults] == [[about(1000), "papi", None]] * 2
    assert flops[:2] == [None, None]
    assert "failed its check on a loop of known size" in flops[2]


def test_without_fp_ops_both_precisions_are_tried(count):
    presets = {"PAPI_SP_OPS": "perf::PAGE-FAULTS", "PAPI_DP_OPS": "perf::MINOR-FAULTS"}
    ((_, source, reason),) = count({}, presets=presets)
    assert source is None
    assert "failed its check on a loop of known size" in reason


def test_older_and_newer_threads_are_counted(count, software_pmu):
    options = {"event": "PAPI_FP_OPS"}
    results = count(
        options, options, presets={"PAPI_FP_OPS": "perf::PAGE-FAULTS"}, env=software_pmu
    )
    assert results == [[about(4500), "papi", None]] * 2


def test_the_process_is_counted_whole_or_not_at_all(count):
    ((faults, source, reason),) = count({"event": "page-faults"})
    if source:  # PAPI attaches to other threads only where there is a PMU
        assert faults == about(4500)
    else:
        assert faults is None
        assert 'use scope="thread" or backend="perf"' in reason


def test_a_missing_event_gives_the_remedy(count):
    ((faults, _, reason),) = count({"event": "PAPI_FP_OPS", "scope": "thread"})
    assert faults is None
    assert "adding PAPI_FP_OPS failed" in reason and "papi_avail" in reason


def test_without_papi_there_are_times_and_a_remedy(run_job, tmp_path):
    job = run_job(
        """
        import rankwise as rw
        with rw.FlopCounter(backend="papi") as counter:
            pass
        report = counter.report()
        print(counter.count, report.sum.gflop, report.sum.real > 0, report.reason)
        """,
        None,
        env={"PAPI_DIR": str(tmp_path)},
    )
    assert job.stdout.startswith("None None True PAPI was not found"), job
    assert "conda install" in job.stdout
