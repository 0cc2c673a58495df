"""shuffle, aggregate and sort, against polars on the whole table."""

import datetime
import decimal
import fractions
import math
import statistics
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import rankwise as rw
from table_tools import block_of, same_everywhere
from test_tables_balance import ROWS, every_type

pytestmark = pytest.mark.ranks(1, 2, 3, 5)
D = decimal.Decimal
DAY = datetime.date(2020, 2, 29)
NOON = datetime.datetime(2020, 2, 29, 12)
FLOATS = [0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 5e-324, 1.5]
# Each makes a key column from numbers.
KEYS = {
    "int8": (pa.int8(), lambda n: n % 256 - 128),
    "int64": (pa.int64(), lambda n: (n - 3) * 2**47),
    "uint64": (pa.uint64(), lambda n: 2**64 - 1 - n * 2**40),
    "bool": (pa.bool_(), lambda n: n % 2 == 0),
    "float64": (pa.float64(), lambda n: FLOATS[n] if n < 8 else (n - 20) / 8),
    "float32": (pa.float32(), lambda n: FLOATS[n] if n < 6 else -n / 4),
    "decimal": (pa.decimal128(30, 2), lambda n: D((n - 4) * 10 ** (n % 24)).scaleb(-2)),
    "short": (pa.string(), lambda n: "\0" * (n % 2) if n < 2 else f"é{n}"),
    "medium": (pa.large_string(), lambda n: "a" * (n % 24) + str(n // 2)),
    "long": (pa.string(), lambda n: "a shared prefix " * (n % 5) + str(n // 3)),
    "view": (pa.string_view(), lambda n: "v" * (n % 40) + str(n)),
    "binary": (pa.binary(), lambda n: bytes([255 - n % 256]) * (n % 9)),
    "category": (pa.dictionary(pa.int16(), pa.string()), lambda n: f"c{n}"),
    "date": (pa.date32(), lambda n: DAY - datetime.timedelta(n * 9)),
    "time": (pa.timestamp("us", "UTC"), lambda n: n * 10**9 - 10**10),
}
OPS = {
    "count": pl.Expr.count,
    "sum": lambda c: pl.when(c.count() > 0).then(c.sum()),
    "min": pl.Expr.min,
    "max": pl.Expr.max,
    "mean": pl.Expr.mean,
    "var": pl.Expr.var,
    "std": pl.Expr.std,
}


def cases(comm):
    """Key names, this rank's rows in odd chunks, and all rows. Skew, nulls and empty ranks vary."""
    rng = np.random.default_rng(comm.size)
    singles = [[name] for name in KEYS]
    several = [list(map(str, rng.choice(list(KEYS), 2 + i % 3, replace=False))) for i in range(6)]
    for turn, by in enumerate([*singles, *several, ["long", "view", "int8"]]):
        counts = rng.choice([0, 1, 40, 700], comm.size) * (turn != comm.size)
        nulls = rng.choice([0, 0.2])
        parts = [draw(rng, by, count, nulls, rng.choice([1.1, 2])) for count in counts]
        mine = parts[comm.rank]
        mine = pa.concat_tables([mine.slice(0, 7), mine.slice(7)])
        yield by, mine, pl.concat(map(frame, parts))


def draw(rng, by, count, nulls, skew):
    def column(values, kind=None):
        return pa.array([None if rng.random() < nulls else v for v in values], kind)

    keys = {}
    for name in by:
        kind, make = KEYS[name]
        keys[name] = column(map(make, ((rng.zipf(skew, count) - 1) % 999).tolist()), kind)
    numbers = rng.integers(-(2**31), 2**31, count).tolist()
    values = {
        "n": column(numbers, pa.int32()),
        "x": column(rng.normal(size=count), pa.float64()),
        "s": column(map(str, numbers), pa.string()),
        "d": column((D(n).scaleb(-3) for n in numbers), pa.decimal128(12, 3)),
    }
    return pa.table(keys | values)


def frame(table):
    return pl.DataFrame(table).with_columns(pl.col(pl.Categorical).cast(pl.String))


def parts_of(comm, table):
    """Each rank's rows, after a check of the table's own account of them."""
    table.local.validate(full=True)
    parts = comm.mpi.allgather(frame(table))
    assert table.offset == sum(map(len, parts[: comm.rank]))
    assert table.global_rows == sum(map(len, parts))
    return parts


def test_shuffle(rw_comm):
    for by, mine, whole in cases(rw_comm):
        table = rw.shuffle(mine, by)
        assert table.schema == mine.schema
        parts = parts_of(rw_comm, table)
        assert table.global_rows == len(whole)
        own_keys = parts[rw_comm.rank].select(by)
        want = whole.join(own_keys, by, "semi", nulls_equal=True, maintain_order="left")
        assert_frame_equal(parts[rw_comm.rank], want, check_exact=True)
        for other in (rw_comm.reduce_scatter(mine.select(by), key=by), rw.aggregate(mine, by, {})):
            assert_frame_equal(frame(other), own_keys.unique(), check_row_order=False)


def test_aggregate(rw_comm):
    asked = {f"{c} {op}": (c, op) for c in "nx" for op in OPS}
    asked |= {f"d {op}": ("d", op) for op in ("sum", "min", "max")} | {"s count": ("s", "count")}
    for turn, (by, mine, whole) in enumerate(cases(rw_comm)):
        texts = {"s min": ("s", "min"), "s max": ("s", "max")} if turn % 2 else {}
        whole = whole.with_columns(pl.col("n").cast(pl.Int64))
        wanted = [OPS[op](pl.col(c)).alias(name) for name, (c, op) in (asked | texts).items()]
        for keys in (by, []) if turn < 8 else (by,):
            table = rw.aggregate(mine, keys, {"rows": (None, "size")} | asked | texts)
            got = pl.concat(parts_of(rw_comm, table))
            select = whole.group_by(keys).agg if keys else whole.select
            want = select(pl.len().alias("rows"), *wanted)
            if keys:
                got, want = got.sort(keys), want.sort(keys)
            assert_frame_equal(got, want, check_dtypes=False, rel_tol=1e-9)
            exact = ["n sum", "d sum"]
            assert got.select(exact).rows() == want.select(exact).rows()


def test_sort(rw_comm):
    for turn, (by, mine, whole) in enumerate(cases(rw_comm)):
        descending = [bool(turn >> i & 1) for i in range(len(by))]
        table = rw.sort(mine, by, descending=descending)
        want = whole.sort(by, descending=descending, nulls_last=True, maintain_order=True)
        got = parts_of(rw_comm, table)[rw_comm.rank]
        assert_frame_equal(got, block_of(rw_comm, want), check_exact=True)


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("distinct", [1, 5_000, 10**9])
def test_many_rows(rw_comm, distinct):
    rng = np.random.default_rng(5)
    numbers = rng.integers(0, distinct, 200_000)
    whole = pl.DataFrame({"k": numbers % 1000, "x": numbers / 7, "row": np.arange(len(numbers))})
    whole = whole.with_columns(s=pl.format("number {}", pl.Series(numbers)))
    mine = block_of(rw_comm, whole)
    for data, by in ((mine, "x"), (whole if rw_comm.rank == 0 else None, "s")):
        want = block_of(rw_comm, whole.sort(by, maintain_order=True))
        assert frame(rw.sort(data, by, context=rw.Context(nthread=2))).equals(want)
    got = parts_of(rw_comm, rw.aggregate(mine, ["s", "k"], {"row": ("row", "sum")}))
    want = whole.group_by("s", "k").agg(pl.col("row").sum())
    assert pl.concat(got).sort("s").equals(want.sort("s"))
    to = whole["k"] % rw_comm.size
    table = rw.shuffle(mine, to=block_of(rw_comm, to))
    assert frame(table).equals(whole.filter(to == rw_comm.rank))


@pytest.mark.ranks(1, 3)
def test_columns_of_every_type_are_carried(rw_comm):
    order = np.random.default_rng(6).permutation(ROWS)
    whole = every_type().append_column("k", [order])
    rows, mine = whole.to_pylist(), block_of(rw_comm, whole)
    shuffled = rw.shuffle(mine, to=mine["k"].to_numpy() % rw_comm.size)
    assert shuffled.local.to_pylist() == [r for r in rows if r["k"] % rw_comm.size == rw_comm.rank]
    in_order = rw.sort(mine, "k")
    assert in_order.local.to_pylist() == block_of(rw_comm, sorted(rows, key=lambda r: r["k"]))
    for table in (shuffled, in_order):
        table.local.validate(full=True)
        assert table.schema.equals(whole.schema, check_metadata=True)
    for name in ("null", "half", "decimal32", "decimal256", "zoned", "interval", "fixed", "uuid"):
        values = whole[name].to_pylist()
        sizes = rw.aggregate(mine, name, {"n": (None, "size"), "s": ("string", "max")}).head(9)
        got = {row[name]: row["n"] for row in sizes.to_pylist()}
        assert got == {value: values.count(value) for value in values}
        assert rw.shuffle(mine, name).global_rows == ROWS
        want = sorted(v for v in values if v is not None) + [None] * values.count(None)
        assert rw.sort(mine, name).local[name].to_pylist() == block_of(rw_comm, want)


def owned(comm, keys):
    """The positions of the keys that this rank owns, in each container that can hold them."""
    rows = range(len(keys))
    if not isinstance(keys, list):
        table = pa.table({"k": keys}) if isinstance(keys, pa.Array) else keys
        by, table = table.column_names, table.append_column("i", [rows])
        yield set(rw.shuffle(table, by).local["i"].to_pylist())
        yield set(comm.reduce_scatter(table, "max", key=by)["i"].to_pylist())
        yield set(comm.reduce_scatter(table, lambda a, b: a, key=by)["i"].to_pylist())
        return
    entries = dict(zip(keys, rows, strict=True))
    yield set(comm.reduce_scatter(entries, "max").values())
    yield set(comm.reduce_scatter(entries, max).values())
    padded = entries | {f"padding {i}": -1 for i in range(300)}
    yield set(comm.reduce_scatter(padded, "max").values()) - {-1}


@pytest.mark.ranks(3)
def test_a_key_has_one_owner(rw_comm):
    ints, words = list(range(-20, 20)), [f"word {'é' * n}" for n in range(30)]
    large = [2**63 + 2**20 * n for n in range(30)]
    eighths = [n / 8 for n in ints]
    days = [DAY + datetime.timedelta(n) for n in ints]
    times = [NOON + datetime.timedelta(seconds=n) for n in ints]
    ids = [uuid.UUID(int=n + 20) for n in ints]

    def arrays(values, *kinds):
        return [pa.array(values).cast(kind) for kind in kinds]

    for forms in (
        [
            ints,
            [float(n) for n in ints],
            list(np.int8(ints)),
            list(map(D, ints)),
            *arrays(ints, "i1", "i8", "f4", pa.decimal128(30, 4)),
        ],
        [large, pa.array(large, pa.uint64()), pa.array(map(float, large)), pa.array(map(D, large))],
        [
            eighths,
            list(map(fractions.Fraction, eighths)),
            *arrays(eighths, "f2", "f8", pa.decimal256(50, 3)),
        ],
        [[False, True], [0, 1], pa.array([False, True])],
        [[None, "a"], pa.array([None, "a"])],
        [
            words,
            pa.array(words).dictionary_encode(),
            *arrays(words, "string", "large_string", "string_view"),
        ],
        [days, *arrays(days, "date32", "date64")],
        [times, list(map(pd.Timestamp, times)), *arrays(times, "timestamp[s]", "timestamp[ns]")],
        [ids, pa.array([i.bytes for i in ids], pa.uuid())],
        [list(zip(words, ints, strict=False)), pa.table({"a": words, "b": np.int16(ints[:30])})],
    ):
        found = [positions for keys in forms for positions in owned(rw_comm, keys)]
        assert all(positions == found[0] for positions in found), forms[0]
        assert rw_comm.allreduce(len(found[0])) == len(forms[0])
        assert len(forms[0]) == 2 or 0 < len(found[0]) < len(forms[0])


@pytest.mark.ranks(1, 3)
def test_totals_are_exact_or_an_error(rw_comm):
    def total(values, kind, op):
        mine = {"k": ["a"] * len(block_of(rw_comm, values))}
        mine["v"] = pa.array(block_of(rw_comm, values), kind)
        return rw.aggregate(mine, "k", {"v": ("v", op)}).head()["v"][0].as_py()

    most, digits = D("9" * 36 + ".99"), pa.decimal128(38, 2)
    assert total([2**31 - 1] * 5, pa.int32(), "sum") == 5 * (2**31 - 1)
    assert total([2**63 - 1, 2**63 - 1, -(2**63), -5], pa.int64(), "sum") == 2**63 - 7
    assert total([most, most, most.copy_negate()], digits, "sum") == most
    assert total([most.copy_negate(), D(1), None], digits, "min") == most.copy_negate()
    assert total([D("-0.25"), D("1.00")], pa.decimal32(4, 2), "mean") == 0.375
    assert total([D("0.1"), D("0.2"), None, D("-0.3")], digits, "mean") == 0
    assert total([most, most, most.copy_negate(), most.copy_negate(), D(1)], digits, "mean") == 0.2
    assert total([D(10**60), D(-1), D(10**60)], pa.decimal256(70, 0), "sum") == 2 * 10**60 - 1
    for values, kind in (([2**62] * 2, "i8"), ([2**63] * 2, "u8"), ([most, D("0.01")], digits)):
        with pytest.raises(OverflowError, match=r'sum of "v" for key "a"'):
            total(values, kind, "sum")
    near = (1e9 + np.random.default_rng(7).normal(size=3000)).tolist()
    assert total(near, "f8", "var") == pytest.approx(statistics.variance(near), rel=1e-12)
    for values, kind in [
        ([2**62 + i for i in (1, 4, 2, 9)], "i8"),
        ([-(2**63), 2**63 - 1, 5], "i8"),
        ([2**64 - i for i in (1, 2, 7)], "u8"),
        ([0, 2**64 - 1], "u8"),
        ([D(f"-{'9' * 35}{i}.0{i}") for i in (1, 2, 7)], digits),
        ([D("1000000000000.01"), D("1000000000000.02")], digits),
    ]:
        exact = float(statistics.variance(map(fractions.Fraction, values)))
        assert total([None, *values], kind, "var") == pytest.approx(exact, rel=1e-12)
    for ticks in ([2**63 - 1] * 3, [-(2**63)] * 4, [-(2**60) - 1, 2**60 - 8, -2], [2**61 + 1]):
        mine = {"v": pa.array(block_of(rw_comm, [None, *ticks]), pa.duration("ns"))}
        mean = rw.aggregate(mine, [], {"v": ("v", "mean")}).head()["v"].cast("i8")[0].as_py()
        assert mean == round(fractions.Fraction(sum(ticks), len(ticks)))
    assert total([1.0], "f8", "std") is None
    assert math.isnan(total([1.0, math.nan], "f8", "max"))
    assert total([NOON, NOON + datetime.timedelta(2)], None, "mean") == NOON + datetime.timedelta(1)


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("kind", ["f8", "i8"])
def test_outliers_cost_a_variance_no_digits(rw_comm, kind):
    random, rows = np.random.default_rng(11), 300_000
    for outliers in ([0], [0, 1, 2], [0, 16, 17, 40], [0, rows // 2], random.choice(rows, 50)):
        values = random.integers(0, 2, rows) * 1.1
        values[outliers] = 1.234567e17
        values = values.astype(kind)
        mine = {"v": np.array_split(values, rw_comm.size)[rw_comm.rank]}
        got = rw.aggregate(mine, [], {"v": ("v", "var")}).head()["v"][0].as_py()
        assert got == pytest.approx(np.var(values.astype(np.longdouble), ddof=1), rel=1e-12)


@pytest.mark.ranks(1, 3)
def test_categories_sort_by_value_unless_ordered(rw_comm):
    sizes = ["small", "medium", "large"]
    mine = pd.DataFrame({"own": pd.Categorical([f"{9 - rw_comm.rank}{i:03}" for i in range(120)])})
    mine["size"] = pd.Categorical(sizes[::-1] * 40, sizes, ordered=True)
    everyones = sorted(v for part in rw_comm.mpi.allgather(list(mine["own"])) for v in part)
    assert list(rw.sort(mine, "own").to_pandas()["own"]) == block_of(rw_comm, everyones)
    want = [size for size in sizes for _ in range(40 * rw_comm.size)]
    for data in (mine, pl.from_pandas(mine).cast({"size": pl.Enum(sizes)})):
        assert rw.sort(data, "size").local["size"].to_pylist() == block_of(rw_comm, want)
    floats, ties = [math.nan, 0.0, -0.0, -1.0, None, 0.0, math.nan], [1, 3, 2, 9, 0, 1, 0]
    coded = pa.array(block_of(rw_comm, floats), "f8").dictionary_encode()
    given = {"x": coded, "tie": pa.array(block_of(rw_comm, ties), "i8")}
    result = rw.sort(given, ["x", "tie"]).head(7)
    assert result["tie"].to_pylist() == [9, 1, 2, 3, 0, 1, 0] and result.column_names == [*given]
    if rw_comm.size > 1:
        turned = pd.Categorical(sizes, sizes[::-1] if rw_comm.rank else sizes, ordered=True)
        with pytest.raises(rw.MismatchError, match="different orders"):
            rw.sort({"size": pa.array(turned)}, "size")


@pytest.mark.ranks(1, 3)
def test_extremes_keep_their_columns_order_and_type(rw_comm):
    sizes, ids = ["small", "medium", "large"], [uuid.UUID(int=i) for i in range(4)]
    mine = pl.DataFrame({"k": [1, 1, 1, 2], "size": [*sizes, None]}).cast({"size": pl.Enum(sizes)})
    mine = mine.to_arrow().append_column("id", [pa.array([i.bytes for i in ids], pa.uuid())])
    wanted = {"low": ("size", "min"), "high": ("size", "max"), "id": ("id", "max")}
    got = rw.aggregate(None if rw_comm.rank == 1 else mine, "k", wanted)
    assert got.schema.field("low").type == mine["size"].type
    assert rw.sort(got, "k").head().to_pylist() == [
        {"k": 1, "low": "small", "high": "large", "id": ids[2]},
        {"k": 2, "low": None, "high": None, "id": ids[3]},
    ]


@pytest.mark.ranks(3)
def test_widened_columns_stay_wide_in_pandas(rw_comm):
    narrow = pd.DataFrame({"n": pd.array([1], "Int32"), "x": pd.array([0.5], "Float32")})
    wide = pd.DataFrame({"n": [2**40], "x": [0.1]})
    got = rw.shuffle(wide if rw_comm.rank else narrow, to=0).head().to_pandas()
    assert got.to_dict("list") == {"n": [1, 2**40, 2**40], "x": [0.5, 0.1, 0.1]}


@pytest.mark.ranks(1)
def test_an_index_that_repeats_a_column_counts_once(rw_comm):
    mine = pd.DataFrame({"k": [2, 1], "v": [3, 4]}).set_index("k", drop=False)
    assert rw.sort(mine, "k").local.to_pydict() == {"k": [1, 2], "v": [4, 3]}


@pytest.mark.ranks(3)
def test_a_head_counts_once_whatever_its_layout(rw_comm):
    whole = every_type()
    texts = [f"a text too long for its view, {rw_comm.rank} {i}" for i in range(ROWS)]
    whole = whole.append_column("views", pl.Series([[text] for text in texts]).to_arrow())
    table = rw.shuffle(whole, to=rw_comm.rank)
    for rows in (3, ROWS + 3):
        assert rw.balance(table.head(rows)).global_rows == rows


@pytest.mark.ranks(3)
def test_dictionaries_that_cannot_be_joined_count_once(rw_comm):
    names = pa.array([f"{rw_comm.rank} {i}" for i in range(100)])
    codes = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), names)
    everyones = pa.concat_tables(rw_comm.allgather(pa.table({"name": codes})))
    assert rw.balance(everyones).global_rows == 300


@pytest.mark.ranks(2)
def test_a_common_table_counts_once(rw_comm, rw_tmp_path):
    rw.write_csv({"k": [1, 2, 1], "v": [1, 2, 3]}, rw_tmp_path / "t.csv")
    table = rw.read_csv(rw_tmp_path / "t.csv", read_method="common")
    assert rw_comm.allreduce(table, key="k").to_pydict() == {"k": [1, 2], "v": [8, 4]}
    for data in (table, rw_comm.bcast(table)):
        assert rw.aggregate(data, [], {"n": (None, "size")}).head().to_pylist() == [{"n": 6}]
        assert rw.sort(data, "v").global_rows == 6
        got = rw.shuffle(data, to=[0, 0, 0, 0, 1, 1]).local["v"].to_pylist()
        assert got == [[1, 2, 3, 1], [2, 3]][rw_comm.rank]
    assert len(rw.shuffle(table, to=1)) == 6 * rw_comm.rank


GOOD = {"k": [1], "x": [1.5], "s": ["a"], "l": [[1]]}
SUM = {"t": ("x", "sum")}
# A call, what all ranks pass, what the last passes instead, and the error.
MISTAKES = [
    (rw.shuffle, {"key": "k"}, {"key": None}, TypeError, "needs a key"),
    (rw.shuffle, {"key": "k"}, {"to": [0]}, TypeError, "not both"),
    (rw.shuffle, {"key": "k"}, {"key": 1}, TypeError, "key must be"),
    (rw.shuffle, {"key": "z"}, {}, KeyError, "no column 'z'"),
    (rw.shuffle, {"key": "l"}, {}, TypeError, '"l" is list.*cannot be a key'),
    (rw.shuffle, {"key": []}, {}, ValueError, "at least one column"),
    (rw.shuffle, {"to": [0]}, {"to": [9]}, ValueError, "9, which is not a rank"),
    (rw.shuffle, {"to": [0]}, {"to": [0, 0]}, ValueError, "each of 1 rows"),
    (rw.shuffle, {"to": [0]}, {"to": [0.5]}, TypeError, "integers"),
    (rw.sort, {"by": "k"}, {"descending": "no"}, TypeError, "descending"),
    (rw.sort, {"by": "k"}, {"descending": [True, False]}, ValueError, "2 flags"),
    (rw.sort, {"by": "k"}, {"by": ["k", "k"]}, ValueError, "twice"),
    (rw.sort, {"by": "l"}, {}, TypeError, "cannot be a key"),
    (rw.sort, {"by": "z"}, {}, KeyError, "no column 'z'"),
    (rw.aggregate, {"by": "l", "aggregates": SUM}, {}, TypeError, "cannot be a key"),
    *[
        (rw.aggregate, {"by": "k", "aggregates": bad}, {}, kind, words)
        for bad, kind, words in [
            ({"t": ("x", "median")}, ValueError, "unknown op 'median'"),
            ({"t": ("z", "sum")}, KeyError, "no column 'z'"),
            ({"t": ("s", "mean")}, TypeError, "not defined for column 's'"),
            ({"t": (None, "sum")}, ValueError, "needs a column"),
            ({"x": "sum"}, TypeError, "a pair"),
            ({"k": ("x", "sum")}, ValueError, "name of a key"),
        ]
    ],
]
MISMATCHES = [
    (rw.shuffle, {"key": "k"}, {"key": "x"}, rw.MismatchError, "key"),
    (rw.sort, {"by": "k"}, {"descending": True}, rw.MismatchError, "descending"),
    (rw.aggregate, {"by": "k", "aggregates": SUM}, {"aggregates": {}}, rw.MismatchError, "aggr"),
]


@pytest.mark.ranks(1, 2)
def test_bad_input_raises_on_all_ranks(rw_comm):
    for call, usual, changes, kind, words in MISTAKES + MISMATCHES * (rw_comm.size - 1):
        with pytest.raises(kind, match=words) as raised:
            call(GOOD, **usual | (changes if rw_comm.rank == rw_comm.size - 1 else {}))
        assert same_everywhere(rw_comm, raised.value)
    assert rw.sort(GOOD, "k").global_rows == rw_comm.size
