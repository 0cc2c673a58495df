"""Runs marked tests from plain `pytest`, in jobs that it starts."""

import time
from pathlib import Path

import pytest
from _pytest.skipping import evaluate_skip_marks

from rankwise import _launch
from rankwise._pytest import verdict
from rankwise._pytest.job import WorkerJob
from rankwise._pytest.marker import DEMAND, Demand


class Supervisor:
    """Keeps one job for each rank count, because starting one costs far more than a test."""

    def __init__(self) -> None:
        self._jobs: dict[int, WorkerJob] = {}
        self._successors: dict[pytest.Item, pytest.Item] = {}

    def shared_folder(self, own_folder: Path) -> Path:
        return own_folder  # only unmarked tests run in this process

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        latest: dict[int, pytest.Item] = {}
        for item in session.items:
            demand = item.stash.get(DEMAND, None)
            if demand and not demand.fresh and not _is_skipped_here(item):
                if demand.ranks in latest:
                    self._successors[latest[demand.ranks]] = item
                latest[demand.ranks] = item

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        demand = item.stash.get(DEMAND, None)
        if demand is None or _is_skipped_here(item):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        start = time.monotonic()
        accounts, accident = self._run(item, demand)
        result = verdict.decide(item, accounts, accident)
        result.duration = time.monotonic() - start
        if item.config.getoption("capture") == "no":
            for account in accounts:
                for line in account.output.splitlines():
                    print(f"[{account.rank}] {line}")
        verdict.publish_warnings(item, accounts)
        verdict.publish(item, result, _tear_down_own_fixtures(item, nextitem))
        return True

    def pytest_keyboard_interrupt(self) -> None:
        while self._jobs:
            self._jobs.popitem()[1].kill()

    def pytest_sessionfinish(self) -> None:
        while self._jobs:
            self._jobs.popitem()[1].close()

    def _run(self, item: pytest.Item, demand: Demand) -> tuple[list[verdict.Account], str]:
        if demand.ranks > 1 and not _launch.find_launcher():
            return [], _launch.NO_LAUNCHER
        job = self._take_job(item, demand)
        successor = self._successors.get(item)
        try:
            accounts, accident = job.run(item, successor, demand.timeout, _new_folder(item, "test"))
        except BaseException:
            job.kill()
            raise
        if accident or any(account.raised for account in accounts):
            job.kill()  # its ranks may be out of step, with messages in flight
        elif successor is None:
            job.close()
        else:
            self._jobs[demand.ranks] = job
        return accounts, accident

    def _take_job(self, item: pytest.Item, demand: Demand) -> WorkerJob:
        if not demand.fresh and (job := self._jobs.pop(demand.ranks, None)):
            if item.path in job.paths:
                return job
            job.close()
        paths = {item.path: None}
        later = item
        while later in self._successors:
            later = self._successors[later]
            paths[later.path] = None
        return WorkerJob(item.config, demand.ranks, list(paths), _new_folder(item, "job"))


def _is_skipped_here(item: pytest.Item) -> bool:
    """Whether a skip needs no job. The ranks judge `skipif`, whose condition may depend on MPI."""
    if item.get_closest_marker("skip"):
        return True
    return not _launch.find_launcher() and evaluate_skip_marks(item) is not None


def _new_folder(item: pytest.Item, purpose: str) -> Path:
    factory: pytest.TempPathFactory = item.config._tmp_path_factory  # type: ignore[attr-defined]
    return factory.mktemp(f"rankwise-{purpose}-")


def _tear_down_own_fixtures(item: pytest.Item, nextitem: pytest.Item | None) -> pytest.TestReport:
    """End the scopes that unmarked tests opened in this process and that end with `item`."""
    setup_state = item.session._setupstate
    call = pytest.CallInfo.from_call(lambda: setup_state.teardown_exact(nextitem), "teardown")
    return pytest.TestReport.from_item_and_call(item, call)
