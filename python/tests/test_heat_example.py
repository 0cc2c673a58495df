"""python/examples/heat.py, against the same equation solved on one array."""

from pathlib import Path

import numpy as np
import xarray

HEAT = Path(__file__).parents[1] / "examples" / "heat.py"


def test_a_run_resumes_on_another_rank_count(run_job, tmp_path):
    for ranks, until, first in ((2, 300, 0), (3, 750, 250)):
        job = run_job(HEAT, ranks, args=["run", "--until", str(until)])
        assert job.status == 0 and f"Steps {first} to {until}" in job.stdout, job.stderr
    job = run_job(HEAT, None, args=["plot"], env={"MPLBACKEND": "agg"}, timeout=120)
    assert job.status == 0, job.stderr
    assert (tmp_path / "heat.png").read_bytes().startswith(b"\x89PNG")

    output = xarray.load_dataset(tmp_path / "heat.nc")
    assert output.step.values.tolist() == [0, 250, 500, 750] and output.warming.encoding["zlib"]
    assert output.history.count("heat.py run") == 2
    u = output.warming.values[0].astype(float)
    assert np.unique(u).tolist() == [0, 60, 100]
    for _ in range(750):
        padded = np.pad(u, 1)
        around = sum(np.roll(padded, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        u = 0.2 * (u + around[1:-1, 1:-1])
    np.testing.assert_allclose(output.warming[-1], u, rtol=1e-6)
