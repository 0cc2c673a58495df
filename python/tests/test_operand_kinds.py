"""Integers of any width, masked arrays and labelled data give the right answer or an error."""

import array
from collections import Counter, deque
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rankwise as rw
from operand_checks import assert_same

pytestmark = pytest.mark.ranks(1, 2, 3, 5)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_an_integer_that_does_not_fit_is_an_error(rw_comm, dtype):
    comm, most = rw_comm, np.iinfo(dtype).max
    for op, neutral, nudge in (("sum", 0, 1), ("prod", 1, 2)):
        for n in (1, 3000):
            x = np.full(n, neutral, dtype)
            x[-1] = most if comm.rank == 0 else neutral
            assert comm.allreduce(x, op)[-1] == comm.allreduce(x[-1], op) == most
            if comm.size == 1:
                continue
            x[-1] = nudge if comm.rank == comm.size - 1 else x[-1]
            before = x.copy()
            with pytest.raises(OverflowError, match=rf"{op} at index \({n - 1}\).*{x.dtype}"):
                comm.allreduce(x, op, out=x)
            assert_same(x, before)
            for call in (comm.reduce, comm.reduce_scatter, comm.scan):
                with pytest.raises(OverflowError):
                    call(x, op)
        if comm.size > 1:
            with pytest.raises(OverflowError, match=str(x.dtype)):
                comm.reduce_scatter([x] * comm.size, op)
        for call in (comm.allreduce, comm.reduce, comm.scan) if comm.size > 1 else ():
            with pytest.raises(OverflowError, match=str(x.dtype)):
                call(x[-1], op)


def test_only_the_whole_result_must_fit(rw_comm):
    if rw_comm.size > 2:
        for op, values, want in (
            ("sum", [100, 100, -100, 0, 0], 100),
            ("prod", [99, 9, 0, 9, 9], 0),
        ):
            mine = np.int8(values[rw_comm.rank])
            assert rw_comm.allreduce(mine, op) == want
            assert_same(rw_comm.allreduce(np.full(2, mine), op), np.full(2, want, "i1"))


@pytest.mark.parametrize("n", [2, 3000])
def test_integers_of_different_widths_widen(rw_comm, n):
    comm, size = rw_comm, rw_comm.size
    for narrow, wide, common in (("i4", "i8", "i8"), ("u1", "i1", "i2"), ("u2", "u8", "u8")):
        x = np.full(n, 100, narrow if comm.rank == 0 else wide)
        common = common if size > 1 else narrow
        want = np.full(n, 100 * size, common)
        assert_same(comm.allreduce(x), want)
        assert_same(comm.allreduce(x, out=np.empty_like(want)), want)
        assert_same(comm.allreduce(x, np.gcd), np.full(n, 100, common))
        assert_same(comm.allreduce((x, 0), "maxloc")[0], np.full(n, 100, common))
        assert_same(comm.reduce_scatter(x), np.array_split(want, size)[comm.rank])
        assert_same(comm.allgather(x), np.full(n * size, 100, common))
        assert_same(np.asarray(comm.allreduce(x[0])), want[0, ...])
    if size > 1:
        with pytest.raises(rw.MismatchError, match="dtype"):
            comm.allreduce(np.ones(n, "u8" if comm.rank else "i1"))
        x = np.ones(n, "i8" if comm.rank else "i4")
        with pytest.raises(TypeError, match="out holds int32, but the result is int64"):
            comm.allreduce(x, out=x)


def assert_same_masked(got, want):
    assert type(got) is np.ma.MaskedArray
    assert got.tolist() == want.tolist()


@pytest.mark.parametrize("dtype", ["f4", "i2", "u1", "?"])
def test_masked_elements_are_skipped(rw_comm, dtype):
    comm, rng = rw_comm, np.random.default_rng(1)
    stack = np.ma.array(rng.integers(0, 3, (comm.size, 40, 2)).astype(dtype))
    stack[rng.random(stack.shape) < 0.6] = np.ma.masked
    x = stack[comm.rank]
    for op in ("sum", "prod", "max", "min"):
        want = getattr(stack, op)(axis=0)
        assert want.mask.any()
        assert_same_masked(comm.allreduce(x, op), want)
        assert_same_masked(comm.reduce_scatter(x, op), np.array_split(want, comm.size)[comm.rank])
        assert_same_masked(comm.scan(x, op), getattr(stack[: comm.rank + 1], op)(axis=0))
        assert (comm.reduce(x, op) is None) == (comm.rank > 0)
    assert_same_masked(comm.allreduce(x, np.fmax), stack.max(axis=0))
    assert_same_masked(comm.allreduce({"k": x}, "min")["k"], stack.min(axis=0))
    assert_same_masked(comm.fsum(x, axis=1), stack.sum(axis=(0, 2)))
    assert comm.fsum(x) == stack.sum()
    _, where = comm.allreduce((x, comm.rank), "minloc")
    lowest = np.ma.array(stack.astype("f8").argmin(axis=0), mask=stack.mask.all(axis=0))
    assert_same_masked(where, lowest)

    with pytest.raises(TypeError, match="out must be a masked array"):
        comm.allreduce(x, "max", out=np.empty_like(x.data))
    out = x.copy()
    assert comm.allreduce(out, "max", out=out) is out
    assert_same_masked(out, stack.max(axis=0))
    assert not comm.allreduce(x.data, "max", out=out).mask.any()


def test_one_masked_rank_among_plain_ones(rw_comm):
    x = np.ones(2) if rw_comm.rank else np.ma.array([1.0, 99.0], mask=[False, True])
    assert rw_comm.allreduce(x).tolist() == [rw_comm.size, rw_comm.size - 1 or None]
    total = rw_comm.allreduce(x[1:].max())
    assert total == rw_comm.size - 1 if rw_comm.size > 1 else total is np.ma.masked


def test_other_libraries_integers_do_not_wrap(rw_comm):
    import polars as pl
    import xarray as xr
    from scipy import sparse

    for make, first in [
        (lambda v: pl.Series([v, None], dtype=pl.Int32), lambda x: x[0]),
        (lambda v: {0: pd.Series([v], dtype="i4")}, lambda x: x[0][0]),
        (lambda v: {0: xr.Dataset({"n": ("x", np.int32([v]))})}, lambda x: x[0]["n"][0]),
        (lambda v: sparse.csr_array(np.int32([[v, 0]])), lambda x: x[0, 0]),
    ]:
        assert first(rw_comm.allreduce(make(3))) == 3 * rw_comm.size
        if rw_comm.size > 1:
            with pytest.raises(OverflowError, match="int32"):
                rw_comm.allreduce(make(1_500_000_000))


def test_sums_of_objects_lose_nothing(rw_comm):
    comm, size = rw_comm, rw_comm.size
    cents = comm.allreduce(Decimal("0.01") if comm.rank else Decimal("1" * 30))
    assert cents == Decimal(f"{'1' * 30}.0{size - 1}")
    counts = comm.allreduce({0: Counter(lost=-1, none=0, won=2)})[0]
    assert dict(counts) == {"lost": -size, "none": 0, "won": 2 * size}
    for nothing in (pd.NA, pa.scalar(None, pa.int64())):
        assert comm.allreduce(nothing if comm.rank < size - 1 else 4, "max") == 4
    for sequence in (array.array("d", [1]), deque([1]), bytearray(1)):
        with pytest.raises(TypeError, match="not defined"):
            comm.allreduce({0: sequence})


@pytest.mark.ranks(2, 3)
def test_times_do_not_wrap(rw_comm):
    comm = rw_comm
    with pytest.raises(OverflowError):
        comm.allreduce(np.timedelta64(2**62 + 5, "ns"))
    with pytest.raises(OverflowError):
        comm.allreduce(np.datetime64("2020", "ns") if comm.rank else np.datetime64("3000"), "max")
    mine = np.array([1, "NaT"], "m8[ms]" if comm.rank else "m8[s]")
    expected = np.array([999 + comm.size, "NaT"], "m8[ms]")
    np.testing.assert_array_equal(comm.allreduce({0: mine})[0], expected, strict=True)
    latest = comm.allreduce(pd.to_datetime([f"202{comm.rank}"]), "max")
    assert latest.year.tolist() == [2019 + comm.size]


@pytest.mark.ranks(2, 3)
def test_xarray_values_are_neither_broadcast_nor_dropped(rw_comm):
    import xarray as xr

    comm, mine = rw_comm, "ab"[rw_comm.rank > 0]
    for value in (xr.Variable(mine, [1, 2]), xr.Dataset({"all": 1, mine: 2})):
        with pytest.raises(rw.MismatchError, match="different labels"):
            comm.allreduce({0: value})
    field = xr.Variable(("x", "y"), np.arange(6).reshape(2, 3))
    assert comm.allreduce(field.T if comm.rank else field).equals(field * comm.size)


def test_a_series_is_reduced_by_label(rw_comm):
    comm, size = rw_comm, rw_comm.size
    same = pd.Series([1.5, 2.0], ["b", "a"], name="euros")
    pd.testing.assert_series_equal(comm.allreduce(same), same * size)
    if size == 1:
        return

    def series(rank, dtype):
        labels = pd.Index(["all", f"r{rank}", "all", None][: 0 if rank == 2 else 4], name="shop")
        values = [2**53, rank, 1, 7] if dtype == "int64" else [1, None, 2, 7]
        return pd.Series(values[: len(labels)], labels, dtype, "n")

    for dtype in ("int64", "Int64"):
        mine, whole = series(comm.rank, dtype), pd.concat([series(r, dtype) for r in range(size)])
        want = whole.groupby("shop", dropna=False).sum(min_count=1)
        pd.testing.assert_series_equal(comm.allreduce(mine), want, check_index_type=False)
        assert (comm.reduce(mine) is None) == (comm.rank > 0)
        shares = comm.allgather(comm.reduce_scatter(mine))
        assert sum(map(len, shares)) == len(want)
        assert sum(share.sum() for share in shares) == want.sum()
        frame = comm.allreduce(pd.DataFrame({"n": mine}))
        pd.testing.assert_frame_equal(frame, want.to_frame(), check_index_type=False)
    pairs = pd.Series([1], pd.MultiIndex.from_tuples([("a", comm.rank % 2)], names=["x", "y"]))
    assert comm.allreduce(pairs).to_dict() == {("a", 0): (size + 1) // 2, ("a", 1): size // 2}
    with pytest.raises(OverflowError):
        comm.allreduce(pd.Series([1_500_000_000], dtype="int32"))
    with pytest.raises(rw.MismatchError, match="labels"):
        comm.allreduce({"k": pd.Series([1], [comm.rank])})


def test_xarray_data_keeps_its_kind_and_must_lie_in_one_place(rw_comm):
    xr = pytest.importorskip("xarray")
    comm, size = rw_comm, rw_comm.size
    coords = {"y": [10.0, 20.0], "x": np.arange(3), "height": 2.0}
    field = xr.DataArray(np.arange(6.0).reshape(2, 3), coords, ["y", "x"], "t", {"units": "K"})
    data = xr.Dataset({"t": field, "n": ("x", [1, 2, 3]), "total": 1}, attrs={"title": "a"})
    with xr.set_options(keep_attrs=True):
        xr.testing.assert_identical(comm.allreduce(data), data * size)
        turned = field.T if comm.rank else field
        xr.testing.assert_identical(comm.allreduce(turned), turned * size)
        xr.testing.assert_identical(comm.scan(field), field * (comm.rank + 1))
    assert (comm.reduce(data, "max") is None) == (comm.rank > 0)
    if size == 1:
        return
    assert "member" not in comm.allreduce(field.assign_coords(member=comm.rank)).coords
    for odd, words in (
        (lambda x: x.assign_coords(y=[20.0, 10.0]), "coordinate 'y'"),
        (lambda x: x.assign_coords(lon=("x", [1, 2, 3])), "coordinates"),
        (lambda x: x.isel(x=slice(2)), "dimensions"),
    ):
        for x in (field, data):
            with pytest.raises(rw.MismatchError, match=words):
                comm.allreduce(odd(x) if comm.rank else x)
    with pytest.raises(rw.MismatchError, match="variables"):
        comm.allreduce(data.drop_vars("n") if comm.rank else data)


def test_an_immutable_out_is_refused_on_all_ranks(rw_comm):
    out = pa.array([0.0]) if rw_comm.rank == 0 else np.zeros(1)
    with pytest.raises(ValueError, match="read-only"):
        rw_comm.allreduce(np.ones(1), out=out)
    assert out.tolist() == [0.0]
