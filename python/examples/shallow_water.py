"""A jet that rolls up into eddies: rotating shallow water in a periodic channel, on a C-grid.

    mpiexec -n 2 python shallow_water.py run --days 4
    mpiexec -n 6 python shallow_water.py run --days 8
    python shallow_water.py plot

A run adds daily records to channel.nc, and resumes from channel-checkpoint.nc on any number of
ranks. The records have the same bits however the run was divided. Plotting needs xarray and
matplotlib.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

import rankwise as rw

NY, NX = 64, 192  # cells; walls to the south and north, and periodic from west to east
SPACING = 20e3  # m
STEP, STEPS_A_DAY = 300.0, 288  # s
GRAVITY, CORIOLIS, VISCOSITY, DEPTH = 9.81, 1e-4, 2e3, 100.0  # SI units
JET_SPEED, JET_WIDTH = 10.0, 80e3  # m/s, m
FIRST_DAY = np.datetime64("2000-01-01")
OUTPUT, CHECKPOINT = Path("channel.nc"), Path("channel-checkpoint.nc")
PICTURE = Path("channel.png")

Field = npt.NDArray[np.float64]


class State(NamedTuple):
    """Local arrays: depths at the cells' centres, and velocities on their west and south faces."""

    h: Field
    u: Field
    v: Field


DIMS = {"h": ("y", "x"), "u": ("y", "x_face"), "v": ("y_face", "x")}
UNITS = {"h": "m", "u": "m s-1", "v": "m s-1"}


class Channel:
    def __init__(self) -> None:
        self.cells = rw.Decomposition((NY, NX), halo=1, periodic=(False, True))
        # Between two walls there is one more face than cells. A periodic axis has as many.
        self.faces = self.cells.staggered(0)
        self.grids = (self.cells, self.cells, self.faces)

    def at_rest(self) -> State:
        return State(*(grid.zeros() for grid in self.grids))

    def jet(self) -> State:
        """A jet in geostrophic balance, and a bump that unsettles it."""
        state, (rows, columns) = self.at_rest(), self.cells.slices
        y = (np.arange(NY) - (NY - 1) / 2) * SPACING / JET_WIDTH
        x = (np.arange(NX) - NX / 4) * SPACING / JET_WIDTH
        slope = DEPTH - CORIOLIS * JET_SPEED * JET_WIDTH / GRAVITY * np.tanh(y)
        bump = np.outer(np.exp(-(y**2))[rows], np.exp(-(x**2) / 4)[columns])
        state.h[self.cells.interior] = slope[rows, None] + bump
        state.u[self.cells.interior] = (JET_SPEED / np.cosh(y) ** 2)[rows, None]
        return state

    def exchange(self, state: State) -> State:
        """Fill the halos. `v` is cut to the rows of the others: its last is the north wall's."""
        self.cells.exchange(state.h, state.u)
        self.faces.exchange(state.v)
        return state._replace(v=state.v[: len(state.h)])

    def rates(self, state: State) -> State:
        """The rates of change inside the halo, by the vector-invariant equations."""
        h, u, v = self.exchange(state)
        eastward, northward = u[1:-1, 1:] * mean_x(h[1:-1]), v[1:, 1:-1] * mean_y(h[:, 1:-1])
        spin = CORIOLIS + vorticity(u, v)
        energy = GRAVITY * h[:-1, :-1] + (mean_x(u[:-1] ** 2) + mean_y(v[:, :-1] ** 2)) / 2
        dh = -d_dx(eastward) - d_dy(northward)
        du = mean_y(spin * mean_x(v[1:]))[:, :-1] - d_dx(energy[1:]) + friction(u)
        dv = -mean_x(spin * mean_y(u[:, 1:]))[:-1] - d_dy(energy[:, 1:]) + friction(v)
        if self.cells.coords[0] == 0:
            dv[0] = 0  # nothing flows through the south wall
        return State(dh, du, dv)

    def advance(self, state: State) -> State:
        """One step of a three-stage Runge-Kutta method."""
        stage, inside = state, self.cells.interior
        for fraction in (1 / 3, 1 / 2, 1):
            rates, stage = self.rates(stage), State(*(field.copy() for field in state))
            for field, rate in zip(stage, rates, strict=True):
                field[inside] += fraction * STEP * rate
        return stage


def mean_x(a: Field) -> Field:
    return (a[:, :-1] + a[:, 1:]) / 2


def mean_y(a: Field) -> Field:
    return (a[:-1] + a[1:]) / 2


def d_dx(a: Field) -> Field:
    return (a[:, 1:] - a[:, :-1]) / SPACING


def d_dy(a: Field) -> Field:
    return (a[1:] - a[:-1]) / SPACING


def vorticity(u: Field, v: Field) -> Field:
    """At the south-west corners of the block's cells, and of the next row and column."""
    return d_dx(v[1:]) - d_dy(u[:, 1:])


def friction(a: Field) -> Field:
    return VISCOSITY * (d_dx(d_dx(a[1:-1])) + d_dy(d_dy(a[:, 1:-1])))


def define_axes(f: rw.NcFile) -> None:
    axes = {"y": np.arange(NY) + 0.5, "x": np.arange(NX) + 0.5}
    axes |= {"y_face": np.arange(NY + 1.0), "x_face": np.arange(NX + 0.0)}
    for name, cells in axes.items():
        f.defput_dim(name, cells * SPACING / 1e3, {"units": "km"})


def create_output() -> None:
    with rw.NcFile(OUTPUT, "w") as f:
        define_axes(f)
        f.def_dimvar("time", "i4", None, {"units": f"days since {FIRST_DAY}"})
        for name, dims in DIMS.items():
            f.def_var(name, "f8", ("time", *dims), {"units": UNITS[name]}, compression="zlib")
        f.def_var("vorticity", "f4", ("time", "y_face", "x_face"), {"units": "s-1"})
        f.def_var("zonal_mean_u", "f8", ("time", "y"), {"units": "m s-1"})
        f.def_var("volume", "f8", "time", {"units": "m3"})


def record(f: rw.NcFile, channel: Channel, state: State, day: int) -> None:
    cells = channel.cells
    for name, grid, field in zip(DIMS, channel.grids, state, strict=True):
        f.put_var(name, grid.slab.at(day), field[grid.interior])
    h, u, v = channel.exchange(state)
    corners = channel.faces.slab
    f.put_var("vorticity", corners.at(day), vorticity(u, v)[: corners.count[0], :-1])
    # Exact sums do not depend on how the cells are dealt out.
    rows = rw.Slab(cells.slab.start[0], cells.slab.count[0])
    f.put_var("zonal_mean_u", rows.at(day), cells.along(1).fsum(u[cells.interior], axis=1) / NX)
    f.put_var("volume", (day,), cells.comm.fsum(h[cells.interior]) * SPACING**2)
    f.put_var("time", (day,), FIRST_DAY + day)
    f.sync()


def save_checkpoint(channel: Channel, state: State, day: int) -> None:
    with rw.NcFile(CHECKPOINT, "w", atomic=True) as f:
        define_axes(f)
        f.attrs["day"] = day
        for name, grid, field in zip(DIMS, channel.grids, state, strict=True):
            f.defput_var(name, DIMS[name], grid.slab, field[grid.interior])


def start(channel: Channel) -> tuple[State, int]:
    """The state of the checkpoint and its day, or those of a new run."""
    try:
        with rw.NcFile(CHECKPOINT) as f:
            state = channel.at_rest()
            for name, grid, field in zip(DIMS, channel.grids, state, strict=True):
                f.get_var(name, grid.slab, out=field[grid.interior])
            return state, int(f.attrs["day"])
    except FileNotFoundError:  # on all ranks alike
        create_output()
        return channel.jet(), 0


def run(days: int) -> None:
    comm, channel = rw.Comm(), Channel()
    state, first = start(channel)
    with rw.NcFile(OUTPUT, "r+") as f:
        for day in range(first, days + 1):
            for _ in range(STEPS_A_DAY if day > first else 0):
                state = channel.advance(state)
            record(f, channel, state, day)
            save_checkpoint(channel, state, day)
    comm.print(f"Days {first} to {days} on ranks {channel.cells.ranks}.")


def plot() -> None:
    import xarray

    with xarray.open_dataset(OUTPUT) as output:
        last = output.sizes["time"] - 1
        spin = output["vorticity"][sorted({last // 2, last})] / CORIOLIS
        spin = spin.rename(x_face="x", y_face="y").rename("vorticity / f").drop_attrs(deep=False)
        style: dict[str, Any] = {"cmap": "RdBu_r", "vmax": 1, "size": 2, "aspect": 3.2}
        panels = spin.plot.imshow(row="time", **style)
        panels.fig.savefig(PICTURE, dpi=90)
    print(f"Wrote {PICTURE}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["run", "plot"])
    parser.add_argument("--days", type=int, default=8, help="the last day of this run")
    args = parser.parse_args()
    if args.action == "run":
        run(args.days)
    else:
        plot()
