"""Which rows a call takes from each rank, and in which schema."""

import datetime
import decimal
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import rankwise as rw
from table_tools import block_of, joined, save

pytestmark = pytest.mark.ranks(1, 2, 3)
NO_WARNINGS = pytest.mark.filterwarnings("error::rankwise.TableWarning")


def rows_written(comm, data, folder):
    rw.write_csv(data, folder / "out.csv")
    count = rw.read_csv(folder / "out.csv").global_rows
    assert rw.balance(data).global_rows == count
    return count


@NO_WARNINGS
def test_a_result_that_all_ranks_got_is_taken_once(rw_comm, rw_tmp_path):
    mine = pa.table({"k": ["b", None, "a", "c"], "v": [1.0, 2.0, np.nan, None]})
    total = rw_comm.allreduce(mine, key="k")
    for result in (
        total,
        total.sort_by("k"),
        total.select(["v", "k"]).rename_columns(["x", "y"]),
        total.to_pandas().sort_values("k"),
        rw_comm.bcast(mine),
        rw_comm.bcast(mine.to_pandas()),
        rw_comm.allgather(mine, key="k", merge=True),
        rw_comm.allgather(mine)[-1],
        rw.balance(mine).head(4),
    ):
        assert rows_written(rw_comm, result, rw_tmp_path) == 4
    everyones = pa.concat_tables(rw_comm.allgather(mine))
    assert rows_written(rw_comm, everyones, rw_tmp_path) == 4 * rw_comm.size


@pytest.mark.filterwarnings("ignore:.*copies count")
def test_tables_that_ranks_made_are_all_taken(rw_comm, rw_tmp_path):
    same = pa.table({"k": [1, 2], "v": [-1, -1]})
    copy = rw_comm.bcast(same)
    for table in (
        same,
        copy.set_column(1, "v", [[-1, -1 - rw_comm.rank]]),
        rw_comm.scatter([copy] * rw_comm.size),
        copy if rw_comm.rank == 0 else same,
    ):
        assert rows_written(rw_comm, table, rw_tmp_path) == 2 * rw_comm.size


@pytest.mark.ranks(2, 3)
@NO_WARNINGS
def test_a_reduction_is_known_again_without_its_mark(rw_comm, rw_tmp_path):
    mine = pa.table({"k": ["b", None, "a", "c"], "v": pa.array([1, 2, 3, None], pa.int32())})
    total = rw_comm.allreduce(mine, key="k")
    frame = pl.DataFrame(total)
    for result in (
        frame.sort("v", descending=rw_comm.rank == 0),
        frame.with_columns(share=pl.col("v") / pl.col("v").sum()).to_pandas(),
        duckdb.sql("SELECT sum(v) AS v, k FROM total GROUP BY k").to_arrow_table(),
        total.to_pandas().merge(pd.DataFrame({"k": ["a"], "name": ["A"]}), how="left"),
    ):
        assert rows_written(rw_comm, result, rw_tmp_path) == 4
    rw.write_parquet(frame, rw_tmp_path / "out")
    assert rw.read_parquet(rw_tmp_path / "out").head(9)["v"].to_pylist() == frame["v"].to_list()
    assert rw.shuffle(frame, to=[0, 1, 0, 1]).global_rows == 4
    for own in (mine, mine.to_pydict(), total.to_pydict(), frame.with_columns(r=rw_comm.rank)):
        assert rows_written(rw_comm, own, rw_tmp_path) == 4 * rw_comm.size

    parts = rw_comm.allgather(pa.table({"rank": [rw_comm.rank]}))
    assert rows_written(rw_comm, pl.concat(map(pl.DataFrame, parts)), rw_tmp_path) == rw_comm.size
    keys = np.arange(20_000)  # more than are remembered
    large = pl.DataFrame(rw_comm.allreduce(pa.table({"k": keys, "v": keys}), key="k"))
    assert rw.balance(large.sort("v")).global_rows == len(keys)


@pytest.mark.ranks(2)
@NO_WARNINGS
def test_equal_rows_of_doubtful_origin_get_a_warning(rw_comm, rw_tmp_path):
    def make():
        return pa.table({"k": ["a", "b"], "v": [1, 2]})

    assert rows_written(rw_comm, pl.DataFrame(make()), rw_tmp_path) == 4  # no result so far
    total = pl.DataFrame(rw_comm.allreduce(make(), key="k"))
    copy = pl.DataFrame(rw_comm.bcast(make().rename_columns(["a", "b"])))
    for data, count, verdict in (
        (total.top_k(1, by="v"), 1, "count once"),
        (copy.sort("b", descending=True), 2, "count once"),
        (total.select(all=pl.col("v").sum()), 2, "All 2 copies"),
        (make().rename_columns(["a", "b"]), 4, "All 2 copies"),
        (pl.DataFrame(make()), 4, "All 2 copies"),
    ):
        with pytest.warns(rw.TableWarning, match=f"{verdict}.*comm.rank == 0 else None"):
            assert rows_written(rw_comm, data, rw_tmp_path) == count
    with pytest.raises(rw.TableWarning, match="same rows"):
        rw.write_csv(copy, rw_tmp_path / "refused.csv")
    assert not (rw_tmp_path / "refused.csv").exists()
    for differing in ([0, None], [[0], [1]]):
        data = total.with_columns(x=pl.Series([differing[rw_comm.rank]] * 2))
        assert rw.balance(data).global_rows == 4
    kinds = [pa.float16(), pa.null(), pa.string_view(), WORDS, pa.decimal32(3), pa.uuid()]
    with pytest.warns(rw.TableWarning, match="All 2 copies"):
        rw.balance(pa.table({str(kind): pa.nulls(1, kind) for kind in kinds}))


def test_a_common_table_is_taken_once_in_any_form(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", "n\n" + "7\n" * 6)
    table = rw.read_csv(path, read_method="common")
    for form in (table, table.local, table.to_pandas()):
        assert rows_written(rw_comm, form, rw_tmp_path) == 6
    assert table.head(2)["n"].to_pylist() == [7, 7]


NOON = datetime.datetime(2020, 1, 2, 12)
WORDS = pa.dictionary(pa.int8(), pa.string())
WIDENINGS = [
    (7, pa.int32(), pa.int64(), pa.int64()),
    (200, pa.uint8(), pa.int16(), pa.int16()),
    (7, pa.uint64(), pa.int8(), pa.int64()),
    (0.5, pa.float32(), pa.float64(), pa.float64()),
    ("a", pa.string(), pa.string_view(), pa.large_string()),
    ("a", WORDS, pa.string(), pa.string()),
    ("a", pa.string_view(), WORDS, pa.large_string()),
    ("a", WORDS, pa.dictionary(pa.int16(), pa.string()), pa.dictionary(pa.int32(), pa.string())),
    (NOON, pa.timestamp("s"), pa.timestamp("us"), pa.timestamp("us")),
    (decimal.Decimal("1.5"), pa.decimal128(9, 1), pa.decimal128(4, 3), pa.decimal128(11, 3)),
    ([], pa.list_(pa.null()), pa.list_(pa.int8()), pa.list_(pa.int8())),
    (None, pa.null(), WORDS, WORDS),
]


@pytest.mark.ranks(2, 3)
def test_one_widening_rule(rw_comm):
    columns = {
        f"c{i}": pa.array([value], first if rw_comm.rank == 0 else other)
        for i, (value, first, other, _) in enumerate(WIDENINGS)
    }
    table = rw.balance(dict(reversed(columns.items())) if rw_comm.rank else columns)
    assert table.schema.types == [wide for *_, wide in WIDENINGS]
    assert list(joined(rw_comm, table).values()) == [[v] * rw_comm.size for v, *_ in WIDENINGS]


@pytest.mark.ranks(2)
def test_types_that_do_not_widen(rw_comm):
    for pair in (
        (pa.array([1]), pa.array([1.0])),
        (pa.array([1]), pa.array(["1"])),
        (pa.array([2**63], pa.uint64()), pa.array([-1])),
        (pa.array([NOON]), pa.array([NOON], pa.timestamp("us", "UTC"))),
    ):
        with pytest.raises(rw.MismatchError, match='column "c"'):
            rw.balance({"c": pair[rw_comm.rank]})


def test_len_and_head(rw_comm):
    table = rw.balance(pd.DataFrame({"n": range(7)}) if rw_comm.rank == 0 else None)
    assert rw_comm.allreduce(len(table)) == 7
    for n in (0, 1, 6, 100):
        assert table.head(n).to_pydict() == {"n": list(range(min(n, 7)))}
    assert len(table.head()) == 5
    with pytest.raises(ValueError, match="0 or more"):
        table.head(-1 if rw_comm.rank == 0 else 1)
    assert pickle.loads(pickle.dumps(table)).local == table.local


def test_a_range_index_in_arrow_data_follows_its_rows(rw_comm):
    frame = pd.DataFrame({"v": [1, 2, 3, 4]}, pd.RangeIndex(2020, 2028, 2, name="year"))
    for whole in (frame, frame.rename_axis(None)):
        mine = pa.Table.from_pandas(block_of(rw_comm, whole))
        got = rw.sort(mine, "v", descending=True).head().to_pandas()
        expected = whole[::-1] if whole.index.name else whole[::-1].reset_index(drop=True)
        assert got["v"].to_dict() == expected["v"].to_dict()


def test_bins_of_pandas_travel_with_their_rows(rw_comm):
    frame = pd.DataFrame({"x": [50.0, 1.0]}).assign(bin=lambda f: pd.cut(f["x"], [0, 10, 100]))
    mine = block_of(rw_comm, frame)
    for table in (rw.sort(mine, "x"), rw.sort(mine, "bin"), rw.shuffle(mine, "x")):
        got = pd.concat(rw_comm.mpi.allgather(table.to_pandas())).sort_values("x")
        assert list(got["bin"]) == ["(0, 10]", "(10, 100]"]
    totals = rw.aggregate(mine, "bin", {"x": ("x", "sum")}).head().to_pydict()
    assert dict(zip(totals["bin"], totals["x"], strict=True)) == {"(0, 10]": 1, "(10, 100]": 50}


@pytest.mark.ranks(2)
def test_ordered_categories_must_settle_their_order(rw_comm):
    def mine(*lists):
        own = lists[rw_comm.rank]
        return pd.DataFrame({"c": pd.Categorical(own, own, ordered=True), "n": 1})

    assert joined(rw_comm, rw.sort(mine(["z", "y"], ["y", "x"]), "c"))["c"] == list("zyyx")
    apart = mine(["c", "d"], ["a", "b"])
    assert rw.sort(apart, "n").global_rows == 4
    with pytest.raises(rw.MismatchError, match="leave the order open"):
        rw.sort(apart, "c")
    with pytest.raises(rw.MismatchError, match="leave the order open"):
        rw.aggregate(apart, [], {"least": ("c", "min")})


def test_keyed_extremes_follow_ordered_categories(rw_comm):
    levels = ["low", "mid", "high"]
    own = pd.Categorical(["mid", levels[rw_comm.rank - 1]], levels, ordered=True)
    mine = pd.DataFrame({"k": [1, 1], "c": own})
    assert rw_comm.allreduce(mine, "max", key="k").to_pydict() == {"k": [1], "c": ["high"]}
    parts = rw_comm.reduce_scatter([mine] * rw_comm.size, "min", key="k")
    assert parts["c"].to_pylist() == ["low" if rw_comm.size > 1 else "mid"]


def test_to_pandas_rounds_no_ids(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "ids.csv", f"id,n\n{2**60 + 1},\n,1\n{2**60 + 2},2\n")
    frame = rw.read_csv(path, read_method="common").to_pandas()
    assert frame["id"].tolist() == [2**60 + 1, pd.NA, 2**60 + 2]
    assert frame["n"].dtype == float


@pytest.mark.parametrize(
    ("index", "labels"),
    [
        (["count", "mean"], {"index": ["count", "mean"]}),
        ([0.25, 0.5], {"index": [0.25, 0.5]}),
        ([2024, "Total"], {"index": ["2024", "Total"]}),
        (pd.period_range("2024-01", periods=2, freq="M"), {"index": ["2024-01", "2024-02"]}),
        (pd.interval_range(0, 2), {"index": ["(0, 1]", "(1, 2]"]}),
        ([["a", "b"], [1, 2]], {"level_0": ["a", "b"], "level_1": [1, 2]}),
        ([7, 3], {}),
    ],
)
def test_labels_without_a_name_are_kept(rw_comm, rw_tmp_path, index, labels):
    frame, expected = pd.DataFrame({"v": [1, 2]}, index=index), labels | {"v": [1, 2]}
    mine = block_of(rw_comm, frame)
    assert joined(rw_comm, rw.balance(mine)) == expected
    assert joined(rw_comm, rw.shuffle(mine, to=0)) == expected
    rw.write_parquet(mine["v"], rw_tmp_path / "p")
    assert joined(rw_comm, rw.read_parquet(rw_tmp_path / "p")) == expected
    rw.write_csv(mine, rw_tmp_path / "t.csv")
    assert rw.read_csv(rw_tmp_path / "t.csv").schema.names == list(expected)


@pytest.mark.ranks(2)
def test_enums_that_differ_keep_their_values(rw_comm, rw_tmp_path):
    own = "ab"[rw_comm.rank]
    kind = pl.Enum([own])
    mine = pl.DataFrame(
        {"flat": [own], "list": [[own]], "array": [[own]], "struct": [{"e": own}]},
        {
            "flat": kind,
            "list": pl.List(kind),
            "array": pl.Array(kind, 1),
            "struct": pl.Struct({"e": kind}),
        },
    )
    mine.write_parquet(rw_tmp_path / f"{own}.parquet")
    rw_comm.barrier()
    for table in (rw.balance(mine), rw.read_parquet(rw_tmp_path / "*.parquet")):
        assert pl.DataFrame(table).rows() == mine.rows()


def test_extremes_of_an_enum_are_that_enum(rw_comm):
    kind = pl.Enum(["low", "high"])
    mine = pl.DataFrame({"k": rw_comm.rank, "c": pl.Series(["high", "low"], dtype=kind)})
    assert pl.DataFrame(rw.aggregate(mine, "k", {"top": ("c", "max")}))["top"].dtype == kind
    assert pl.DataFrame(rw_comm.allreduce(mine, "max", key="k"))["c"].dtype == kind


def test_times_keep_their_nanoseconds(rw_comm):
    time = pd.Timestamp("2024-01-01 05:00:00.123456789", tz="Asia/Tokyo") + pd.Timedelta(
        rw_comm.rank
    )
    for value in (time, pd.Timedelta(rw_comm.rank + 1)):
        objects, series = pd.Series([value, None], dtype=object), pd.Series([value, None])
        for column in ([value, None], objects, pl.from_pandas(series)):
            assert rw.balance({"t": column}).to_pandas()["t"].equals(series)
        assert rw.balance(objects.rename("t")).to_pandas()["t"].equals(series)


def test_times_inside_lists_and_dicts_are_kept_or_refused(rw_comm):
    time = pd.Timestamp("2024-01-01 05:00:00.123456789") + pd.Timedelta(rw_comm.rank)
    for values in ([[time, None], None, []], [{"n": 1, "at": [time]}, None]):
        for data in ({"t": values}, pd.DataFrame({"t": values})):
            assert rw.balance(data).local["t"].to_pylist() == values
    for values in ([[time.date()], [time]], [{"at": time}, {"at": time.tz_localize("Asia/Tokyo")}]):
        with pytest.raises(TypeError, match="column 't' mixes"):
            rw.balance(pd.DataFrame({"t": values}))


def test_values_that_arrow_would_change_are_refused(rw_comm):
    noon = datetime.datetime(2024, 1, 1, 12)
    zoned = noon.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    for values in ([noon.date(), noon], [noon, zoned], [noon, 0], [zoned.timetz()]):
        for data in ({"t": values}, pd.DataFrame({"t": values}, dtype=object)):
            with pytest.raises(TypeError, match=r"column 't' (mixes|has)"):
                rw.balance(data)
    with pytest.raises(TypeError, match="column 'o' is Object"):
        rw.balance(pl.Series("o", [object()], pl.Object))
    months = pd.DataFrame({"m": pd.period_range("2024-01", periods=2, freq="M")})
    with pytest.raises(TypeError, match="holds periods"):
        rw.aggregate(months, [], {"mean": ("m", "mean")})


def test_a_dict_holds_columns_whose_rows_belong_together(rw_comm):
    for values in ("xy", b"xy", {0: 5, 1: 6}, {"x", "y"}):
        with pytest.raises(TypeError, match=r"data\['a'\] is a .*not a sequence"):
            rw.balance({"n": [1, 2], "a": values})
    with pytest.raises(TypeError, match="to_dataframe"):
        rw.balance(xr.Dataset({"a": ("x", [1, 2])}, {"x": [10, 20]}))
    counts = {"x": 1, "y": 2}
    mine = rw.balance({"k": counts.keys(), "n": counts.values()}).local
    assert mine.to_pydict() == {"k": ["x", "y"], "n": [1, 2]}

    def series(first, second):
        return {"a": pd.Series([1, 2], first), "b": pd.Series([3, 4], second)}

    for indexes in ((["x", "y"], ["y", "x"]), (None, [1, 0]), ([1, 0], None), ([1, 2], [2, 3])):
        with pytest.raises(ValueError, match="different indexes"):
            rw.balance(series(*indexes))
    for indexes in ((["y", "x"], ["y", "x"]), ([7, 1], None), (None, ["x", "y"]), (None, None)):
        assert rw.balance(series(*indexes)).local.to_pydict() == {"a": [1, 2], "b": [3, 4]}


def test_numpy_columns_keep_their_values(rw_comm):
    for values, expected in [
        (np.array([1, 2], ">i4"), [1, 2]),
        (np.array(["a\0b", "x", "é"])[::2], ["a\0b", "é"]),
        (np.ma.array([b"a\0b", b"x"], mask=[0, 1]), [b"a\0b", None]),
        (np.array([6, "NaT"], "M8[10s]"), [datetime.datetime(1970, 1, 1, 0, 1), None]),
        (np.array(["2020-03"], "M8[M]"), [datetime.date(2020, 3, 1)]),
        (np.array(["2020-03-01T05"], "M8[h]"), [datetime.datetime(2020, 3, 1, 5)]),
        (np.array([2], "m8[D]"), [datetime.timedelta(2)]),
    ]:
        assert rw.balance({"v": values}).local["v"].to_pylist() == expected


def test_a_key_above_several_levels_of_columns_keeps_its_name(rw_comm):
    totals = pd.DataFrame({"k": [-rw_comm.rank], "x": [2]}).groupby("k").agg({"x": ["sum"]})
    got = joined(rw_comm, rw.sort(totals, "k"))
    assert got == {"k": list(range(1 - rw_comm.size, 1)), "('x', 'sum')": [2] * rw_comm.size}


def test_categories_of_times_keep_their_zone(rw_comm):
    time = pd.Timestamp(2024, 1, 1 + rw_comm.rank, tz="Asia/Tokyo")
    [got] = rw.balance(pd.DataFrame({"t": pd.Categorical([time])})).to_pandas()["t"]
    assert str(got) == str(time)


def test_strings_do_not_become_bytes(rw_comm):
    for values in (["a", b"b"], [[b"a"], ["b"]], [{"x": "a"}, {"x": b"b"}]):
        for data in ({"v": values}, pd.DataFrame({"v": values})):
            with pytest.raises(TypeError, match="'v' mixes strings and bytes"):
                rw.balance(data)
    assert rw.balance({"v": [b"a", None]}).local.to_pydict() == {"v": [b"a", None]}


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize("busy", [0, 1])
def test_a_frame_without_rows_needs_no_index(rw_comm, busy):
    def balanced(with_rows, without):
        return joined(rw_comm, rw.balance(with_rows if rw_comm.rank == busy else without))

    labelled, numbered = pd.DataFrame({"v": [1]}, index=["a"]), pd.DataFrame({"v": [1]})
    assert balanced(labelled, pd.DataFrame(columns=["v"])) == {"index": ["a"], "v": [1]}
    assert balanced(numbered, labelled[:0]) == {"v": [1]}
    for other in (numbered, pd.DataFrame(columns=["w"])):
        with pytest.raises(rw.MismatchError, match="the columns"):
            balanced(labelled, other)
