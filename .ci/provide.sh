# What the steps need. Each function does nothing when its tools are already there.

TOOLS=$PWD/.tools
PY=$PWD/.venv/bin/python
MPICH=$TOOLS/mpich                     # with PAPI
CUDA_HEADERS=$TOOLS/cuda
INTEL_MPI=$TOOLS/intel-mpi
PARALLEL_NETCDF=$TOOLS/parallel-netcdf # a Python whose netCDF4 is built on MPICH

# Downloads may fail for a moment. Tests are never retried.
retry() {
    "$@" || { sleep 10 && "$@"; } || { sleep 30 && "$@"; }
}

provide_debian() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    retry apt-get update -qq
    DEBIAN_FRONTEND=noninteractive retry apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=120 "${missing[@]}" >/dev/null
}

# provide_conda FOLDER PACKAGE...
provide_conda() {
    local folder=$1
    shift
    [[ $(cat "$folder/.packages" 2>/dev/null) == "$*" ]] && return
    retry create_conda "$folder" "$@"
    echo "$*" >"$folder/.packages"
}

create_conda() {
    rm -rf "$1"
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

provide_mpich() {
    provide_conda "$MPICH" mpich=5 papi=7.2
}

provide_parallel_netcdf() {
    provide_conda "$PARALLEL_NETCDF" python=3.11 'netcdf4=*=mpi_mpich*' \
        mpi4py pyarrow scipy tqdm pytest pip
}

provide_intel_mpi() {
    [[ -x $INTEL_MPI/bin/mpiexec ]] ||
        retry "$PY" -m pip install --quiet --no-deps --prefix "$INTEL_MPI" impi-rt
}

# The project in .venv, built, with Open MPI on PATH.
provide_project() {
    provide_debian openmpi-bin
    retry go mod download
    retry make --silent .venv/.with-test
    make --silent build
}

# The real libraries and headers without which some tests skip. With these set, they cannot.
provide_test_libraries() {
    provide_debian libopenmpi-dev
    provide_mpich
    [[ -d $CUDA_HEADERS ]] ||
        retry "$PY" -m pip install --quiet --no-deps --target "$CUDA_HEADERS" nvidia-cuda-runtime-cu12
    export PAPI_DIR=$MPICH CUDA_HOME=$CUDA_HEADERS/nvidia/cuda_runtime
}

# with_mpich COMMAND...: run a command, and the jobs that it starts, on MPICH.
with_mpich() {
    PATH=$MPICH/bin:$PATH MPI4PY_LIBMPI=$MPICH/lib/libmpi.so.12 "$@"
}

with_intel_mpi() {
    PATH=$INTEL_MPI/bin:$PATH I_MPI_ROOT=$INTEL_MPI MPI4PY_LIBMPI=$INTEL_MPI/lib/libmpi.so.12 "$@"
}
