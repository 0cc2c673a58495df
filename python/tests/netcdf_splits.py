"""Seeded random writes, shared by the tests of serial and of parallel files."""

import netCDF4
import numpy as np
from numpy.testing import assert_array_equal

import rankwise as rw


def random_slab(rng, shape):
    ends = [sorted(rng.integers(0, n + 1, 2)) if rng.random() < 0.6 else (0, n) for n in shape]
    return rw.Slab([low for low, _ in ends], [high - low for low, high in ends])


def random_partition(rng, whole, parts):
    """Disjoint slabs that fill `whole`, in any order; some may be empty."""
    slabs = [whole]
    while len(slabs) < parts:
        slab, axis = slabs.pop(rng.integers(len(slabs))), rng.integers(len(whole.count))
        along = np.arange(len(slab.count)) == axis
        cut = rng.integers(slab.count[axis] + 1)
        slabs.append(rw.Slab(slab.start, np.where(along, cut, slab.count)))
        slabs.append(rw.Slab(slab.start + along * cut, slab.count - along * cut))
    return [slabs[i] for i in rng.permutation(parts)]


def random_slabs(rng, shape, ranks):
    """A slab or None for each rank: a partition of the whole or of a part, or anything at all."""
    kind = rng.integers(3)
    if kind == 2:
        return [random_slab(rng, shape) if rng.random() < 0.8 else None for _ in range(ranks)]
    whole = random_slab(rng, shape) if kind else rw.Slab([0] * len(shape), shape)
    return random_partition(rng, whole, ranks)


def in_some_layout(rng, block):
    layouts = [
        block,
        np.asfortranarray(block),
        block.ravel(),
        np.repeat(block, 2, axis=-1)[..., ::2],
        np.flip(np.flip(block).copy()),
    ]
    return layouts[rng.integers(len(layouts))]


def random_storage(rng, shape, compressions):
    compression = compressions[rng.integers(len(compressions))]
    chunks = [int(rng.integers(max(1, n // 4), n + 1)) for n in shape]
    return {
        "compression": compression,
        "level": int(rng.integers(1, 7)),
        "shuffle": bool(rng.integers(4)),
        "chunks": chunks if rng.random() < 0.8 else None,
    }


def check_random_writes(path, comm, seed, compressions, **options):
    """Write one variable several times, and compare it bit for bit with a model in memory."""
    rng = np.random.default_rng(seed)
    ndim, dtype = rng.integers(1, 5), np.dtype(rng.choice(["f4", "f8", "i2", "u1", "i8"]))
    shape = tuple(rng.integers(2, 2 * (200_000 / dtype.itemsize) ** (1 / ndim), ndim).tolist())
    hdf5 = options.get("format", "NETCDF4") == "NETCDF4"
    unlimited = [rng.random() < (0.5 if i == 0 else 0.15 * hdf5) for i in range(ndim)]
    storage = random_storage(rng, shape, compressions) if hdf5 else {}
    model = np.full(shape, 99, dtype)
    reach = np.where(unlimited, 0, shape)

    f = rw.NcFile(path, "w", comm=comm, **options)
    for i in range(ndim):
        f.def_dim(f"d{i}", None if unlimited[i] else shape[i])
    f.def_var("v", dtype, [f"d{i}" for i in range(ndim)], fill_value=99, **storage)
    for _ in range(3):
        mine = (None, None)
        for rank, slab in enumerate(random_slabs(rng, shape, comm.size)):
            if slab is None:
                continue
            block = (rng.random(slab.count) * 90).astype(dtype)
            model[slab.slices], data = block, in_some_layout(rng, block)
            reach = np.maximum(reach, np.add(slab.start, slab.count)) if slab.size else reach
            mine = (slab, data) if rank == comm.rank else mine
        f.put_var("v", *mine)
        assert f["v"].shape == tuple(reach)
        wanted = [random_slab(rng, reach) for _ in range(comm.size)][comm.rank]
        assert_array_equal(f.get_var("v", wanted), model[wanted.slices], strict=True)
        if rng.random() < 0.3:
            f.close()
            f.open(path, "r+", **options)
    f.close()

    model = model[rw.Slab([0] * ndim, reach).slices]
    with rw.NcFile(path, comm=comm) as f:
        assert_array_equal(f.get_var("v", wanted), model[wanted.slices], strict=True)
    if comm.rank == 0:
        with netCDF4.Dataset(path) as d:
            d.set_auto_mask(False)
            assert d["v"].shape == model.shape and d["v"][...].tobytes() == model.tobytes()
