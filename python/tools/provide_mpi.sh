#!/bin/sh
# provide_mpi.sh VENV: make sure that there is an MPI for the virtual environment VENV.
set -eu
venv=$1

if [ -x "$venv/bin/mpiexec" ] || command -v mpiexec >/dev/null; then
    exit 0
fi

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    echo "There is no mpiexec on PATH: installing the packages openmpi-bin and libopenmpi-dev."
    apt-get update -qq || true # one unreachable source need not stop the install
    if DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=120 libopenmpi-dev openmpi-bin >/dev/null &&
        command -v mpiexec >/dev/null; then
        exit 0
    fi
fi

echo "There is no mpiexec on PATH: installing the MPICH wheel in $venv."
"$venv/bin/python" -m pip install --quiet mpich
