"""GPUs: on a mock driver everywhere, and with CuPy and PyTorch where there is a GPU."""

import functools
import re
from pathlib import Path

import netCDF4
import numpy as np
import pytest

import rankwise as rw
from rankwise import _launch
from rankwise._context import gpu_names, worker_count
from rankwise._convert.host import to_host

HERE = Path(__file__).parent


def test_on_the_mock_driver():
    cases = ["-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "mock_gpu_cases.py"]
    job = _launch.run(cases, None, timeout=120)
    assert job.status == 0, job.stdout + job.stderr


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"MOCK_GPUS": "0"}, "finds no GPU; check CUDA_VISIBLE_DEVICES"),
        ({"MOCK_INIT_ERROR": "803"}, "CUDA error 803: the mock refuses; check that nvidia-smi"),
    ],
)
def test_a_driver_without_a_gpu_gives_the_cause(run_job, env, cause):
    program = 'import mock_gpu, rankwise; print(rankwise.Context(device="cuda:1").device)'
    job = run_job(program, None, env=env | {"PYTHONPATH": str(HERE)})
    assert job.stdout == "cpu\n"
    assert cause in job.stderr


def why_no_gpu():
    try:
        gpu_names()
    except rw.Error as cause:
        return str(cause)
    return None


def test_without_a_gpu_the_warning_or_error_gives_the_cause():
    if not (cause := why_no_gpu()):
        pytest.skip("this machine has a GPU")
    with pytest.warns(UserWarning) as caught:
        assert rw.Context(device="cuda:1", fail_on_invalid_gpu_id=True).is_cpu
    with pytest.raises(ValueError) as refusal:
        rw.Context(device="cuda", require_device=True)
    assert cause in str(caught[0].message)
    assert cause in str(refusal.value)

    class Stray:
        __cuda_array_interface__ = np.zeros(1).__array_interface__

    with pytest.raises(RuntimeError, match="the array is on a GPU, but " + re.escape(cause)):
        to_host(Stray())


def exercise(comm, folder, to_gpu, from_gpu):
    """Pass GPU arrays to each kind of call that takes them."""
    blocks = [np.arange(12.0).reshape(3, 4) + 100 * rank for rank in range(comm.size)]
    own, joined, total = blocks[comm.rank], np.concatenate(blocks), sum(blocks)

    def check(result, expected):
        assert type(result) is type(to_gpu(own))
        np.testing.assert_array_equal(from_gpu(result), expected, strict=True)

    check(comm.allreduce(to_gpu(own)), total)
    check(comm.allgather(to_gpu(own)), joined)
    check(comm.bcast(to_gpu(own)), blocks[0])
    check(comm.scatter(to_gpu(joined)), own)
    check(comm.reduce_scatter(to_gpu(own)), np.array_split(total, comm.size)[comm.rank])
    at_root = comm.reduce(to_gpu(own)), comm.gather(to_gpu(own))
    if comm.rank == 0:
        check(at_root[0], total)
        check(at_root[1], joined)
    assert comm.fsum(to_gpu(own)) == joined.sum()

    in_place = to_gpu(own)
    assert comm.allreduce(in_place, out=in_place) is in_place
    check(in_place, total)
    ranges = [(3 * rank, 3 * rank + 3) for rank in range(comm.size)]
    partial = to_gpu(np.where(joined // 100 == comm.rank, joined, -1))
    comm.allgather(partial, ranges=ranges)
    check(partial, joined)

    with rw.NcFile(folder / "gpu.nc", "w", comm=comm) as f:
        f.def_dim("y", len(joined))
        f.def_dim("x", 4)
        f.def_var("u", "f8", ("y", "x"))
        f.put_var("u", rw.Slab((3 * comm.rank, 0), (3, 4)), to_gpu(own))
        out = to_gpu(np.zeros_like(joined))
        assert f.get_var("u", out=out) is out
        check(out, joined)
    with netCDF4.Dataset(folder / "gpu.nc") as independent:
        np.testing.assert_array_equal(independent["u"][:], joined)


@pytest.mark.ranks(3, fresh=True)
def test_collective_calls_on_the_mock_driver(rw_comm, rw_tmp_path, monkeypatch):
    monkeypatch.setenv("MOCK_GPUS", "2")
    import mock_gpu

    own_gpu = rw_comm.local_rank % 2
    bare = rw.Context(device="cuda")
    assert bare.ordinal == mock_gpu.driver.mock_current_gpu() == rw_comm.local_rank % 2
    rw.Context("cuda:0")
    worker_count(bare, rw_comm)
    assert mock_gpu.driver.mock_current_gpu() == own_gpu
    assert rw.Context(device="cuda", comm=rw_comm).ordinal == own_gpu

    for kind in mock_gpu.KINDS:
        to_gpu = functools.partial(kind, device=own_gpu, pending=True)
        exercise(rw_comm, rw_tmp_path, to_gpu, lambda array: array.values)
        rw_comm.barrier()

    mock_gpu.variable("copy_error").value = 700 if rw_comm.rank == 1 else 0
    with pytest.raises(RuntimeError, match="rank 1: .*CUDA error 700"):
        rw_comm.allreduce(to_gpu([1.0]))


@pytest.fixture
def real_gpu(rw_comm):
    if cause := why_no_gpu():
        pytest.skip(cause)
    return rw.Context(device="cuda", comm=rw_comm, require_device=True).ordinal


@pytest.mark.ranks(1, 2, timeout=180)
def test_cupy(rw_comm, rw_tmp_path, real_gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Device(real_gpu), cupy.cuda.Stream(non_blocking=True):
        exercise(rw_comm, rw_tmp_path, cupy.asarray, cupy.asnumpy)
        busy = cupy.zeros((4096, 4096))
        for _ in range(200):  # still queued when the call begins
            busy += 1
        assert (rw_comm.allreduce(busy[::-2, 5:9]) == 200 * rw_comm.size).all()


@pytest.mark.ranks(1, 2, timeout=180)
def test_torch(rw_comm, rw_tmp_path, real_gpu):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream(real_gpu)):
        to_gpu = functools.partial(torch.tensor, device=f"cuda:{real_gpu}")
        exercise(rw_comm, rw_tmp_path, to_gpu, lambda tensor: tensor.cpu().numpy())
        busy = torch.zeros((4096, 4096), device=f"cuda:{real_gpu}")
        for _ in range(200):  # still queued when the call begins
            busy += 1
        assert (rw_comm.allreduce(busy[::2, 5:9]) == 200 * rw_comm.size).all()


@pytest.mark.ranks(2, timeout=180)
def test_torch_on_the_cpu(rw_comm, rw_tmp_path):
    torch = pytest.importorskip("torch")
    exercise(rw_comm, rw_tmp_path, torch.tensor, torch.Tensor.numpy)
