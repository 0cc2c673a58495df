import json
import os
import warnings

import numpy as np
import pytest

import rankwise as rw
from rankwise._context import worker_count

CPUS = len(os.sched_getaffinity(0))
VERSION_1 = (
    '{"version":1,"device":"cpu","nthread":3,"seed":-9223372036854775807,"seed_per_iteration":true,'
    '"fail_on_invalid_gpu_id":true,"validate_parameters":true,"require_device":true}'
)


@pytest.fixture(autouse=True)
def no_openmp_limits(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_THREAD_LIMIT", raising=False)


@pytest.fixture
def no_quota():
    if rw.Context(nthread=10_000).threads < 10_000:
        pytest.skip("this machine has a CPU quota")


def test_defaults():
    context = rw.Context()
    assert context.device == rw.Device("cpu", -1)
    assert (context.device_name, context.ordinal, context.gpu_id) == ("cpu", -1, -1)
    assert (context.is_cpu, context.is_cuda, context.nthread, context.seed) == (True, False, 0, 0)
    assert not (context.seed_per_iteration or context.fail_on_invalid_gpu_id)
    assert not (context.validate_parameters or context.require_device)


def test_aliases_text_and_numpy_values():
    expected = rw.Context(nthread=3, seed=-5, seed_per_iteration=True)
    assert rw.Context(n_jobs="3", random_state=np.int8(-5), seed_per_iteration="true") == expected
    assert rw.Context(rw.Device("cpu", -1), 3, -5, np.True_, n_jobs=None) == expected
    assert expected != rw.Context(nthread=3, seed=-5)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"device": "CUDA"}, 'invalid device "CUDA": expected cpu, cuda, cuda:<ordinal>, gpu or'),
        ({"device": ""}, 'invalid device ""'),
        ({"device": 0}, 'invalid device "0"'),
        ({"device": "cuda:32768"}, "Ordinal value too large"),
        ({"device": "cpu", "gpu_id": -1}, "both device and gpu_id"),
        ({"gpu_id": 0.5}, "gpu_id must be an integer"),
        ({"nthread": 2.5}, "nthread must be an integer"),
        ({"nthread": 2, "n_jobs": 3}, "disagree"),
        ({"random_state": 2**63}, "random_state must be an integer that fits 64 bits"),
        ({"validate_parameters": True, "max depth": 1}, "whitespace"),
    ],
)
def test_a_refused_update_changes_nothing(params, message):
    with pytest.raises(ValueError, match=message) as refusal:
        rw.Context(**params)
    assert isinstance(refusal.value, rw.Error)
    context = rw.Context(seed=4)
    with pytest.raises(ValueError, match=message):
        context.update(seed_per_iteration=True, **params)
    assert context.update() == {}
    assert context == rw.Context(seed=4)


@pytest.mark.filterwarnings("error")
def test_update_returns_the_unknown_pairs_as_given():
    context, anything = rw.Context(nthread=2, ignored=1), object()
    unknown = context.update(seed=7, eta=0.1, self=anything, nothing=None, n_jobs=None)
    assert unknown == {"eta": 0.1, "self": anything, "nothing": None}
    assert context == rw.Context(nthread=2, seed=7)


def test_validation_warns_once_at_the_callers_line():
    with pytest.warns(UserWarning) as caught:
        context = rw.Context(validate_parameters=True, b=1, a=2)
    assert [str(w.message) for w in caught] == ['Parameters: { "a", "b" } are not used.']
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        context.update(seed=1, typo=2)
    assert context.seed == 0


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("nthreads", "nthread"),
        ("num_threads", "nthread"),
        ("njobs", "n_jobs"),
        ("Seed", "seed"),
        ("random_seed", "random_state"),
        ("devcie", "device"),
    ],
)
def test_a_misspelt_key_is_warned_of(key, meant):
    with pytest.warns(UserWarning, match=f"'{key}' is no parameter.*mean '{meant}'") as caught:
        context = rw.Context(**{key: 4})
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert len(context.update(eta=1, max_depth=2, n_estimators=3, subsample=4)) == 4
        with pytest.raises(UserWarning):
            context.update(seed=1, **{key: 4})
    assert context == rw.Context()


def test_no_is_not_a_flag():
    with pytest.raises(ValueError, match="must be true or false"):
        rw.Context(require_device="no")
    with pytest.raises(TypeError, match="must be True or False"):
        rw.Context().configure_gpu_id("no")


def test_a_context_knows_its_place_before_any_collective_call(run_job, no_quota):
    job = run_job(
        f"""
        import os, sys
        os.sched_setaffinity(0, {os.sched_getaffinity(0)})
        import rankwise as rw
        context = rw.Context(seed=5)
        early = context.limit_threads(), context.rng().random()
        assert "mpi4py.MPI" not in sys.modules
        import polars, pyarrow
        assert polars.thread_pool_size() == pyarrow.cpu_count() == {max(CPUS // 2, 1)}
        later = rw.Context(seed=5, comm=rw.Comm())
        assert early == (later.threads, later.rng().random())
        """,
        2,
    )
    assert job.status == 0, job.stderr


def test_gpu_id_is_deprecated_once_and_mpi_is_not_started(run_job):
    job = run_job(
        """
        import sys, warnings
        import rankwise as rw
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert rw.Context(gpu_id=-1).is_cpu
            assert rw.Context().update(gpu_id=-2) == {}
        print([w.category.__name__ for w in caught], "mpi4py.MPI" in sys.modules)
        """,
        None,
    )
    assert job.stdout == "['DeprecationWarning'] False\n", job.stderr


@pytest.mark.filterwarnings("error")
def test_copies_change_only_the_device_and_check_nothing():
    context = rw.Context(nthread=3, seed=9, require_device=True)
    on_gpu = context.make_cuda(1001)
    assert (on_gpu.device, on_gpu.device_name) == (rw.Device("cuda", 1001), "cuda:1001")
    assert on_gpu.make_cpu() == context
    on_gpu.update(seed=1)
    on_gpu.configure_gpu_id(True)
    context.configure_gpu_id(False)
    assert (on_gpu.gpu_id, context.gpu_id, context.seed) == (1001, -1, 9)
    assert context.make_cuda().ordinal == 0


def test_dispatch_calls_exactly_one():
    assert rw.Context().dispatch_device(lambda: "cpu", pytest.fail) == "cpu"
    assert rw.Context().make_cuda().dispatch_device(pytest.fail, lambda: "cuda") == "cuda"


def test_threads_follow_later_changes_to_the_environment(monkeypatch, no_quota):
    assert [rw.Context(nthread=n).threads for n in (0, -1, 4, 64)] == [CPUS, CPUS, 4, 64]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [rw.Context(nthread=n).threads for n in (0, 8)] == [1, 8]
    monkeypatch.setenv("OMP_THREAD_LIMIT", "3")
    assert rw.Context(nthread=8).threads == worker_count(rw.Context(nthread=8), None) == 3


def test_threads_follow_the_affinity_mask():
    context, mask = rw.Context(), os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(mask)})
    try:
        assert context.threads == worker_count(None, None) == 1
    finally:
        os.sched_setaffinity(0, mask)


def test_ranks_and_threads_divide_the_cpus_they_share(run_job, no_quota):
    job = run_job(
        f"""
        import os
        os.sched_setaffinity(0, {os.sched_getaffinity(0)})  # undoes the launcher's binding
        import rankwise as rw
        from mpi4py import MPI
        from rankwise._context import worker_count
        comm, alone = rw.Comm(), rw.Comm(MPI.COMM_SELF)
        comm.print(
            rw.Context(comm=alone).threads, rw.Context(nthread=5, comm=comm).threads,
            worker_count(rw.Context(comm=alone), alone), rw.Context().threads,
            worker_count(None, alone), rw.Context(comm=comm).threads, worker_count(None, comm),
            worker_count(rw.Context(), comm), worker_count(rw.Context(comm=comm), alone),
            rw.Context(comm=alone.threads(2)[1]).threads,
        )
        """,
        2,
    )
    half = max(CPUS // 2, 1)
    assert job.stdout.split() == [str(n) for n in (CPUS, 5, CPUS, *[half] * 7)], job


def test_worker_count_refuses_what_is_no_context():
    with pytest.raises(TypeError, match="context must be a rankwise.Context, not int"):
        worker_count(4, None)


def test_version_1_stays_readable():
    context = rw.Context.from_json(VERSION_1)
    assert context == rw.Context("cpu", 3, 1 - 2**63, True, True, True, require_device=True)
    assert context.to_json() == VERSION_1.replace('"version":1', '"version":2')
    assert rw.Context.from_json(json.dumps(json.loads(VERSION_1), indent=2).encode()) == context


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1.replace('"version":1', '"version":3'), "version 3.*upgrade rankwise"),
        (VERSION_1.replace('"cpu"', '"tpu"'), "invalid device"),
        (VERSION_1[:-9], "JSON object"),
        ("{}", 'needs a "version"'),
        (None, "text must be"),
    ],
)
def test_text_that_cannot_be_loaded(text, message):
    with pytest.raises(rw.Error, match=message):
        rw.Context.from_json(text)


def test_it_shows_its_parameters():
    context = rw.Context(nthread=1, seed=7, seed_per_iteration=True)
    assert eval(repr(context), {"rankwise": rw}) == context
    assert ">seed</th><td>7</td>" in context._repr_html_()
