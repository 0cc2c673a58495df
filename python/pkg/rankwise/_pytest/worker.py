"""One rank of a job: a pytest of its own, which runs the tests that it is told to."""

import faulthandler
import fcntl
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import pytest

from rankwise._pytest import exchange, verdict
from rankwise._pytest.plugin import RUNNER


class Worker:
    """The plugin that replaces pytest's test loop with the supervisor's orders."""

    def __init__(self, files: exchange.RankFiles, paths: list[str], orders: Iterator[Any]) -> None:
        self.__name__ = RUNNER  # pytest registers a plugin object under this attribute
        self._files = files
        self._paths = paths
        self._orders = orders
        self._order: dict[str, Any] = {}

    def shared_folder(self, own_folder: Path) -> Path:
        return Path(self._order["folder"])

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        self._config = config
        config.args = self._paths
        config.option.usepdb = config.option.trace = False
        config.option.xmlpath = None

    def pytest_sessionstart(self) -> None:
        sys.stdout = sys.__stdout__  # the terminal reporter keeps the one that main() gave it

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            print(report.longreprtext, file=sys.stderr)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._files.events.append({"report": verdict.pack(self._config, report)})

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str) -> None:
        if when == "runtest":
            self._files.events.append({"warning": verdict.pack_warning(warning_message)})

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {exchange.address(item): item for item in session.items}
        self._files.events.append({"done": True})
        try:
            for order in self._orders:
                self._order = order
                self._run(items)
        except BaseException:  # such as pytest.exit(); finalizing would wait for the other ranks
            _give_up(traceback.format_exc())
        return True

    def _run(self, items: dict[str, pytest.Item]) -> None:
        item = items.get(self._order["test"])
        if item is None:
            _give_up(
                f"This rank did not collect {self._order['test']}. "
                "A test's id must be the same in every process."
            )
        # The supervisor's forecast of the next test is wrong when another plugin deals them out.
        item.session._setupstate.teardown_exact(item)
        with self._files.stack.path.open("a") as stack:
            faulthandler.dump_traceback_later(self._order["timeout"], file=stack)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=items.get(self._order["next"]))
            faulthandler.cancel_dump_traceback_later()
        self._files.events.append({"done": True})


def _give_up(reason: str) -> NoReturn:
    print(reason, file=sys.stderr, flush=True)
    os._exit(1)


def _follow(orders: exchange.Tail) -> Iterator[Any]:
    while True:
        arrived = next(filter(None, (orders.messages() for _ in exchange.patiently())))
        for order in arrived:
            if order is None:
                return
            yield order


def _end_with_supervisor(lock: Path) -> None:
    """Exit once the supervisor's lock is free, so that a killed pytest leaves no job behind."""
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
    os._exit(1)


def _join(ranks: int) -> int:
    if ranks == 1:
        return 0  # needs no MPI library
    from mpi4py import MPI

    if MPI.COMM_WORLD.size != ranks:
        _give_up(
            f"mpiexec started {ranks} ranks, but {MPI.get_vendor()[0]} sees {MPI.COMM_WORLD.size}: "
            "the launcher belongs to another MPI. Name the right one in RANKWISE_MPIEXEC."
        )
    return MPI.COMM_WORLD.rank


def main(folder: Path) -> None:
    orders = _follow(exchange.orders(folder))
    settings = next(orders)
    if settings["host"] == os.uname().nodename:  # not every file system locks across machines
        lock = exchange.lock_path(folder)
        threading.Thread(target=_end_with_supervisor, args=[lock], daemon=True).start()
    sys.path[:] = settings["sys_path"]
    rank = _join(settings["ranks"])
    files = exchange.RankFiles(folder, rank)
    # A file, unlike pytest's own capture, can still be read after a hang or a crash.
    with files.output.path.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    arguments = [*settings["arguments"], "--capture=no", f"--basetemp={folder / f'{rank}.tmp'}"]
    with open(os.devnull, "w") as sys.stdout:
        status = pytest.main(arguments, plugins=[Worker(files, settings["paths"], orders)])
    sys.stdout = sys.__stdout__
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        _give_up(f"pytest ended with status {status} on this rank.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
