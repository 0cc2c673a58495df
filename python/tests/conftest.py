import itertools
import os
import textwrap
from pathlib import Path

import pytest

from rankwise import _launch

STARTUP = Path(__file__).parent / "startup"


@pytest.fixture
def run_job(tmp_path):
    """Run a program, given as text or as a Path, as real processes in `tmp_path`.

    `ranks=None` runs it without a launcher, and None in `env` removes a variable. The result has
    `.status`, `.stdout` and `.stderr`. A job that overruns is ended and fails the test.
    """
    numbers = itertools.count()

    def run(source, ranks, *, args=(), timeout=60, env=None):
        program = source
        if not isinstance(source, Path):
            program = tmp_path / f"job{next(numbers)}.py"
            program.write_text(textwrap.dedent(source))
        env = dict(env or {})
        given = env.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STARTUP), given]))
        return _launch.run([program, *args], ranks, timeout=timeout, env=env, cwd=tmp_path)

    return run
