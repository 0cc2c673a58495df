"""Heat spreading over a plate: a run that is stopped, and resumes on any number of ranks.

    mpiexec -n 2 python heat.py run --until 1000
    mpiexec -n 3 python heat.py run --until 4000
    python heat.py plot

A run adds compressed snapshots to heat.nc, and keeps its state in heat-checkpoint.nc. It may also
be killed, and then resumes from the last checkpoint. Plotting needs xarray and matplotlib.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import rankwise as rw

SHAPE = (181, 256)
DIFFUSION = 0.2  # cells squared per step; stable up to 0.25
SNAPSHOT_EVERY = 250
OUTPUT, CHECKPOINT, PICTURE = Path("heat.nc"), Path("heat-checkpoint.nc"), Path("heat.png")

Field = npt.NDArray[np.float64]


def hot_spots(y: Any, x: Any) -> Any:
    """The first temperature, in kelvin above that of the plate's edge."""
    disc = np.hypot(y - 70, x - 80) < 30
    bar = (abs(y - 110) < 45) & (abs(x - 180) < 10)
    return 60.0 * disc + 100.0 * bar


def diffuse(u: Field) -> None:
    centre = u[1:-1, 1:-1]
    centre += DIFFUSION * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)


def define_plate(f: rw.NcFile) -> None:
    for name, size in zip(("y", "x"), SHAPE, strict=True):
        f.def_dim(name, size)


def save_checkpoint(grid: rw.Decomposition, u: Field, step: int) -> None:
    with rw.NcFile(CHECKPOINT, "w", atomic=True) as f:
        define_plate(f)
        f.defput_var("u", ("y", "x"), grid.slab, u[grid.interior], {"step": step})


def start(grid: rw.Decomposition, u: Field) -> int:
    """Fill `u` from the checkpoint, or begin a new run, and return the step reached."""
    try:
        with rw.NcFile(CHECKPOINT) as f:
            f.get_var("u", grid.slab, out=u[grid.interior])
            return int(f.get_att("step", "u"))
    except FileNotFoundError:  # on all ranks alike
        u[grid.interior] = hot_spots(*np.ogrid[grid.slices])
    with rw.NcFile(OUTPUT, "w") as f:
        define_plate(f)
        f.def_dimvar("step", "i4", None)
        f.def_var("warming", "f4", ("step", "y", "x"), {"units": "K"}, compression="zlib")
    return 0


def run(until: int) -> None:
    comm = rw.Comm()
    grid = rw.Decomposition(SHAPE, halo=1)
    u = grid.zeros()
    first = start(grid, u)
    with rw.NcFile(OUTPUT, "r+") as f:
        f.attrs["history"] = rw.history_line() + f.attrs.get("history", "")
        for step in range(first, until + 1):
            if step % SNAPSHOT_EVERY == 0:
                record = step // SNAPSHOT_EVERY
                f.put_var("step", (record,), step)
                f.put_var("warming", grid.slab.at(record), u[grid.interior])
                f.sync()
                save_checkpoint(grid, u, step)
            grid.exchange(u)  # beyond the plate's edge the halo stays zero
            diffuse(u)
        comm.print(f"Steps {first} to {until} on {comm.size} ranks; {len(f['step'])} snapshots.")


def plot() -> None:
    import xarray

    with xarray.open_dataset(OUTPUT) as output:
        shown = np.unique(np.linspace(0, output.sizes["step"] - 1, 4, dtype=int))
        panels = output["warming"][shown].plot.imshow(col="step", cmap="inferno", aspect=1.3)
        panels.fig.savefig(PICTURE)
    print(f"Wrote {PICTURE}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["run", "plot"])
    parser.add_argument("--until", type=int, default=2000, help="the last step of this run")
    args = parser.parse_args()
    if args.action == "run":
        run(args.until)
    else:
        plot()
