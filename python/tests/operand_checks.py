"""What the tests of the collectives share."""

import concurrent.futures

import numpy as np
import pytest

import rankwise as rw


def on_threads(comm, n, check):
    """Run check(member) on n threads of each rank."""

    def run(member):
        with member.together():  # so that one thread's failure ends the others' wait
            check(member)

    with concurrent.futures.ThreadPoolExecutor(n) as pool:
        errors = [f.exception() for f in [pool.submit(run, m) for m in comm.threads(n)]]
    for error in sorted(filter(None, errors), key=lambda e: isinstance(e, rw.PeerError)):
        raise error


def everywhere(*checks):
    """Two tests that run the checks: on 1 to 5 ranks, and on 2 ranks of 3 threads."""
    each = pytest.mark.parametrize("check", checks, ids=lambda check: check.__name__)

    @pytest.mark.ranks(1, 2, 3, 4, 5)
    @each
    def test_on_ranks(rw_comm, check):
        check(rw_comm)

    @pytest.mark.ranks(2)
    @each
    def test_on_threads(rw_comm, check):
        on_threads(rw_comm, 3, check)

    return test_on_ranks, test_on_threads


def assert_same(got, want):
    """The same array: type, shape and values, NaN being equal to NaN."""
    assert type(got) is np.ndarray
    np.testing.assert_array_equal(got, want, strict=True)


def assert_at_root(comm, root, got, want, compare=assert_same):
    if comm.rank == root:
        compare(got, want)
    else:
        assert got is None
