"""Jobs under a real Slurm of two nodes, which `make test-slurm` starts."""

import os
import re
import select
import subprocess
import sys
import time
from pathlib import Path

import netCDF4
import numpy as np
import pytest

from rankwise import _launch

pytestmark = pytest.mark.skipif(
    not os.environ.get("RANKWISE_TEST_SLURM"), reason="needs `make test-slurm`"
)

MANUAL = Path(__file__).parents[2] / "docs" / "clusters.md"
SECONDS = 90

TOTALS = """
import pyarrow as pa
import rankwise as rw

comm = rw.Comm()
rw.write_csv(pa.table({"rank": [comm.rank] * 1000}), "ranks.csv")
total = comm.allreduce(sum(rw.read_csv("ranks.csv").local["rank"].to_pylist()))
comm.print("ranks", comm.size, "total", total)
"""

# A random walk that appends each step, and keeps a checkpoint of every tenth.
WALK = """
import os, pathlib, time
import rankwise as rw

grid, context = rw.Decomposition((64, 64)), rw.Context(seed=3)
u, first = grid.zeros(), 0
if resumed := os.path.exists("checkpoint.nc"):
    with rw.NcFile("checkpoint.nc") as f:
        u, first = f.get_var("u", grid.slab), int(f.get_att("step"))
    rw.Comm().print("resumed at", first)

def define(f, *leading):
    for name, size in [*leading, ("y", 64), ("x", 64)]:
        f.def_dim(name, size)
    f.def_var("u", "f8", [name for name, _ in leading] + ["y", "x"])

with rw.NcFile("walk.nc", "a" if resumed else "w") as output:
    if not resumed:
        define(output, ("time", None))
    for step in range(first, 40):
        u += context.uniform(grid, step)
        output.put_var("u", grid.slab.at(step), u)
        if step % 10 == 9:
            output.sync()
            with rw.NcFile("checkpoint.nc", "w", atomic=True) as f:
                define(f)
                f.put_var("u", grid.slab, u)
                f.put_att("step", step + 1)
        if step == 25 and not resumed:
            pathlib.Path("running").touch()
            time.sleep(600)
"""


def slurm(*command, cwd=None):
    # The manual's script loads the site's MPI, which here is the machine's own.
    environment = _launch.job_environment(16, {"BASH_FUNC_module%%": "() { :; }"})
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=SECONDS
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_until(condition, folder):
    deadline = time.monotonic() + SECONDS
    while not condition():
        assert time.monotonic() < deadline, [out.read_text() for out in folder.glob("*.out")]
        time.sleep(0.2)


def submit(folder, program, ranks_a_node):
    """Submit the manual's script, cut down to this cluster, and give the job's number."""
    (script,) = re.findall(r"```text\n(#!/bin/bash\n.*?)```", MANUAL.read_text(), re.DOTALL)
    (folder / "job.sh").write_text(script)
    (folder / "job.py").write_text(program)
    if not (folder / "env").exists():
        (folder / "env").symlink_to(sys.prefix)
    size = ["--nodes=2", f"--ntasks-per-node={ranks_a_node}"]
    return slurm("sbatch", "--parsable", *size, "job.sh", cwd=folder).strip()


def outcome(folder, job):
    wait_until(lambda: job not in slurm("squeue", "--noheader", "--format=%i").split(), folder)
    state = re.search(r"JobState=(\w+)", slurm("scontrol", "show", "job", job))[1]
    return state, (folder / f"slurm-{job}.out").read_text()


def test_the_manuals_script_runs_one_job_on_all_ranks(tmp_path):
    state, output = outcome(tmp_path, submit(tmp_path, TOTALS, 2))
    assert (state, output.count("ranks 4 total 6000")) == ("COMPLETED", 1), output


def test_one_ranks_exception_ends_the_job_with_its_cause(tmp_path):
    program = TOTALS.replace("rw.write_csv", "assert comm.rank != 3, 'bad input'\nrw.write_csv")
    state, output = outcome(tmp_path, submit(tmp_path, program, 2))
    assert state == "FAILED" and "bad input" in output, output


def test_a_cancelled_job_resumes_on_other_ranks(tmp_path):
    job = submit(tmp_path, WALK, 2)
    wait_until((tmp_path / "running").exists, tmp_path)
    slurm("scancel", job)
    assert outcome(tmp_path, job)[0] == "CANCELLED"

    state, output = outcome(tmp_path, submit(tmp_path, WALK, 1))
    assert state == "COMPLETED" and "resumed at 20" in output, output
    steps = [np.random.Generator(np.random.Philox(key=[3, n])).random((64, 64)) for n in range(40)]
    with netCDF4.Dataset(tmp_path / "walk.nc") as file:
        assert np.array_equal(file["u"][:], np.cumsum(steps, axis=0))


def test_plain_python_in_an_interactive_shell_is_one_rank(tmp_path):
    (tmp_path / "job.py").write_text("import rankwise as rw; print('ranks', rw.Comm().size)")
    keyboard, terminal = os.openpty()
    command = ["srun", "-n", "4", "--pty", "bash", "--norc"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=terminal, stdout=terminal) as shell:
        try:
            assert select.select([keyboard], [], [], SECONDS)[0], "no prompt came"
            os.write(keyboard, f"{sys.executable} job.py >shell.out 2>&1; exit\n".encode())
            shell.wait(SECONDS)
        finally:
            shell.terminate()
            os.close(keyboard)
            os.close(terminal)
    assert (tmp_path / "shell.out").read_text() == "ranks 1\n"
