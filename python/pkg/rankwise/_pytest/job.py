"""A job of worker ranks as the supervisor sees it: started once, then given test after test."""

import fcntl
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from rankwise import _launch
from rankwise._pytest import exchange, verdict

_SECONDS_TO_START = 120
_SECONDS_TO_EXIT = 10
_SECONDS_AFTER_FAILURE = 2  # for the other ranks to finish and report theirs
_SECONDS_TO_DUMP_STACKS = 1

# Open MPI would pin the first ranks of every job to the same cores.
_UNBOUND = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}


class WorkerJob:
    """`ranks` workers that have collected the test files `paths`, and wait for orders."""

    def __init__(self, config: pytest.Config, ranks: int, paths: list[Path], folder: Path) -> None:
        self.paths = paths
        self._config = config
        self._started = False
        self._ranks = [exchange.RankFiles(folder, rank) for rank in range(ranks)]
        self._launcher_output = exchange.Tail(folder / "launcher.output")
        self._orders = exchange.orders(folder)
        self._orders.append(
            {
                "ranks": ranks,
                "host": os.uname().nodename,
                "paths": [str(path) for path in paths],
                "sys_path": sys.path,
                "arguments": _worker_arguments(config, folder),
            }
        )
        self._lock = exchange.lock_path(folder).open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        with self._launcher_output.path.open("wb") as output:
            self._job = _launch.Job(
                [sys.executable, "-u", "-P", "-m", "rankwise._pytest.worker", folder],
                ranks if ranks > 1 or _launch.find_launcher() else None,
                env=_UNBOUND,
                cwd=config.invocation_params.dir,
                stdout=output,
                stderr=output,
            )

    def run(
        self, item: pytest.Item, next_item: pytest.Item | None, timeout: float, folder: Path
    ) -> tuple[list[verdict.Account], str]:
        """Each rank's account of a test, and the description of a hang or a crash, if any."""
        if not self._started:
            accounts, accident = self._wait(_SECONDS_TO_START)
            if accident:
                return accounts, f"The ranks did not start. {accident}"
            self._started = True
        self._orders.append(
            {
                "test": exchange.address(item),
                "next": next_item and exchange.address(next_item),
                "timeout": timeout,
                "folder": str(folder),
            }
        )
        return self._wait(timeout)

    def close(self) -> None:
        """Let idle workers tear down their fixtures and finalize MPI."""
        self._orders.append(None)
        try:
            with suppress(subprocess.TimeoutExpired):
                self._job.process.wait(_SECONDS_TO_EXIT)
        finally:
            self.kill()

    def kill(self) -> None:
        self._job.kill()
        self._lock.close()

    def _wait(self, timeout: float) -> tuple[list[verdict.Account], str]:
        accounts = [verdict.Account(rank) for rank in range(len(self._ranks))]
        accident = ""
        patience = float("inf")
        for waited in exchange.patiently():
            status = self._job.process.poll()  # first, so that a dead job's last events count
            self._read_events(accounts)
            busy = [account.rank for account in accounts if not account.finished]
            if any(account.raised for account in accounts):
                patience = min(patience, waited + _SECONDS_AFTER_FAILURE)
            if not busy or waited > patience:
                break
            if status is not None:
                accident = f"The job ended early, with status {status}.\n"
                accident += self._launcher_output.text()
                break
            if waited > timeout + _SECONDS_TO_DUMP_STACKS:
                accident = f"Timeout: {verdict.name_ranks(busy)} still ran after {timeout:g} s.\n"
                for rank in busy:
                    accident += f"\nRank {rank}:\n{_own_frames(self._ranks[rank].stack.text())}\n"
                break
        for account, files in zip(accounts, self._ranks, strict=True):
            account.output = files.output.text()
        return accounts, accident

    def _read_events(self, accounts: list[verdict.Account]) -> None:
        for account, files in zip(accounts, self._ranks, strict=True):
            for event in files.events.messages():
                if "report" in event:
                    account.reports.append(verdict.unpack(self._config, event["report"]))
                elif "warning" in event:
                    account.warnings.append(event["warning"])
                else:
                    account.finished = True


def _worker_arguments(config: pytest.Config, folder: Path) -> list[str]:
    """pytest's own arguments; but only the supervisor deals out tests and writes records."""
    switches = {
        "cacheprovider": f"--override-ini=cache_dir={folder / 'cache'}",
        "logging": "--override-ini=log_file=",
        "pytest_cov": "--no-cov",
        "xdist": "--numprocesses=0",
    }
    arguments = [str(argument) for argument in config.invocation_params.args if argument != "--"]
    has_plugin = config.pluginmanager.has_plugin
    return arguments + [switch for plugin, switch in switches.items() if has_plugin(plugin)]


def _own_frames(dump: str) -> str:
    """The frames of a faulthandler dump that are not those of pytest or this plugin."""
    machinery = ("/_pytest/", "/pluggy/", "<frozen runpy>", "/threading.py")
    frames = [line for line in dump.splitlines() if line.startswith("  File ")]
    return "\n".join(line for line in frames if not any(part in line for part in machinery))
