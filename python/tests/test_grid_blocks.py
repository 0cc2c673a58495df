"""Slab and Decomposition."""

import pickle

import numpy as np
import pytest

import rankwise as rw


def test_slab():
    slab = rw.Slab(np.array([1, 2]), [3, 4])
    assert (
        slab.at(5, 2) == rw.Slab((5, 1, 2), (2, 3, 4)) == pickle.loads(pickle.dumps(slab.at(5, 2)))
    )
    assert (slab.size, slab.slices, slab.at(0).count) == (12, np.s_[1:4, 2:6], (1, 3, 4))
    with pytest.raises(ValueError, match="differ in length"):
        rw.Slab((0, 0), (1,))
    with pytest.raises(TypeError, match="count"):
        rw.Slab(0, 1.5)


@pytest.mark.ranks(1, 2, 3)
def test_stacked(rw_comm):
    assert rw.Slab.stacked(rw_comm.rank) == rw.Slab(sum(range(rw_comm.rank)), rw_comm.rank)
    for bad, error in ((-1, ValueError), ("1", TypeError)):
        with pytest.raises(error):
            rw.Slab.stacked(bad if rw_comm.rank == rw_comm.size - 1 else 1)


@pytest.mark.ranks(1, 2, 3, 4, 5)
@pytest.mark.parametrize("shape", [(2,), (0, 3), (7, 9), (3, 40, 41)], ids=str)
def test_blocks_tile_the_grid(rw_comm, shape):
    grid = rw.Decomposition(shape, halo=2)
    owners = np.zeros(shape, int)
    for slices in rw_comm.mpi.allgather(grid.slices):
        owners[slices] += 1
    assert (owners == 1).all() and np.prod(grid.ranks) == rw_comm.size
    assert np.ravel_multi_index(grid.coords, grid.ranks) == rw_comm.rank
    for n, parts, i, part in zip(shape, grid.ranks, grid.coords, grid.slices, strict=True):
        assert np.array_split(np.arange(n), parts)[i].tolist() == list(range(n))[part]
    local = grid.zeros("i2")
    assert local.dtype == "i2" and local.shape == tuple(n + 4 for n in grid.slab.count)
    assert local[grid.interior].shape == grid.slab.count


@pytest.mark.ranks(4)
def test_the_process_grid(rw_comm):
    assert rw.Decomposition((1000, 1000)).ranks in [(2, 2), (4, 1)]
    assert rw.Decomposition((2, 1000)).ranks == (1, 4)
    assert rw.Decomposition((8, 8, 8), ranks=(1, None, 2)).ranks == (1, 2, 2)
    for options in ({"ranks": (3, 0)}, {"ranks": 4}, {"halo": (1,)}, {"halo": -1}):
        with pytest.raises(ValueError, match=next(iter(options))):
            rw.Decomposition((8, 8), **options)
    with pytest.raises(rw.MismatchError, match="shape"):
        rw.Decomposition((8, 8 + rw_comm.rank))
