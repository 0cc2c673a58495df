"""Which processes are ranks: launchers' variables, interactive shells and children."""

import os
import sys

import pytest

from rankwise._runtime import launchers

SHELL = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "4000"}


@pytest.fixture
def variables(monkeypatch):
    monkeypatch.delitem(sys.modules, "mpi4py.MPI", raising=False)
    monkeypatch.setattr(launchers, "_lineage", lambda: iter(()))
    return lambda text: monkeypatch.setattr(os, "environ", dict(x.split("=") for x in text.split()))


@pytest.mark.parametrize(
    ("text", "evidence", "place"),
    [
        ("", None, (0, 1, 0, 1)),
        ("PMI_ID=0 MPI_LOCALNRANKS=2 MPI_LOCALRANKID=0", "MPI_LOCALNRANKS=2", (0, 2, 0, 2)),
        ("PMI_ID=3", "PMI_ID=3", (3, 4, 0, 1)),
        ("FLUX_JOB_SIZE=4 FLUX_TASK_RANK=1 FLUX_TASK_LOCAL_ID=1", "FLUX_JOB_SIZE=4", (1, 4, 1, 2)),
        ("PALS_RANKID=0 PALS_LOCAL_SIZE=4", "PALS_LOCAL_SIZE=4", (0, 4, 0, 4)),
        ("PALS_RANKID=2", "PALS_RANKID=2", (2, 3, 0, 1)),
        ("SLURM_PROCID=0 SLURM_NTASKS=8", None, (0, 1, 0, 1)),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=1 PMI_SIZE=8", None, (0, 1, 0, 1)),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8 OMPI_COMM_WORLD_SIZE=1", None, (0, 1, 0, 1)),
        (
            "SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=11 SLURM_LOCALID=1 SLURM_NODEID=2 "
            "SLURM_STEP_TASKS_PER_NODE=4(x2),3",
            "SLURM_STEP_NUM_TASKS=11",
            (9, 11, 1, 3),
        ),
    ],
)
def test_what_the_variables_show(variables, text, evidence, place):
    variables(text)
    assert (launchers.evidence(), launchers.place()) == (evidence, place)
    assert launchers.is_rank() == bool(evidence or "OMPI" in text)


def test_a_mismatch_without_a_size_variable_is_refused(run_job):
    result = run_job("import rankwise as rw; rw.Comm()", None, env={"PALS_LOCAL_SIZE": "2"})
    assert result.status == 1
    assert "(PALS_LOCAL_SIZE=2), but each is rank 0 of 1" in result.stderr


def test_python_in_the_shell_of_srun_is_one_rank(run_job):
    result = run_job("import rankwise as rw; print(rw.Comm().allreduce(1))", None, env=SHELL)
    assert (result.status, result.stdout) == (0, "1\n"), result.stderr


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_subprocess_is_one_rank_but_a_wrapped_program_is_not(run_job, tmp_path, ranks):
    (tmp_path / "child.py").write_text("import rankwise as rw; print(rw.Comm().allreduce(1))")
    (tmp_path / "rank.py").write_text(
        "import subprocess, sys\n"
        "from mpi4py import MPI\n"
        "child = subprocess.check_output(f'{sys.executable} child.py; true', shell=True)\n"
        "import rankwise as rw\n"
        "comm = rw.Comm()\n"
        "comm.print(comm.allgather(int(child)))\n"
    )
    wrapper = "import rankwise, subprocess, sys\n"
    wrapper += "subprocess.check_call([sys.executable, 'rank.py'], close_fds=False)"
    result = run_job(wrapper, ranks)
    assert (result.status, result.stdout) == (0, f"{[1] * (ranks or 1)}\n"), result.stderr
