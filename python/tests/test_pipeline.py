"""Every part of the library in one job of 16 ranks, against pandas and xarray."""

import math

import numpy as np
import pandas as pd
import xarray as xr

PIPELINE = """
import numpy as np
import rankwise as rw

comm = rw.Comm()
with rw.FlopCounter() as counter:
    table = rw.read_csv("in.csv")
    counter.add(len(table.local))
rw.write_csv(table, "copy.csv")
totals = comm.allreduce(table.local.drop_columns(["note", "cell"]), key="key").sort_by("key")
visits = comm.allreduce(np.bincount(table.local["cell"].to_numpy(), minlength=37 * 53))
grid, mine = rw.Decomposition((37, 53), halo=1), rw.Decomposition((len(totals),))
field = grid.zeros("i8")
field[grid.interior] = visits.reshape(grid.shape)[grid.slices]

with rw.NcFile("out.nc", "w", atomic=True) as f:
    f.defput_dim("key", totals["key"].to_pylist()[mine.slices[0]], dtype=str)
    for name in ("count", "mass"):
        f.defput_var(name, ["key"], mine.slab, totals[name].to_numpy()[mine.slices])
    for name, size in zip(("time", "y", "x"), (None, *grid.shape)):
        f.def_dim(name, size)
    f.def_var("visits", "i4", ("time", "y", "x"), compression="zlib", chunks=(1, 16, 16))
    f.put_var("visits", grid.slab.at(0), field[grid.interior])
    f.put_att("total_mass", comm.fsum(table.local["mass"].to_numpy()))
    f.put_att("declared_gflop", counter.report().declared_gflop)
"""


def test_the_whole_pipeline_on_16_ranks(run_job, tmp_path):
    random, rows = np.random.default_rng(16), 100_003
    frame = pd.DataFrame(
        {
            "key": [f"site {n}" for n in random.integers(0, 5000, rows)],
            "note": random.choice(["calm", 'a "gale",\nthen rain', "1,2\n3,4\n"], rows),
            "cell": random.integers(0, 37 * 53, rows),
            "count": random.integers(-(2**40), 2**40, rows),
            "mass": random.uniform(1, 2, rows),
        }
    )
    frame.to_csv(tmp_path / "in.csv", index=False)

    job = run_job(PIPELINE, 16, timeout=240)
    assert job.status == 0, job.stderr

    copy = pd.read_csv(tmp_path / "copy.csv", converters={"mass": float})
    pd.testing.assert_frame_equal(copy, frame, check_exact=True)
    totals = frame.groupby("key")[["count", "mass"]].sum()
    with xr.open_dataset(tmp_path / "out.nc") as saved:
        assert saved["key"].values.tolist() == totals.index.tolist()
        assert saved["count"].values.tolist() == totals["count"].tolist()
        np.testing.assert_allclose(saved["mass"], totals["mass"], rtol=1e-14)
        visits = np.bincount(frame["cell"], minlength=37 * 53).reshape(1, 37, 53)
        np.testing.assert_array_equal(saved["visits"], visits)
        assert saved.attrs["total_mass"] == math.fsum(frame["mass"])
        assert math.isclose(saved.attrs["declared_gflop"], rows / 1e9)
