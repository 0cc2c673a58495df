"""The set-up scripts, on a PATH that stands for a machine with something missing."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[1] / "tools"


def add_program(path, script="exit 0"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(("present", "missing"), [("gcc", "needs Go"), ("go", "a C compiler")])
def test_a_missing_tool_gets_one_sentence(tmp_path, present, missing):
    add_program(tmp_path / present)
    command = [sys.executable, TOOLS / "binaries.py"]
    build = subprocess.run(command, env={"PATH": tmp_path}, capture_output=True, text=True)
    assert build.returncode == 1
    (sentence,) = build.stderr.splitlines()
    assert missing in sentence


@pytest.mark.parametrize(
    ("user", "programs", "installed"),
    [
        (0, ["bin/mpiexec", "bin/apt-get"], []),
        (0, ["venv/bin/mpiexec", "bin/apt-get"], []),
        (0, ["bin/apt-get"], ["openmpi-bin"]),
        (1000, ["bin/apt-get"], ["mpich"]),
        (0, [], ["mpich"]),
    ],
    ids=["on PATH", "in the environment", "root on Debian", "user on Debian", "root elsewhere"],
)
def test_which_mpi_is_installed(tmp_path, user, programs, installed):
    installer = f"""
        for last; do :; done
        case "$*" in *install*) echo "$last" >>log; {shutil.which("cp")} bin/id bin/mpiexec; esac
    """
    add_program(tmp_path / "bin/id", f"echo {user}")
    for program in ["venv/bin/python", *programs]:
        add_program(tmp_path / program, installer)
    (tmp_path / "log").touch()
    command = ["/bin/sh", TOOLS / "provide_mpi.sh", "venv"]
    subprocess.run(command, env={"PATH": tmp_path / "bin"}, cwd=tmp_path, check=True)
    assert (tmp_path / "log").read_text().split() == installed
