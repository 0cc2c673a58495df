"""The simulations in python/examples: right, and the same bits however a run is divided."""

import contextlib
import runpy
from pathlib import Path

import numpy as np
import pytest
import xarray

from rankwise._runtime import startup

EXAMPLES = Path(__file__).parents[1] / "examples"
HEAT, SHALLOW_WATER = EXAMPLES / "heat.py", EXAMPLES / "shallow_water.py"


def whole_and_resumed(comm, folder, example, output, middle, end):
    """The output of one rank alone, and of a run that 2 ranks begin and all 6 resume."""
    source = example.read_text()
    assert "mpi4py" not in source
    run = runpy.run_path(str(example))["run"]
    for name, size, until in (("alone", 1, end), ("resumed", 2, middle), ("resumed", 6, end)):
        (folder / name).mkdir(exist_ok=True)
        part = comm.split(0 if comm.rank < size else None)
        if part:
            with contextlib.chdir(folder / name), pytest.MonkeyPatch.context() as patch:
                patch.setattr(startup, "world", lambda part=part: part.mpi)
                run(until)
        comm.barrier()
    return (xarray.load_dataset(folder / name / output) for name in ("alone", "resumed"))


def assert_same_bits(a, b):
    assert all(a[name].values.tobytes() == b[name].values.tobytes() for name in a.variables)


@pytest.mark.ranks(6, timeout=180)
def test_heat(rw_comm, rw_tmp_path):
    alone, output = whole_and_resumed(rw_comm, rw_tmp_path, HEAT, "heat.nc", 300, 500)
    assert_same_bits(alone, output)
    assert output.step.values.tolist() == [0, 250, 500] and output.warming.encoding["zlib"]
    assert output.history.count("\n") == 2
    u = output.warming.values[0].astype(float)
    assert np.unique(u).tolist() == [0, 60, 100]
    for _ in range(500 if rw_comm.rank == 0 else 0):
        padded = np.pad(u, 1)
        around = sum(np.roll(padded, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        u = 0.2 * (u + around[1:-1, 1:-1])
    assert rw_comm.rank or np.allclose(output.warming[-1], u, rtol=1e-6, atol=1e-30)


@pytest.mark.ranks(6, timeout=180)
def test_shallow_water(rw_comm, rw_tmp_path):
    alone, output = whole_and_resumed(rw_comm, rw_tmp_path, SHALLOW_WATER, "channel.nc", 1, 2)
    assert_same_bits(alone, output)
    assert output.time.dt.day.values.tolist() == [1, 2, 3]
    np.testing.assert_allclose(output.volume, output.h[0].sum() * 20e3**2, rtol=1e-13)
    np.testing.assert_allclose(output.zonal_mean_u, output.u.mean("x_face"), atol=1e-13)
    assert not output.v[:, [0, -1]].any() and abs(output.v[-1]).max() > 0.1
    # The jet began in balance, so friction has only worn it down a little.
    assert 8 < output.zonal_mean_u[-1].max() < output.zonal_mean_u[0].max()


@pytest.mark.parametrize(
    ("example", "options", "picture"),
    [(HEAT, ["--until", "250"], "heat.png"), (SHALLOW_WATER, ["--days", "1"], "channel.png")],
    ids=["heat", "shallow water"],
)
def test_the_commands_draw_a_picture(run_job, tmp_path, example, options, picture):
    for args in (["run", *options], ["plot"]):
        job = run_job(example, None, args=args, env={"MPLBACKEND": "agg"}, timeout=120)
        assert job.status == 0, job.stderr
    assert (tmp_path / picture).read_bytes().startswith(b"\x89PNG")
