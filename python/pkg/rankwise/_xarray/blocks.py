"""Where each rank's block lies in the whole dataset, from the blocks' lengths and coordinates."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rankwise._comm import Comm
from rankwise._runtime import errors
from rankwise._xarray import common
from rankwise._xarray.common import Array

Grid = tuple[int, ...]


class Place(NamedTuple):
    coords: dict[str, int]  # on the process grid
    starts: dict[str, int]
    sizes: dict[str, int]  # of the whole
    is_copy: bool  # of a lower rank's block


def place(
    comm: Comm,
    lengths: dict[str, int],
    labels: list[int],
    digest: Callable[[], int],
    given: Grid | None,
    hint: Grid | None,
) -> Place:
    """Collective. `labels` are digests of this rank's coordinates, and 0 where it has none.

    `digest` gives that of all its values.
    """
    mine = np.array([[list(lengths.values()), labels]], "i8")
    blocks = np.asarray(comm.allgather(mine))  # by rank, then length or label, then dimension
    originals = _originals(comm, blocks, digest)
    distinct = sorted(set(originals))
    blocks = blocks[distinct]
    ranks = _process_grid(comm, blocks, list(lengths), given, hint)
    coords = np.unravel_index(distinct.index(originals[comm.rank]), ranks)
    counts = [line[:, 0] for line in _lines(blocks, ranks)]
    return Place(
        dict(zip(lengths, map(int, coords), strict=True)),
        {dim: int(n[:i].sum()) for dim, n, i in zip(lengths, counts, coords, strict=True)},
        {dim: int(n.sum()) for dim, n in zip(lengths, counts, strict=True)},
        originals[comm.rank] != comm.rank,
    )


def _originals(comm: Comm, blocks: Array, digest: Callable[[], int]) -> list[int]:
    """Collective. For each rank, the lowest that has the same block.

    Equal values alone make no copy. Nor do equal coordinates, if they anywhere come with other
    values: then each rank has numbered its own rows.
    """
    own = list(range(comm.size))
    seen: dict[bytes, int] = {}
    lowest = [seen.setdefault(b.tobytes(), i) if b.all() else i for i, b in enumerate(blocks)]
    if lowest == own:
        return own
    digests = np.asarray(comm.allgather(np.array([digest()], "i8")))
    return lowest if (digests == digests[lowest]).all() else own


def _process_grid(
    comm: Comm, blocks: Array, dims: list[str], given: Grid | None, hint: Grid | None
) -> Grid:
    grids = [grid for grid in _factorings(len(blocks), len(dims)) if _tiles(blocks, grid)]
    if given is not None:
        grids = [grid for grid in grids if grid == given]
    if not grids:
        which = "any process grid" if given is None else f"the process grid {given}"
        raise errors.error(
            "value",
            f"the {len(blocks)} blocks do not tile the dimensions {dims} on {which}: ranks in "
            "one row must have the same length and coordinates across it, as in a Decomposition",
        )
    preferences = (
        lambda grid: all(map(_has_no_repeats, _lines(blocks, grid))),
        lambda grid: grid == hint,
        lambda grid: _is_default(comm, blocks, grid),
    )
    for prefers in preferences:
        if len(grids) > 1:
            grids = list(filter(prefers, grids)) or grids
    if len(grids) > 1:
        raise errors.error(
            "value",
            f"the blocks could lie on the process grids {grids[0]} or {grids[1]}; give {dims} "
            "coordinates, or pass ranks= (a Decomposition's .ranks)",
        )
    return grids[0]


def _factorings(size: int, ndim: int) -> Iterator[Grid]:
    if ndim == 1:
        yield (size,)
        return
    for first in range(1, size + 1):
        if size % first == 0:
            yield from ((first, *rest) for rest in _factorings(size // first, ndim - 1))


def _across(blocks: Array, grid: Grid, axis: int) -> Array:
    """An axis's lengths and labels: by coordinate on it, and then by the ranks that share that."""
    by_coords = blocks[:, :, axis].reshape(*grid, 2)
    return np.moveaxis(by_coords, axis, 0).reshape(grid[axis], math.prod(grid) // grid[axis], 2)


def _tiles(blocks: Array, grid: Grid) -> bool:
    rows = (_across(blocks, grid, axis) for axis in range(len(grid)))
    return all((row == row[:, :1]).all() for row in rows)


def _lines(blocks: Array, grid: Grid) -> list[Array]:
    return [_across(blocks, grid, axis)[:, 0] for axis in range(len(grid))]


def _has_no_repeats(line: Array) -> bool:
    labels = [label for length, label in line.tolist() if length and label]
    return len(set(labels)) == len(labels)


def _is_default(comm: Comm, blocks: Array, grid: Grid) -> bool:
    counts = [line[:, 0] for line in _lines(blocks, grid)]
    is_even = all(n[0] - n[-1] <= 1 and (np.diff(n) <= 0).all() for n in counts)
    shape = [int(n.sum()) for n in counts]
    return is_even and tuple(common.default_block(comm, shape)["ranks"]) == grid
