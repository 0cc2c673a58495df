"""Runs marked tests under `mpiexec pytest`, on the ranks that are already there."""

import faulthandler
import os
import threading
from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from _pytest.runner import runtestprotocol

from rankwise._pytest import verdict
from rankwise._pytest.marker import DEMAND

if TYPE_CHECKING:
    from mpi4py import MPI

_SECONDS_AFTER_FAILURE = 5  # for the other ranks to finish the test


class InPlaceRunner:
    """Gives all ranks the same result. Nobody can restart them, so a hang ends the whole run."""

    def __init__(self) -> None:
        self._terminal = os.dup(2)  # pytest captures descriptor 2 during tests
        self._countdown: threading.Timer | None = None
        self._failures: list[pytest.TestReport] = []  # of the current test

    @cached_property
    def _world(self) -> "MPI.Intracomm":
        """A private communicator, so that a rank's result never meets another's test traffic."""
        from mpi4py import MPI

        return MPI.COMM_WORLD.Dup()

    def shared_folder(self, own_folder: Path) -> Path:
        return Path(self._world.bcast(own_folder))

    def pytest_unconfigure(self) -> None:
        os.close(self._terminal)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        demand = item.stash.get(DEMAND, None)
        if demand is None:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        faulthandler.dump_traceback_later(demand.timeout, exit=True, file=self._terminal)
        try:
            if demand.ranks != self._world.size:
                reason = f"needs mpiexec -n {demand.ranks}, or plain pytest"
                item.add_marker(pytest.mark.skip(reason=reason))
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
            reports += [report for report in self._failures if report not in reports]  # subtests
            everyones = self._world.allgather([verdict.pack(item.config, r) for r in reports])
        finally:
            faulthandler.cancel_dump_traceback_later()
            self._failures.clear()
            if self._countdown:
                self._countdown.cancel()
                self._countdown = None
        accounts = [
            verdict.Account(rank, [verdict.unpack(item.config, r) for r in packed], finished=True)
            for rank, packed in enumerate(everyones)
        ]
        verdict.publish(item, verdict.decide(item, accounts), verdict.blank(item, "teardown"))
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if DEMAND not in item.stash or not verdict.failed(report):
            return report
        self._failures.append(report)
        if not self._countdown:
            lines = [f"\n{item.nodeid} failed on rank {self._world.rank}:", report.longreprtext]
            lines += [f"--- {title}\n{text}" for title, text in report.sections]
            lines += ["The other ranks did not finish this test, so the run ends here.\n"]
            self._countdown = threading.Timer(_SECONDS_AFTER_FAILURE, self._end_run, [lines])
            self._countdown.start()
        return report

    def _end_run(self, lines: list[str]) -> None:
        os.write(self._terminal, "\n".join(lines).encode(errors="replace"))
        os._exit(pytest.ExitCode.TESTS_FAILED)
