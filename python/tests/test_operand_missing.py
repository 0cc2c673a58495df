"""What is masked or null never counts as a value, and labels and categories keep their meaning."""

import datetime
import functools
import zoneinfo
from concurrent.futures import ThreadPoolExecutor

import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from scipy import sparse

import rankwise as rw

pytestmark = pytest.mark.ranks(1, 2, 3)

LARGE = 2**53 + 1  # a float would round it


def test_a_variable_keeps_its_mask(rw_comm, tmp_path):
    path = tmp_path / f"{rw_comm.rank}.nc"
    with netCDF4.Dataset(path, "w") as f:
        f.createDimension("x", 3)
        f.createVariable("v", "i4", "x", fill_value=1)[:] = np.ma.array([0, 5, 2], mask=[0, 1, 0])
    path, grid = rw_comm.bcast(path), rw.Decomposition(3)
    with rw.NcFile(path) as ours, netCDF4.Dataset(path) as theirs:
        for v in (ours["v"], theirs["v"]):
            assert rw_comm.fsum(v) == 2 * rw_comm.size
            assert grid.scatter(v).tolist() == [0, None, 2][grid.slices[0]]
            assert grid.scatter([v, v]).tolist() == [[0, None, 2][grid.slices[0]]] * 2
            with pytest.raises(TypeError, match="owned has missing values"):
                rw.IndexMap(v, 3)


def test_nulls_are_masked(rw_comm):
    values, grid, cells = [LARGE, None, -LARGE], rw.Decomposition(3), rw.Decomposition((3, 1))
    series = pd.Series(values, dtype="Int64")
    listed = [LARGE, np.ma.masked, -LARGE]
    for column in (series, series.array, pl.Series(values), pa.array(values), listed):
        assert rw_comm.fsum(column) == 0
        assert grid.scatter(column).tolist() == values[grid.slices[0]]
    nested = [[item] for item in listed]
    for table in (series.to_frame(), pl.DataFrame({"a": values}), pa.table({"a": values}), nested):
        assert cells.scatter(table).tolist() == [
            [value][cells.slices[1]] for value in values[cells.slices[0]]
        ]
    assert rw_comm.fsum(pd.DataFrame({"a": series, "b": 0.5})) == 1.5 * rw_comm.size
    assert rw_comm.fsum(iter([np.ma.masked, 2])) == 2 * rw_comm.size
    assert (
        rw_comm.fsum(pa.array([True, False]))
        == rw_comm.fsum(pa.chunked_array([[1, None]]))
        == rw_comm.size
    )
    assert np.isnan(rw_comm.fsum(pd.Series([1.0, np.nan])))


def test_ordered_categories_compare_in_their_order(rw_comm):
    comm, level = rw_comm, pd.CategoricalDtype(["low", "mid", "high"], ordered=True)

    def series(rank, shared):
        values = [["mid", "high", "low"][rank], None, "high" if rank else None]
        return pd.Series(values, ["a", "b", "c" if shared else f"c{rank}"], level)

    for shared in (True, False):
        mine = series(comm.rank, shared)
        groups = pd.concat([series(rank, shared) for rank in range(comm.size)]).groupby(level=0)
        for op, want in (("max", groups.max()), ("min", groups.min()), (np.fmax, groups.max())):
            pd.testing.assert_series_equal(comm.allreduce(mine, op), want)
            pd.testing.assert_frame_equal(comm.allreduce(mine.to_frame(), op), want.to_frame())
        shares = pd.concat(comm.allgather(comm.reduce_scatter(mine, "max")))
        assert shares.sort_index().tolist() == groups.max().tolist()
    mine, want = series(comm.rank, True), [["mid", "high"][comm.size > 1], None]
    in_arrow = mine.astype(pd.ArrowDtype(pa.array(mine).type))
    assert pa.array(comm.allreduce(in_arrow, "max")).to_pylist()[:2] == want
    assert comm.allreduce(xr.Dataset({"v": ("x", mine.array)}), "max")["v"].values[0] == want[0]
    with pytest.raises(TypeError, match="to_pandas"):
        comm.allreduce(pl.Series(["low"], dtype=pl.Enum(["low"])), "max")
    if comm.size > 1:
        turned = mine.cat.reorder_categories(["high", "mid", "low"]) if comm.rank else mine
        with pytest.raises(rw.MismatchError, match="ordered categories"):
            comm.allreduce(turned, "max")


def test_a_shared_index_stays_with_its_repeats(rw_comm):
    columns = {"a": [1.0, 2.0], "b": pd.array([1, None]), "c": pd.array([None, None], "Float64")}
    frame = pd.DataFrame(columns, ["s", "s"])
    pd.testing.assert_frame_equal(rw_comm.allreduce(frame), frame * rw_comm.size)
    pd.testing.assert_series_equal(rw_comm.scan(frame["b"]), frame["b"] * (rw_comm.rank + 1))


def test_a_value_that_meets_no_other_is_reduced_too(rw_comm):
    comm, ranks = rw_comm, range(rw_comm.size)
    for op, want in ((np.logical_or, True), (np.logical_and, True), (np.hypot, -5)):
        assert comm.allreduce(pd.Series([-5], [comm.rank]), op).tolist() == [want] * comm.size
        assert comm.allreduce({comm.rank: -5}, op) == dict.fromkeys(ranks, want)
        alone = np.ma.array([-5] * comm.size, mask=[rank != comm.rank for rank in ranks])
        assert comm.allreduce(alone, op).tolist() == [want] * comm.size
        for x in (-5, np.array([-5])):
            first = comm.scan(x, op)
            assert comm.rank or first == want


def test_a_ufunc_that_only_claims_an_identity_is_folded_from_the_left(rw_comm):
    op = np.frompyfunc(lambda a, b: a - b, 2, 1, identity=0)
    members = rw_comm.size * 4

    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda m: m.allreduce(m.rank**2, op), rw_comm.threads(4)))
    assert totals == [functools.reduce(op, [rank**2 for rank in range(members)])] * 4


def test_maxloc_skips_masked_values(rw_comm):
    comm = rw_comm
    stack = np.ma.masked_less([[-1, -1, 4, -1], [3, -1, 4, -1], [2, -1, -1, 7]], 0)[: comm.size]
    for op, best, place in (
        ("maxloc", stack.max, stack.argmax),
        ("minloc", stack.min, stack.argmin),
    ):
        want = [best(0).tolist(), np.ma.array(place(0), mask=stack.mask.all(0)).tolist()]
        for i in range(4):
            pair = comm.allreduce((stack[comm.rank, i], comm.rank), op)
            assert [None if v is np.ma.masked else v for v in pair] == [want[0][i], want[1][i]]
        pair = comm.allreduce({"k": (stack[comm.rank], comm.rank)}, op)["k"]
        assert [part.tolist() for part in pair] == want
    with pytest.raises(ValueError, match="location is masked"):
        comm.allreduce((np.ones(4), stack[comm.rank]), "maxloc")


def test_the_fill_value_is_kept(rw_comm):
    comm, size = rw_comm, rw_comm.size
    is_last = comm.rank == size - 1
    x = np.ma.array(np.ones((size, 2)), mask=True, fill_value=-9 if is_last else None)
    grid, columns = rw.Decomposition(x.shape), rw.Decomposition(x.shape, ranks=(1, 0))
    u = grid.scatter(x, root=size - 1)
    for result in (
        comm.allreduce(x),
        comm.allreduce(x, np.hypot),
        comm.allreduce(x, "concat"),
        comm.allreduce((x, 0), "maxloc")[0],
        comm.allreduce({"k": x})["k"],
        comm.reduce_scatter(x),
        comm.scan(x),
        comm.fsum(x, axis=0),
        comm.allgather(x),
        comm.scatter(x, size - 1),
        u,
        grid.redistribute(u, columns),
        comm.bcast(grid.gather(u)),
    ):
        assert result.fill_value == -9 and (result.filled() == -9).all()
    assert comm.allreduce(x if is_last else x.data).fill_value == -9
    assert x.fill_value == (-9 if is_last else 1e20)


def test_parts_are_gathered_of_which_one_is_masked(rw_comm):
    grid = rw.Decomposition(rw_comm.size)
    is_last = rw_comm.rank == rw_comm.size - 1
    x = np.ma.array([5], mask=True, fill_value=-9) if is_last else np.array([1])
    want = [1] * (rw_comm.size - 1) + [-9]
    for whole in (grid.gather(x), rw_comm.gather(x)):
        assert whole is None if rw_comm.rank else whole.filled().tolist() == want
    assert rw_comm.allreduce(x, "concat").filled().tolist() == want
    assert rw_comm.allgather(x if is_last else x.astype("u1")).filled().tolist() == want


def test_out_takes_any_array_that_is_moved(rw_comm):
    comm, size = rw_comm, rw_comm.size
    x = np.ma.array([comm.rank, 7], mask=[comm.rank > 0, comm.rank == 0])
    assert comm.bcast(x, out=x) is x and x.tolist() == [0, None]
    whole = comm.allgather(x, out=np.ma.zeros(2 * size, int))
    assert whole.tolist() == [0, None] * size
    assert comm.scatter(whole, out=np.ma.ones(2, int)).tolist() == [0, None]
    assert comm.allgather(x.astype("i2" if comm.rank else "i8")).tolist() == whole.tolist()
    days = np.array([comm.rank], "M8[D]")
    assert comm.bcast(days, out=days).astype(int).tolist() == [0]

    out = np.ones(2, int) if comm.rank == size - 1 else np.ma.ones(2, int)
    with pytest.raises(TypeError, match="out must be a masked array"):
        comm.bcast(x, out=out)
    with pytest.raises(TypeError, match="out= is for arrays, but the root passed a list"):
        comm.bcast([1, 2], out=out if comm.rank == size - 1 else None)
    assert out.tolist() == [1, 1]


COLUMNS = {
    "pandas array": pd.array,
    "pandas index": lambda values: pd.Index(pd.array(values), name="n"),
    "pandas on Arrow": lambda values: pd.arrays.ArrowExtensionArray(pa.array(values)),
    "series": lambda values: pd.Series(pd.array(values), name="n"),
    "polars": lambda values: pl.Series("n", values),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_the_nulls_of_any_librarys_column_are_skipped(rw_comm, column):
    rank, size = rw_comm.rank, rw_comm.size
    numbers = [rank + 2, LARGE if rank == 0 else None, 7 if rank == size - 1 else None, None]
    flags = [True, True if rank == 0 else None, False if rank == size - 1 else None, None]
    for op, values, expected in [
        ("sum", numbers, [sum(range(2, size + 2)), LARGE, 7, None]),
        ("min", numbers, [2, LARGE, 7, None]),
        ("sum", flags, [size, 1, 0, None]),
    ]:
        mine = column(values)
        for total in (rw_comm.allreduce(mine, op), rw_comm.allreduce({0: mine}, op)[0]):
            assert pa.array(total).to_pylist() == expected
            assert getattr(total, "name", None) == getattr(mine, "name", None)


def test_columns_keep_their_times_and_truth(rw_comm):
    rank, last = rw_comm.rank, rw_comm.size - 1
    days = [datetime.date(2020, 1, day + 1) for day in (rank, last)]
    zone = zoneinfo.ZoneInfo("Asia/Tokyo")
    instants = [datetime.datetime(2020, 1, day + 1, tzinfo=zone) for day in (rank, last)]
    for mine, latest in (days, instants):
        column = pl.Series([mine, None])
        total = rw_comm.allreduce(column, "max")
        assert total.to_list() == [latest, None] and total.dtype == column.dtype
    for column in (pa.array, pl.Series, pd.array):
        total = rw_comm.allreduce(column([rank, 0, None]), np.logical_or)
        assert pa.array(total).to_pylist() == [last > 0, False, None]


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_in_a_dict_are_reduced_column_by_column(rw_comm, frame):
    mine = {"a": [1, 2], "b": [True, False]}
    total = rw_comm.allreduce({0: frame(mine)})[0]
    assert total.equals(frame({"a": [rw_comm.size, 2 * rw_comm.size], "b": [rw_comm.size, 0]}))
    with pytest.raises(rw.MismatchError, match="different"):
        rw_comm.allreduce({0: frame(mine if rw_comm.rank else dict(reversed(mine.items())))})
    with pytest.raises(OverflowError, match="int32"):
        rw_comm.allreduce({0: frame({"n": np.int32([1_500_000_000])})})


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("column", [pd.array, pd.Index, pl.Series])
def test_a_column_of_one_value_is_not_broadcast(rw_comm, column):
    for short in (0, rw_comm.size - 1):
        for other in (column, np.array):
            mine = other([1]) if rw_comm.rank == short else column([1, 2, 3])
            with pytest.raises(rw.MismatchError, match=r"shapes \(1,\) and \(3,\)"):
                rw_comm.allreduce({0: mine})


def test_bools_of_any_library_are_counted(rw_comm):
    flags, counts = [True, False], [rw_comm.size, 0]
    kinds = pd.Index, pd.array, pl.Series, functools.partial(xr.Variable, "x")
    for kind in kinds:
        assert np.asarray(rw_comm.allreduce(kind(flags))).tolist() == counts
    for kind in (pd.Series, xr.DataArray):
        assert rw_comm.allreduce({"hits": kind(flags)})["hits"].values.tolist() == counts
    assert rw_comm.allreduce({0: xr.Dataset({"n": ("x", flags)})})[0].n.values.tolist() == counts
    assert rw_comm.allreduce(sparse.csr_array([flags])).toarray().tolist() == [counts]


@pytest.mark.parametrize("first, dtype", [(2**60, "Int64"), (2**63, "UInt64"), (2**60, "category")])
@pytest.mark.parametrize("levels", [["id"], ["id", "n"]])
def test_long_labels_stay_exact_beside_a_missing_one(rw_comm, first, dtype, levels):
    ids = pd.array([first + rw_comm.rank + 1, None], "UInt64").astype(dtype)
    mine = pd.DataFrame({"id": ids, "n": 0, "v": 1}).set_index(levels)["v"]
    total = rw_comm.allreduce(mine)
    assert total.tolist() == [1] * rw_comm.size + [rw_comm.size]
    got = total.index.get_level_values("id")[:-1].tolist()
    assert got == [first + rank + 1 for rank in range(rw_comm.size)]


@pytest.mark.parametrize("others", [0, 20_000], ids=["few", "by owner"])
def test_all_nans_are_one_key(rw_comm, others):
    size = rw_comm.size
    mine = {float("nan"): 1, np.float32("nan"): 2, ("a", float("nan")): 5}
    mine |= dict.fromkeys(range(others), 1)
    want = {np.nan: 3, ("a", np.nan): 5} | dict.fromkeys(range(others), 1)
    assert rw_comm.allreduce(mine) == {key: size * value for key, value in want.items()}
    assert rw_comm.scan(mine) == {key: (rw_comm.rank + 1) * value for key, value in want.items()}
    assert rw_comm.allreduce(len(rw_comm.reduce_scatter(mine))) == len(want)
    assert rw_comm.allgather(mine, merge=True) == want | {np.nan: 2}
    assert rw_comm.allreduce(set(mine), "union") == set(want)
    assert rw_comm.allreduce(frozenset(mine), "intersection") == set(want)


@pytest.mark.ranks(2, 3)
def test_labelled_data_must_not_differ_in_meaning(rw_comm):
    is_last = rw_comm.rank == rw_comm.size - 1
    routes = pd.MultiIndex.from_tuples([(1, 2)], names=["to", "from"][:: 1 if is_last else -1])
    heat = xr.DataArray([1.0], dims="x", attrs={"units": "K" if is_last else "degC"})
    for x, message in [
        (pd.Series([1], routes), "the index levels are"),
        (pd.DataFrame({"n": [1]}, routes), "the index levels are"),
        (heat, "the units are 'degC' on one rank and 'K' on another"),
        (heat.to_dataset(name="t"), "the units of 't'"),
    ]:
        for operand in (x, {"key": x}):
            with pytest.raises(rw.MismatchError, match=message):
                rw_comm.allreduce(operand)
    # A rank may say nothing.
    assert rw_comm.allreduce(heat if is_last else heat.drop_attrs()).item() == rw_comm.size
    trips = rw_comm.allreduce(pd.Series([1], routes) if is_last else pd.Series([], dtype=int))
    assert trips.tolist() == [1]


def test_a_tree_is_reduced_dataset_by_dataset(rw_comm):
    tree = xr.DataTree.from_dict({"/ocean": xr.Dataset({"t": ("x", [1, 2])})})
    with pytest.raises(TypeError, match="map_over_datasets"):
        rw_comm.allreduce(tree)
    total = tree.map_over_datasets(rw_comm.allreduce)
    assert total["ocean/t"].values.tolist() == [rw_comm.size, 2 * rw_comm.size]


@pytest.mark.ranks(2, 3)
def test_another_ranks_type_changes_no_value(rw_comm):
    def on_rank_1(value, otherwise):
        return value if rw_comm.rank == 1 else otherwise

    ids = on_rank_1(np.array([LARGE]), np.array([]))
    assert rw_comm.allreduce({"ids": ids}, "concat")["ids"].tolist() == [LARGE]
    assert rw_comm.scan(ids, "concat").tolist() == ([LARGE] if rw_comm.rank else [])
    for other in (np.array([0.5]), np.array(["a"]), np.array([1], "u8")):
        with pytest.raises(rw.MismatchError, match="would turn an array of int64"):
            rw_comm.allreduce({"ids": on_rank_1(np.array([LARGE]), other)}, "concat")
    total = rw_comm.allreduce(on_rank_1(pd.Series({"a": LARGE}), pd.Series({"b": 0.5})))
    assert total.to_dict() == {"a": LARGE, "b": 0.5 * (rw_comm.size - 1)}
