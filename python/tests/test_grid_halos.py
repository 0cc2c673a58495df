"""Halos and moves between cuts, against NumPy on the whole grid."""

import copy
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rankwise as rw

ALL_COUNTS = pytest.mark.ranks(1, 2, 3, 4, 5, 6)
DTYPES = ["f8", "f4", "i1", "i2", "c16", "f2", ">i4", "M8[s]", "U3", "i4,f8"]
UNTOUCHED = 99


def random_grid(random, shape):
    ranks = [random.choice([0, 0, 1]) for _ in shape]
    ranks[random.integers(len(shape))] = 0
    halo, periodic = random.integers(0, 4, len(shape)), random.random(len(shape)) < 0.5
    return rw.Decomposition(shape, halo=halo, periodic=periodic, ranks=ranks)


def random_shape(random):
    return tuple(random.integers(0 if random.random() < 0.1 else 1, 8, random.integers(1, 5)))


def random_whole(random, shape):
    own_axes = tuple(random.integers(1, 4, random.integers(3)))
    return random.integers(0, UNTOUCHED, own_axes + shape).astype(random.choice(DTYPES))


def in_any_layout(random, array):
    """An equal array in C order, in Fortran order, or backwards and with gaps."""
    spread = np.zeros([2 * n for n in array.shape], array.dtype)[(np.s_[::-2],) * array.ndim]
    spread[...] = array
    return [array, np.asfortranarray(array), spread][random.integers(3)]


def local(grid, whole, halo_axes=0, outside=UNTOUCHED):
    """This rank's field, with the cells filled that are in the halo of so many axes or fewer."""
    expected = np.full(whole.shape[: -len(grid.shape)] + grid.local_shape, outside).astype(
        whole.dtype
    )
    if whole.size == 0:
        return expected
    where, inside, in_halo = [], True, 0
    ranges = [
        np.arange(s.start - h, s.stop + h) for s, h in zip(grid.slices, grid.halo, strict=True)
    ]
    for i, part, n, wraps in zip(
        np.ix_(*ranges), grid.slices, grid.shape, grid.periodic, strict=True
    ):
        where.append(i % n)
        inside = inside & (wraps | (i == i % n))
        in_halo = in_halo + ((i < part.start) | (i >= part.stop))
    np.copyto(expected, whole[(..., *where)], where=inside & (in_halo <= halo_axes))
    return expected


def same(a, b):
    return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()


@ALL_COUNTS
def test_halos_are_those_of_the_whole_grid(rw_comm):
    random = np.random.default_rng(rw_comm.size)
    layouts = np.random.default_rng(rw_comm.rank)
    for case in range(40):
        grid = random_grid(random, random_shape(random))
        if case % 5 == 0:
            grid = grid.staggered(random.integers(len(grid.shape)))
        for corners in (True, False):
            wholes = [random_whole(random, grid.shape) for _ in range(random.integers(1, 4))]
            fields = [in_any_layout(layouts, local(grid, whole)) for whole in wholes]
            if case % 2:
                grid.exchange(*fields, corners=corners)
            else:
                with grid.exchanging(*fields, corners=corners):
                    assert rw_comm.allreduce(1) == rw_comm.size
            for field, whole in zip(fields, wholes, strict=True):
                assert same(field, local(grid, whole, 9 if corners else 1)), (grid, corners)


@ALL_COUNTS
def test_moves_keep_the_whole_grid(rw_comm):
    random = np.random.default_rng(10 + rw_comm.size)
    layouts = np.random.default_rng(rw_comm.rank)
    for _ in range(20):
        shape = random_shape(random)
        grid, other = random_grid(random, shape), random_grid(random, shape)
        whole, root = random_whole(random, shape), random.integers(rw_comm.size)
        block = (..., *other.interior)
        u = in_any_layout(layouts, local(grid, whole))

        gathered = grid.gather(u, root)
        assert same(gathered, whole) if rw_comm.rank == root else gathered is None
        expected = np.zeros_like(local(other, whole))
        expected[block] = whole[(..., *other.slices)]
        assert same(other.scatter(whole if rw_comm.rank == root else None, root), expected)
        assert same(grid.redistribute(u, other), expected)
        out = in_any_layout(layouts, local(other, whole, halo_axes=-1))
        assert grid.redistribute(u, other, out=out) is out and same(out, local(other, whole))


@pytest.mark.ranks(3)
def test_large_transposes_and_halos():
    whole = np.arange(2 * 70 * 90 * 110.0).reshape(2, 70, 90, 110)
    cuts = [(0, 1, 1), (1, 0, 1), (1, 1, 0), (0, 1, 1)]
    grids = [rw.Decomposition(whole.shape[1:], ranks=c, halo=c[2], periodic=True) for c in cuts]
    u = grids[0].scatter(whole)
    for grid, other in itertools.pairwise(grids):
        u = grid.redistribute(u, other)
        other.exchange(u)
        assert same(u, local(other, whole, 3))


@pytest.mark.ranks(1, 3)
def test_masks_travel_with_their_values(rw_comm):
    whole = np.ma.masked_less(np.arange(12.0).reshape(6, 2), 2)
    grid = rw.Decomposition((6, 2), halo=(1, 0), periodic=True, ranks=(0, 1))
    u = np.ma.masked_less(grid.scatter(whole.data + 10), 12).shrink_mask()  # some have no flags
    u[[0, -1]] = 0
    grid.exchange(u.shrink_mask())
    rows = np.arange(grid.slab.start[0] - 1, grid.slices[0].stop + 1) % 6
    assert u.tolist() == (whole[rows] + 10).tolist()
    columns = rw.Decomposition((6, 2), ranks=(1, 0))
    gathered = columns.gather(grid.redistribute(grid.scatter(whole), columns))
    assert rw_comm.rank or gathered.tolist() == whole.tolist()


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("kind", [np.asarray, np.ma.asarray])
def test_a_view_of_some_fields_leaves_the_others_alone(kind):
    grid = rw.Decomposition(6, halo=1, periodic=True)
    dtype = np.dtype([("u", "f8"), ("h", "i2"), ("v", "f4", 2)], align=True)
    source, out = (kind(grid.zeros(dtype)) for _ in range(2))
    cells = np.arange(grid.slices[0].start - 1, grid.slices[0].stop + 1) % 6
    source["u"], source["h"], source["v"], out["h"] = cells, 1, cells[:, None], 7
    grid.redistribute(source[["u", "v"]], grid, out=out[["u", "v"]])
    out["h"][grid.interior] += 1
    grid.exchange(out[["u", "v"]])
    assert out["h"].tolist() == [7, *[8] * (len(cells) - 2), 7]
    assert out["u"].tolist() == out["v"][:, 1].tolist() == cells.tolist()


@pytest.mark.ranks(2, 4)
def test_each_neighbour_gets_one_message(rw_comm):
    grid = rw.Decomposition((40, 40), halo=2, periodic=True, ranks=(0, 1))
    fields = [grid.zeros(dtype) for dtype in ("f8", "f4", "c16", "u1", "i8")]
    grid.exchange(fields[0])
    before = rw_comm.traffic
    grid.exchange(*fields)
    neighbours = min(rw_comm.size - 1, 2)
    # A rank that waits long also asks its neighbours why.
    assert rw_comm.traffic.messages - before.messages in (neighbours, 2 * neighbours)


@pytest.mark.ranks(1, 2, 3)
def test_exchanges_nest_and_send_the_values_of_their_start():
    grid = rw.Decomposition(7, halo=1, periodic=True)
    whole = np.arange(7.0)
    for _ in range(2):
        u, v, w = (local(grid, whole + i) for i in range(3))
        with grid.exchanging(u), grid.exchanging(v):
            u[grid.interior] = -1
            grid.exchange(w)
        assert same(u[[0, -1]], local(grid, whole, 1)[[0, -1]])
        assert same(v, local(grid, whole + 1, 1)) and same(w, local(grid, whole + 2, 1))


@pytest.mark.ranks(2)
def test_threads_as_ranks(rw_comm):
    whole = np.arange(400 * 400.0).reshape(400, 400)

    def work(member):
        grid = rw.Decomposition(whole.shape, halo=2, periodic=True, comm=member)
        u = grid.scatter(whole)
        grid.exchange(u)
        return same(u, local(grid, whole, 2))

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(work, rw_comm.threads(2)))


@pytest.mark.ranks(1, 4)
def test_staggered_blocks_start_with_their_cells(rw_comm):
    grid = rw.Decomposition((3, 5), halo=1, ranks=(0, 1))
    faces = grid.staggered(0)
    last = rw_comm.rank == rw_comm.size - 1
    assert faces.shape == (4, 5) and faces.slab.start == grid.slab.start
    assert faces.slab.count == (grid.slab.count[0] + last, 5)
    assert faces.staggered(-1).shape == (4, 6) and copy.deepcopy(grid).shape == (3, 5)
    with pytest.raises(ValueError, match="axis is 2"):
        grid.staggered(2)


@pytest.mark.ranks(1, 6)
def test_along(rw_comm):
    grid = rw.Decomposition((8, 9), ranks=(min(2, rw_comm.size), 0))
    for axis in (0, 1, -1):
        line = grid.along(axis)
        assert (line.rank, line.size) == (grid.coords[axis], grid.ranks[axis])
        assert set(line.mpi.allgather(grid.coords[axis - 1])) == {grid.coords[axis - 1]}
    if rw_comm.size > 1:
        with pytest.raises(rw.MismatchError, match="along"):
            grid.along(rw_comm.rank % 2)


@pytest.mark.ranks(4)
def test_a_cartesian_communicator_is_followed(rw_comm):
    cart = rw_comm.mpi.Create_cart((1, 4), periods=(False, True))
    for comm in (cart, rw.Comm(cart)):
        grid = rw.Decomposition((400, 8), halo=1, comm=comm)
        assert (grid.ranks, grid.periodic) == ((1, 4), (False, True))
        assert list(grid.coords) == cart.coords
    for options in ({"ranks": (4, 1)}, {"periodic": False}):
        with pytest.raises(ValueError, match="Cartesian"):
            rw.Decomposition((400, 8), comm=cart, **options)
    with pytest.raises(ValueError, match="3 axes"):
        rw.Decomposition((9, 9, 9), comm=cart)
    assert rw.Decomposition((9, 9, 9), ranks=(1, 1, 4), periodic=True, comm=cart).ranks[2] == 4
    with pytest.raises(ValueError, match="another communicator"):
        grid.redistribute(grid.zeros(), rw.Decomposition((400, 8)))
    cart.Free()


def read_only(u):
    u.flags.writeable = False
    return u


WRONG = {
    "shape": (lambda grid, u: grid.exchange(u[1:]), ValueError, r"must end in \(4, 600\)"),
    "type": (lambda grid, u: grid.exchange(u.astype("f4")), rw.MismatchError, "float32"),
    "opaque type": (lambda grid, u: grid.exchange(u.astype(">f8")), rw.MismatchError, ">f8"),
    "axes": (lambda grid, u: grid.exchange(np.stack([u] * 20)), rw.MismatchError, r"\[20\]"),
    "corners": (lambda grid, u: grid.exchange(u, corners=False), rw.MismatchError, "corners"),
    "flag": (lambda grid, u: grid.exchange(u, corners="no"), TypeError, "corners"),
    "list": (lambda grid, u: grid.exchange([u]), TypeError, "not list"),
    "objects": (lambda grid, u: grid.exchange(u.astype("O")), TypeError, "object"),
    "read-only": (lambda grid, u: grid.exchange(read_only(u)), ValueError, "read-only"),
    "call": (lambda grid, u: grid.gather(u), rw.MismatchError, "exchange"),
}


@pytest.mark.ranks(2, 5)
@pytest.mark.parametrize("case", WRONG)
def test_a_fault_of_one_rank_raises_on_all(rw_comm, case):
    wrong, kind, words = WRONG[case]
    whole = np.arange(2 * rw_comm.size * 600.0).reshape(-1, 600)
    grid = rw.Decomposition(whole.shape, halo=(1, 0), ranks=(0, 1))
    for good_steps in (0, 3):
        with pytest.raises(kind, match=words) as caught:
            for step in range(12):
                u = local(grid, whole + step)
                if step == good_steps and rw_comm.rank == 1:
                    wrong(grid, u)
                grid.exchange(u)
                assert same(u, local(grid, whole + step, 2))
        assert caught.value.rank in (1, 2) and (good_steps or step == 0)


@pytest.mark.ranks(4)
def test_an_exception_in_the_time_loop_ends_it_on_all_ranks(rw_comm):
    grid = rw.Decomposition(8, halo=1)
    u = grid.zeros()
    kind = ZeroDivisionError if rw_comm.rank == 0 else rw.PeerError
    with pytest.raises(kind), rw_comm.together():
        for step in range(-3, 100):
            with grid.exchanging(u):
                u[grid.interior] = 1 / (step if rw_comm.rank == 0 else 1)
    u = local(grid, np.arange(8.0))
    grid.exchange(u)
    assert same(u, local(grid, np.arange(8.0), 1))


@pytest.mark.ranks(2)
def test_wrong_arguments_of_moves(rw_comm):
    grid, odd = rw.Decomposition((4, 6), halo=1), rw_comm.rank == 1
    u = grid.zeros()
    for call, kind, words in [
        (lambda: grid.gather(u[grid.interior] if odd else u), ValueError, "local_shape"),
        (lambda: grid.gather(u, 2), ValueError, "root=2"),
        (lambda: grid.gather(u, rw_comm.rank), rw.MismatchError, "root"),
        (lambda: grid.gather(u.astype("f4") if odd else u), rw.MismatchError, "float32"),
        (lambda: grid.scatter(np.zeros((6, 4))), ValueError, r"\(4, 6\)"),
        (lambda: grid.scatter(None), TypeError, "whole"),
        (lambda: grid.redistribute(u, rw.Decomposition((4, 7))), ValueError, "same grid"),
        (lambda: grid.redistribute(u, grid, out=grid.zeros("f4")), TypeError, "float32"),
        (lambda: grid.redistribute(u, grid, out=np.stack([u, u])), ValueError, "leading"),
        (lambda: rw.Decomposition((4, 6), periodic=odd), rw.MismatchError, "periodic"),
        (lambda: rw.Decomposition((4, 6), halo=int(odd)), rw.MismatchError, "halo"),
        (lambda: rw.Decomposition((4, 6), periodic=[True]), ValueError, "periodic"),
        (lambda: rw.Decomposition((4, 6), periodic="x"), TypeError, "periodic"),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_a_rank_that_leaves_ends_the_others_exchanges(run_job):
    program = """
        import rankwise as rw

        grid = rw.Decomposition(12, halo=1)
        u = grid.zeros()
        try:
            for step in range(5 if grid.coords == (0,) else 1000):
                grid.exchange(u)
        except rw.RankExited as error:
            print("left", error.rank, step >= 5 - grid.coords[0], flush=True)
    """
    job = run_job(program, 4)
    assert job.status == 0 and job.stdout.count("left 0 True") == 3, job.stdout + job.stderr
