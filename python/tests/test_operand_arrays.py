"""The collectives on arrays, against NumPy. Every rank can make every rank's input."""

import array
import collections
import functools
import math
import operator

import numpy as np
import pyarrow as pa
import pytest

from operand_checks import assert_at_root, assert_same, everywhere

DTYPES = [np.dtype(code) for code in "?bhiqBHIQfdFD"]
UFUNCS = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "band": np.bitwise_and,
    "bor": np.bitwise_or,
    "bxor": np.bitwise_xor,
}
SHAPES = [(0,), (1,), (3, 0), (7, 2), (4, 3, 2), (4099,), (301, 7)]


def draw(rng, shape, dtype):
    """Integers use their whole range. Floats are small whole numbers, exact in any order."""
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.integers(-3, 4, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.integers(-3, 4, shape)
    return values > 0 if dtype.kind == "b" else values.astype(dtype)


def relaid(x, layout):
    """A copy with other strides."""
    match layout % 4:
        case 1:
            return np.array(x, order="F")
        case 2:
            return np.repeat(x, 2, axis=-1)[..., ::2]
        case 3:
            return x[::-1].copy()[::-1]
    return x.copy()


def random_counts(rng, rows, ranks):
    return np.diff([0, *sorted(rng.integers(0, rows + 1, ranks - 1)), rows]).tolist()


def block(x, counts, rank):
    return np.split(x, np.cumsum(counts)[:-1])[rank]


def tree_sum(inputs):
    if len(inputs) == 1:
        return inputs[0]
    half = 2 ** ((len(inputs) - 1).bit_length() - 1)
    return tree_sum(inputs[:half]) + tree_sum(inputs[half:])


def check_reductions(comm, rng, inputs, op, want):
    layout, root, compress = (
        rng.integers(4) + comm.rank,
        rng.integers(comm.size),
        rng.random() < 0.3,
    )
    x = relaid(inputs[comm.rank], layout)
    assert_same(comm.allreduce(x, op, compress=compress), want)
    assert_at_root(comm, root, comm.reduce(x, op, root, compress=compress), want)
    assert_same(comm.reduce_scatter(x, op), np.array_split(want, comm.size)[comm.rank])
    counts = random_counts(rng, len(want), comm.size)
    out = relaid(np.zeros_like(block(want, counts, comm.rank)), layout + 1)
    assert comm.reduce_scatter(x, op, counts, out=out, compress=compress) is out
    assert_same(out, block(want, counts, comm.rank))
    assert_same(x, inputs[comm.rank])
    if x.dtype == want.dtype:
        assert comm.allreduce(x, op, out=x) is x
        assert_same(x, want)


def builtin_operators(comm):
    rng = np.random.default_rng(1)
    for dtype in DTYPES:
        for name, ufunc in UFUNCS.items():
            shape = SHAPES[rng.integers(len(SHAPES))]
            inputs = [draw(rng, shape, dtype) for _ in range(comm.size)]
            if dtype.kind in ("fc" if name[0] == "b" else "c" if name[0] == "m" else ""):
                with pytest.raises(TypeError, match=name):
                    comm.allreduce(inputs[comm.rank], name)
                continue
            if dtype.kind in "iu" and name == "sum":
                inputs = [x // 8 for x in inputs]
            elif dtype.kind in "iu" and name == "prod":
                inputs = [
                    x % 4 - (2 if dtype.kind == "i" else 0) if i < 4 else x % 2
                    for i, x in enumerate(inputs)
                ]
            wide = np.int64 if dtype.kind == "b" and name in ("sum", "prod") else dtype
            check_reductions(comm, rng, inputs, name, ufunc.reduce(inputs, dtype=wide))


def ufuncs_and_functions(comm):
    def horner(a, b):
        a *= 3  # a function may change its first argument
        return a + b

    rng = np.random.default_rng(2)
    for shape in SHAPES:
        inputs = [draw(rng, shape, np.dtype("i4")) for _ in range(comm.size)]
        for op in (np.gcd, np.subtract, np.maximum, horner):
            want = functools.reduce(op, [x.copy() for x in inputs])
            check_reductions(comm, rng, inputs, op, want)
        check_reductions(comm, rng, inputs, np.logical_xor, np.logical_xor.reduce(inputs))
    inputs = [draw(rng, (3, 3), np.dtype("f8")) for _ in range(comm.size)]
    check_reductions(comm, rng, inputs, np.matmul, functools.reduce(np.matmul, inputs))
    joined = comm.allreduce(np.full(comm.rank, comm.rank), "concat")
    assert_same(joined, np.repeat(range(comm.size), range(comm.size)))


def nan_and_signed_zero(comm):
    for n in (3, 3000):
        for holder in {0, comm.size - 1}:
            x = np.zeros(n) if comm.rank != holder else np.resize([np.nan, -0.0, 0.0], n)
            low, high = comm.allreduce(x, "min"), comm.allreduce(-x, "max")
            assert np.isnan(low[::3]).all() and np.isnan(high[::3]).all()
            assert np.signbit(low[1::3]).all() and not np.signbit(high[1::3]).any()


def located_extremes(comm):
    rng = np.random.default_rng(3)
    for dtype, n in (("f4", 5), ("f8", 900), ("i2", 900), ("u8", 5), ("?", 5), ("f8", 0)):
        values = rng.integers(0, 3, (comm.size, n)).astype(dtype)
        if values.dtype.kind == "f":
            values[values == 1] = np.nan
        places = rng.permuted(
            np.arange(comm.size * n, dtype="i4").reshape(comm.size, n) - 9, axis=0
        )
        by_place = np.argsort(places, axis=0)
        ordered = [np.take_along_axis(a, by_place, 0) for a in (values, places)]
        pair = values[comm.rank], places[comm.rank]
        for op, pick in (("maxloc", np.argmax), ("minloc", np.argmin)):
            want = [a[pick(ordered[0], axis=0), np.arange(n)] for a in ordered]
            for got, whole in zip(comm.allreduce(pair, op), want, strict=True):
                assert_same(got, whole)
            for got, whole in zip(comm.reduce_scatter(pair, op), want, strict=True):
                assert_same(got, np.array_split(whole, comm.size)[comm.rank])
            assert (comm.reduce(pair, op) is None) == (comm.rank != 0)
    assert comm.allreduce((np.ones(2), comm.rank), "maxloc")[1].tolist() == [0, 0]


def moves(comm):
    rng = np.random.default_rng(4)
    for dtype in DTYPES:
        for shape in (SHAPES[rng.integers(len(SHAPES))], (9000,)):
            whole, root = draw(rng, shape, dtype), rng.integers(comm.size)
            layout, options = rng.integers(4) + comm.rank, {"compress": rng.random() < 0.3}
            counts = random_counts(rng, len(whole), comm.size)
            mine = relaid(block(whole, counts, comm.rank), layout)
            at_root = relaid(whole, layout) if comm.rank == root else None
            assert_same(comm.bcast(at_root, root, **options), whole)
            assert_same(comm.allgather(mine, **options), whole)
            assert_at_root(comm, root, comm.gather(mine, root, **options), whole)
            assert_same(comm.scatter(at_root, root, counts, **options), mine)
            assert_same(comm.scatter(at_root, root), np.array_split(whole, comm.size)[comm.rank])

            outs = [relaid(np.zeros_like(x), layout + 1) for x in (whole, whole, mine)]
            assert comm.bcast(at_root, root, out=outs[0]) is outs[0]
            own_rows = block(outs[1], counts, comm.rank)
            own_rows[...] = mine
            assert comm.allgather(own_rows, out=outs[1]) is outs[1]
            assert comm.scatter(at_root, root, counts, out=outs[2]) is outs[2]
            for out, want in zip(outs, (whole, whole, mine), strict=True):
                assert_same(out, want)


def ranges_in_place(comm):
    rng = np.random.default_rng(5)
    for layout, shape in enumerate(SHAPES):
        inputs = [draw(rng, shape, np.dtype("i2")) for _ in range(comm.size)]
        ranges = np.sort(rng.integers(0, shape[0] + 1, 2 * comm.size)).reshape(-1, 2)
        root, rows = rng.integers(comm.size), [slice(*pair) for pair in ranges]
        gathered, scattered = inputs[comm.rank].copy(), inputs[comm.rank].copy()
        for rank, source in enumerate(inputs):
            gathered[rows[rank]] = source[rows[rank]]
        scattered[rows[comm.rank]] = inputs[root][rows[comm.rank]]

        a, b, c = (relaid(inputs[comm.rank], layout) for _ in range(3))
        assert comm.allgather(a, ranges=ranges) is a
        assert comm.scatter(b, root, ranges=ranges, compress=True) is b
        assert comm.gather(c, root, ranges=ranges) is (c if comm.rank == root else None)
        assert_same(a, gathered)
        assert_same(b, scattered)
        assert_same(c, gathered if comm.rank == root else inputs[comm.rank])


def other_kinds_of_array(comm):
    n = comm.size
    assert comm.allreduce(array.array("i", [1, 2])) == array.array("i", [n, 2 * n])
    assert comm.allgather(bytearray(b"ab")) == bytearray(b"ab" * n)
    assert type(comm.bcast(bytearray(b"ab") if comm.rank == 0 else None)) is bytearray
    assert comm.allreduce(memoryview(array.array("d", [1.5]))).tolist() == [1.5 * n]
    assert_same(comm.allreduce(np.array(2, "i1")), np.array(2 * n, "i1"))
    assert_same(comm.allgather(np.array(comm.rank)), np.arange(n))
    assert_same(comm.allreduce(np.ones(3, ">f4")), np.full(3, n, "f4"))
    assert_same(comm.allreduce(np.broadcast_to(1.0, (900, 2))), np.full((900, 2), float(n)))
    assert_same(comm.allreduce(np.array([2, 0], "u1").view(bool)), np.array([n, 0]))

    words = np.array(["x" * rank for rank in range(1, n + 1)])
    assert_same(comm.allgather(np.array(["x" * (comm.rank + 1)])), words)
    days = np.arange(7).astype("datetime64[D]")
    assert_same(comm.bcast(days), days)
    assert_same(comm.scatter(days), np.array_split(days, n)[comm.rank])
    assert comm.allgather(np.ma.array([1, 2], mask=[0, 1])).tolist() == [1, None] * n


def exact_sums(comm):
    rng = np.random.default_rng(6)
    for n in (0, 1, 50, 70_000):
        values = rng.normal(size=n) * 10.0 ** rng.integers(-30, 30, n)
        values = rng.permutation([*values, *-values[::2]])
        mine = block(values, random_counts(rng, len(values), comm.size), comm.rank)
        assert comm.fsum(relaid(mine, n + comm.rank)) == math.fsum(values)
        assert comm.fsum(mine.astype("f4")) == math.fsum(values.astype("f4"))
        assert comm.fsum(iter(mine.tolist())) == math.fsum(values)
    assert comm.fsum(0.1) == math.fsum([0.1] * comm.size)
    assert comm.fsum(np.array([[2**53 + 1, 3]])) == math.fsum([2**53 + 1, 3] * comm.size)
    assert math.isnan(comm.fsum(math.nan if comm.rank == 0 else 1))
    with pytest.raises(ValueError, match="inf"):
        comm.fsum([math.inf, -math.inf])
    with pytest.raises(OverflowError):
        comm.fsum([1.7e308] * 2)


def exact_sums_along_axes(comm):
    rng = np.random.default_rng(7)
    for shape, axis in (((4, 50), 1), ((9000, 3), 0), ((2, 9, 700), (-2, 0)), ((3, 0), -1)):
        whole = rng.normal(size=shape) * 10.0 ** rng.integers(-20, 20, shape)
        axes = np.atleast_1d(axis) % whole.ndim
        mine = np.array_split(whole, comm.size, axes[0])[comm.rank]
        rows = np.moveaxis(whole, axes, range(-len(axes), 0))
        want = np.array([math.fsum(row.flat) for row in rows])
        assert_same(comm.fsum(relaid(mine, comm.rank), axis=axis), want)
    assert_same(comm.fsum(np.full((2, 1), 3, "i1"), axis=()), np.full((2, 1), 3.0 * comm.size))
    assert comm.fsum(np.ones(2), axis=0) == 2 * comm.size


def scans(comm):
    def check(values, op, function, compare=assert_same):
        rank = comm.rank
        compare(comm.scan(values[rank], op), functools.reduce(function, values[: rank + 1]))
        before = comm.scan(values[rank], op, exclusive=True)
        if rank == 0:
            assert before is None
        else:
            compare(before, functools.reduce(function, values[:rank]))

    def assert_equal(got, want):
        assert (got, type(got)) == (want, type(want))

    rng, ranks = np.random.default_rng(8), range(comm.size)
    for shape in SHAPES:
        inputs = [draw(rng, shape, np.dtype("i4")) // 8 for _ in ranks]
        for op in (np.add, np.maximum, np.subtract, np.gcd):
            check([abs(x) for x in inputs], op, op)
    check([np.arange(rank) for rank in ranks], "concat", np.append)
    check([2**70 + rank for rank in ranks], "sum", operator.add, assert_equal)
    check([[rank] * 900 for rank in ranks], "concat", operator.add, assert_equal)
    check([str(rank) * 900 for rank in ranks], "({} {})".format, "({} {})".format, assert_equal)
    counters = [collections.Counter({"all": 1, rank: 2}) for rank in ranks]
    check(counters, "sum", operator.add, assert_equal)
    x = np.ones(5000)
    assert comm.scan(x, exclusive=True, out=x) is (x if comm.rank else None)
    assert (x == max(comm.rank, 1)).all()


def all_to_all(comm):
    def part(sender, receiver):
        turn = sender + 2 * receiver
        numbers = np.arange(turn * 700, dtype=DTYPES[1 + turn % 12])
        return [numbers[::-1], None, {"from": sender}, pa.table({"v": [turn]}), numbers][turn % 5]

    for compress in (False, True):
        parts = [part(comm.rank, rank) for rank in range(comm.size)]
        for sender, got in enumerate(comm.alltoall(parts, compress=compress)):
            want = part(sender, comm.rank)
            if isinstance(want, np.ndarray):
                assert_same(got, want)
                assert got.flags.writeable and got.flags.aligned
                assert not np.shares_memory(got, parts[sender])
            else:
                assert got == want


test_on_ranks, test_on_threads = everywhere(
    builtin_operators,
    ufuncs_and_functions,
    nan_and_signed_zero,
    located_extremes,
    moves,
    ranges_in_place,
    other_kinds_of_array,
    exact_sums,
    exact_sums_along_axes,
    scans,
    all_to_all,
)


@pytest.mark.ranks(2, 3, 5)
@pytest.mark.parametrize("n", [10, 5000, 400_001])
def test_floats_are_added_along_one_tree_at_any_size(rw_comm, n):
    rng = np.random.default_rng(n)
    inputs = [rng.normal(size=n) * 10.0 ** rng.integers(-8, 8, n) for _ in range(rw_comm.size)]
    want, mine = tree_sum(inputs), inputs[rw_comm.rank]
    check_reductions(rw_comm, rng, inputs, "sum", want)
    assert_same(rw_comm.scan(mine), tree_sum(inputs[: rw_comm.rank + 1]))
    for i in range(10):
        assert rw_comm.allreduce(float(mine[i])) == rw_comm.allreduce(mine[i]) == want[i]


@pytest.mark.ranks(2)
def test_the_short_and_the_general_path_meet(rw_comm):
    x = np.arange(3.0)
    assert_same(np.asarray(rw_comm.allreduce(x.data if rw_comm.rank else x)), 2 * x)
