"""The progress bar appears by itself only where someone can see it."""

import contextlib
import os
import pty
import sys
import termios

import pytest

from rankwise import _launch

EVERY_READ_IS_LONG = """
import rankwise as rw
from rankwise._table import progress

progress._LONG_READ = 0
rw.read_csv("long.csv")
"""


@pytest.fixture(autouse=True)
def long_file(tmp_path):
    (tmp_path / "long.csv").write_text("a\n" + "1\n" * 100_000)


def test_a_job_started_from_a_terminal_shows_one_bar(tmp_path):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-c", EVERY_READ_IS_LONG]
    with (
        open(terminal, "wb") as stderr,
        _launch.Job(command, 2, cwd=tmp_path, stderr=stderr) as job,
    ):
        assert job.process.wait(60) == 0
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal says that nobody holds it any more
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert b"long.csv: 100%" in shown
    assert shown.count(b"\n") == 1


def test_a_job_whose_output_is_a_file_shows_none(run_job):
    job = run_job(EVERY_READ_IS_LONG, 2)
    assert (job.status, job.stderr) == (0, "")
