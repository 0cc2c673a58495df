"""The plugin's entry point: the marker, the fixtures, and the choice of who runs a marked test.

pytest loads this into every run of every project, so it must not start MPI or the Go runtime.
"""

import contextlib
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.recwarn import WarningsChecker

import rankwise
from rankwise._pytest import marker
from rankwise._pytest.inplace import InPlaceRunner
from rankwise._pytest.supervisor import Supervisor
from rankwise._runtime import errors, launchers, uncaught
from rankwise._runtime.channel import given_timeouts

if TYPE_CHECKING:
    from rankwise._comm import Comm

RUNNER = "rankwise-runner"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", marker.HELP)
    uncaught.watch_exit_status = False
    if not config.pluginmanager.has_plugin(RUNNER):  # a worker has registered itself
        runner = InPlaceRunner() if launchers.is_rank() else Supervisor()
        config.pluginmanager.register(runner, RUNNER)


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if mark := metafunc.definition.get_closest_marker("ranks"):
        try:
            counts = [demand.ranks for demand in marker.demands(mark)]
        except ValueError as error:
            raise pytest.Collector.CollectError(f"{metafunc.definition.nodeid}: {error}") from None
        metafunc.fixturenames.append(marker.COUNT_FIXTURE)
        metafunc.parametrize(marker.COUNT_FIXTURE, counts, ids="{}ranks".format)


def pytest_collection_finish(session: pytest.Session) -> None:
    for item in session.items:
        try:
            if demand := marker.demand_of(item):
                item.stash[marker.DEMAND] = demand
        except ValueError as error:
            raise pytest.UsageError(f"{item.nodeid}: {error}") from None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    """Keep one test's `rw.Comm(timeout=...)` and tables from bearing on the next."""
    if lineage := sys.modules.get("rankwise._table.lineage"):
        lineage.forget()
    before = dict(given_timeouts)
    try:
        with _warnings_where_expected():
            return (yield)
    finally:
        given_timeouts.clear()
        given_timeouts.update(before)


@contextlib.contextmanager
def _warnings_where_expected() -> Iterator[None]:
    """Give the warnings that rank 0 shows to every rank that is inside `pytest.warns`."""
    enter, leave = WarningsChecker.__enter__, WarningsChecker.__exit__

    def entering(checker: WarningsChecker) -> object:
        errors.warning_expectations.append(checker)
        return enter(checker)

    def leaving(checker: WarningsChecker, *exception: Any) -> None:
        errors.warning_expectations[:] = errors.warning_expectations[:-1]
        leave(checker, *exception)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WarningsChecker, "__enter__", entering)
        patch.setattr(WarningsChecker, "__exit__", leaving)
        yield


@pytest.fixture(scope="session")
def rw_comm() -> "Comm":
    """An `rw.Comm` of all the ranks that run this test."""
    return rankwise.Comm()


@pytest.fixture
def rw_tmp_path(request: pytest.FixtureRequest, tmp_path: Path) -> Path:
    """An empty folder for this test, the same on all its ranks."""
    folder: Path = request.config.pluginmanager.getplugin(RUNNER).shared_folder(tmp_path)
    return folder


@pytest.fixture(scope="module")
def rw_module_tmp_path(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Path:
    """A folder for the tests of this module, the same on all ranks of a job and empty at first."""
    runner = request.config.pluginmanager.getplugin(RUNNER)
    shared: Path = runner.shared_folder(tmp_path_factory.mktemp("rankwise-module-"))
    folder = shared.with_name(f"{shared.name}.module")  # beside that of the test that asked first
    folder.mkdir(exist_ok=True)
    return folder
