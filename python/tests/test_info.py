"""`python -m rankwise info`."""

import re

import netCDF4
from mpi4py import MPI

from rankwise import _launch


def info(ranks, **env):
    """The exit status, and each entry's text by its label."""
    job = _launch.run(["-m", "rankwise", "info"], ranks, timeout=60, env=env)
    entries = [(entry[:11].strip(), entry[11:]) for entry in re.split(r"\n(?=\S)", job.stdout)]
    assert len(dict(entries)) == len(entries), job.stdout
    return job.status, {label: " ".join(text.split()) for label, text in entries}


def test_a_job_reports_once():
    status, found = info(2, OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
    assert status == 0
    assert found["MPI"].startswith(MPI.get_vendor()[0])
    assert found["ranks"].startswith("2 on 1 machine;")
    assert found["threads"].startswith("1 ")
    assert netCDF4.__netcdf4libversion__ in found["NetCDF"]
    assert found["GPUs"].startswith("unavailable: ")
    assert {"scanner", "perf", "PAPI"} <= found.keys()


def test_what_is_missing_gets_its_remedy():
    status, found = info(None, MPI4PY_LIBMPI="/no/libmpi.so", RANKWISE_KERNEL="portable")
    assert status == 0
    assert found["MPI"].startswith("none") and "pip install mpich" in found["MPI"]
    assert found["scanner"].startswith("portable") and "RANKWISE_KERNEL" in found["scanner"]


def test_a_launcher_of_another_mpi_is_a_failure():
    status, found = info(None, MPI4PY_LIBMPI="/no/libmpi.so", PMI_SIZE="2")
    assert status == 1
    assert "PMI_SIZE=2" in found["cannot run"]
