"""The files through which the supervising pytest and the ranks of its job talk."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest


class Tail:
    """A file that another process appends to, read piece by piece."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0

    def text(self) -> str:
        """What was written since the last call."""
        data = self._unread()
        self._offset += len(data)
        return data.decode(errors="replace")

    def messages(self) -> list[Any]:
        """The messages that were completed since the last call."""
        complete, line_end, _ = self._unread().rpartition(b"\n")
        self._offset += len(complete) + len(line_end)
        return [json.loads(line) for line in complete.splitlines()]

    def append(self, message: object) -> None:
        """Add one message."""
        with self.path.open("a") as file:
            file.write(json.dumps(message, default=repr) + "\n")

    def _unread(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset)
                return file.read()
        except FileNotFoundError:
            return b""


class RankFiles:
    """One rank's files in the job's folder."""

    def __init__(self, folder: Path, rank: int) -> None:
        self.events = Tail(folder / f"{rank}.events")
        self.output = Tail(folder / f"{rank}.output")
        self.stack = Tail(folder / f"{rank}.stack")


def orders(folder: Path) -> Tail:
    """What all ranks read: the job's settings, then one order for each test, then None."""
    return Tail(folder / "orders")


def lock_path(folder: Path) -> Path:
    """The file that the supervisor keeps locked for as long as it wants the job."""
    return folder / "lock"


def address(item: pytest.Item) -> str:
    """A test's name that, unlike its node id, does not depend on pytest's arguments."""
    return f"{item.path}::{item.nodeid.partition('::')[2]}"


def patiently() -> Iterator[float]:
    """Yield the seconds waited so far, for ever, with pauses that grow as the wait does."""
    start = time.monotonic()
    while True:
        waited = time.monotonic() - start
        yield waited
        time.sleep(min(0.001 + waited / 20, 0.05))
