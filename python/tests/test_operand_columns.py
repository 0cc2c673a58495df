"""The collectives on Arrow data, against plain Python."""

import datetime
import decimal
import functools
import operator
import random

import numpy as np
import pyarrow as pa
import pytest

import rankwise as rw
from operand_checks import everywhere

FUNCTIONS = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": max,
    "min": min,
    "band": operator.and_,
    "bor": operator.or_,
    "bxor": operator.xor,
    "concat": operator.add,
}
KEYS = [
    (pa.int64(), lambda n: n * 2**50 - 2**62),
    (pa.string(), lambda n: "é" * (n % 9) + str(n) * (n > 0)),
    (pa.uint8(), lambda n: n % 256),
    (pa.large_string(), lambda n: "a long shared prefix " * 5 + str(n)),
    (pa.uint64(), lambda n: 2**64 - 1 - n),
    (pa.string_view(), lambda n: "v" * (n % 20) + str(n)),
    (pa.dictionary(pa.int32(), pa.string()), str),
    (pa.date32(), lambda n: datetime.date.fromordinal(700_000 + n)),
    (pa.binary(), lambda n: bytes([n % 256, 0])),
]
# A column's type, its values, its operator and the type of its result.
NUMBERS = [
    (pa.int8(), [-128, 5, 127], "sum", pa.int64()),
    (pa.uint32(), [0, 2**32 - 1], "sum", pa.uint64()),
    (pa.bool_(), [True, False], "sum", pa.int64()),
    (pa.float32(), [0.5, -2.0], "sum", pa.float32()),
    (pa.float64(), [1.0, -1.0, 2.0], "prod", pa.float64()),
    (pa.int16(), [1, -1, 1, 0], "prod", pa.int64()),
    (pa.int32(), [-5, -(2**31)], "max", pa.int32()),
    (pa.uint64(), [2**64 - 1, 2**63, 3], "min", pa.uint64()),
    (pa.float64(), [-1.5, -float("inf")], "max", pa.float64()),
    (pa.bool_(), [True, True, False], "min", pa.bool_()),
    (pa.int64(), [-2, 7], "band", pa.int64()),
    (pa.uint16(), [1, 2**15], "bor", pa.uint16()),
    (pa.int8(), [-1, 6], "bxor", pa.int8()),
    (pa.duration("s"), [datetime.timedelta(1)], "sum", pa.duration("s")),
    (pa.date32(), [datetime.date(2013, 1, d) for d in (1, 2)], "max", pa.date32()),
]
OTHERS = [
    *NUMBERS[:4],
    (pa.string(), ["a", "bc"], "min", pa.string()),
    (pa.string(), ["a", "bc"], "concat", pa.string()),
    (pa.list_(pa.int8()), [[1], [2, 3]], "concat", pa.list_(pa.int8())),
    (pa.decimal128(2, 1), [decimal.Decimal("9.9")], "sum", pa.decimal128(38, 1)),
    (pa.int8(), [100, 3], lambda a, b: a + b, pa.int64()),
    (pa.int32(), [12, 18], np.gcd, pa.int64()),
]


def draw_table(rng, rows, keys, key, columns):
    """Nulls everywhere, the key in the middle, and chunks that start at an offset."""
    kind, make = key
    arrays = [
        pa.array([rng.choice([*values, None]) for _ in range(rows + 1)], of)
        for of, values, _, _ in columns
    ]
    numbers = [rng.randrange(-1, keys) for _ in range(rows + 1)]
    arrays.insert(1, pa.array([None if n < 0 else make(n) for n in numbers], kind))
    names = [f"c{i}" for i in range(len(columns))]
    table = pa.table(arrays, [names[0], "k", *names[1:]])
    return pa.concat_tables([table.slice(1, rows // 3), table.slice(1 + rows // 3)])


def rows_by_key(*tables):
    rows = [row for table in tables for row in table.to_pylist()]
    by_key = {row["k"]: row for row in rows}
    assert len(by_key) == len(rows)
    return by_key


def serial(tables, ops):
    groups = {}
    for row in (row for table in tables for row in table.to_pylist()):
        groups.setdefault(row["k"], []).append(row)

    def fold(name, rows):
        values = [row[name] for row in rows if row[name] is not None]
        return functools.reduce(FUNCTIONS.get(ops[name], ops[name]), values) if values else None

    return {k: {"k": k} | {name: fold(name, rows) for name in ops} for k, rows in groups.items()}


def keyed_reductions(comm):
    rng = random.Random(1)
    for turn, key in enumerate(KEYS):
        for columns in (NUMBERS, OTHERS):
            rows, keys = [(0, 1), (30, 3), (110, 400)][(turn + len(columns)) % 3]
            tables = [
                draw_table(rng, 0 if rank == 2 else rows, keys, key, columns)
                for rank in range(comm.size)
            ]
            ops = {f"c{i}": op for i, (_, _, op, _) in enumerate(columns)}
            mine, want, root = tables[comm.rank], serial(tables, ops), turn % comm.size

            total = comm.allreduce(mine, ops, key="k", compress=turn % 2 == 1)
            assert rows_by_key(total) == want
            assert total.column_names == mine.column_names
            assert total.drop_columns("k").schema.types == [kind for *_, kind in columns]
            assert total.equals(comm.bcast(total))
            total.validate(full=True)
            at_root = comm.reduce(mine, ops, root, key="k")
            assert rows_by_key(at_root) == want if comm.rank == root else at_root is None
            assert rows_by_key(*comm.allgather(comm.reduce_scatter(mine, ops, key="k"))) == want
            # Rank r gives rank s the table of rank r + s, or nothing past the last.
            shifted = tables[comm.rank :] + [mine[:0]] * comm.rank
            got = comm.reduce_scatter(shifted, ops, key="k")
            assert rows_by_key(got) == serial(tables[comm.rank :], ops)


def moved_tables(comm):
    rng = random.Random(2)
    tables = [draw_table(rng, 9 * rank, 12, KEYS[1], OTHERS) for rank in range(comm.size)]
    mine, root = tables[comm.rank], comm.size - 1
    assert comm.allgather(mine, key="k") == tables
    assert comm.gather(mine, root) == (tables if comm.rank == root else None)
    assert comm.bcast(mine.to_reader(), root) == tables[root]
    assert comm.scatter(tables if comm.rank == 0 else None, key="k") == mine
    last_rows = {row["k"]: row for table in tables for row in table.to_pylist()}
    assert rows_by_key(comm.allgather(mine, key="k", merge=True)) == last_rows


def schemas_are_reconciled(comm):
    n, ones = comm.size, {"k": ["a"], "v": [1]}
    for odd_one in (
        pa.table({"k": [], "v": []}),
        pa.table({"k": pa.array([], pa.float64()), "v": pa.array([], pa.float64())}),
        pa.table({"k": ["a"], "v": [None]}),
        pa.table({"v": [0], "k": pa.array(["a"], pa.large_string())}),
        pa.table({"k": pa.array(["a"], pa.string_view()), "v": [0]}),
    ):
        if n > 1:
            total = comm.allreduce(pa.table(ones) if comm.rank else odd_one, key="k")
            assert total.to_pydict() == {"k": ["a"], "v": [n - 1]}
            assert total.schema == comm.bcast(total.schema)
    assert comm.allreduce(pa.table({"k": [], "v": []}), key="k").to_pydict() == {"k": [], "v": []}
    assert comm.allreduce(pa.table({"k": [3, 3]}), key="k").to_pydict() == {"k": [3]}
    assert comm.allreduce(pa.record_batch(ones), key="k").schema == pa.table(ones).schema


def nan_and_overflow(comm):
    values = [1.0, np.nan if comm.rank == comm.size // 2 else 2.0]
    for op in ("max", "min"):
        assert np.isnan(
            comm.allreduce(pa.table({"k": [1, 1], "v": values}), op, key="k")["v"][0].as_py()
        )
    for columns in ({}, {"s": ["x", "y"]}):
        table = pa.table({"k": ["big", "big"], "v": [2**62, 2**62]} | columns)
        with pytest.raises(OverflowError, match="64 bits") as caught:
            comm.allreduce(table, {"v": "sum"} | dict.fromkeys(columns, "min"), key="k")
        assert isinstance(caught.value, rw.Error)


test_on_ranks, test_on_threads = everywhere(
    keyed_reductions, moved_tables, schemas_are_reconciled, nan_and_overflow
)


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("kind", [pa.int64(), pa.string()], ids=str)
def test_many_keys(rw_comm, skewed, kind):
    rng = np.random.default_rng(3)
    shape = rw_comm.size, 140_000
    keys = rng.zipf(1.3, shape) % 10**6 if skewed else rng.integers(0, 10**6, shape)
    table = pa.table({"k": pa.array(keys[rw_comm.rank]).cast(kind), "n": np.ones(shape[1], "i1")})
    unique, counts = np.unique(keys, return_counts=True)

    total = rw_comm.allreduce(table, key="k")
    order = np.argsort(found := total["k"].cast(pa.int64()).to_numpy())
    assert np.array_equal(found[order], unique)
    assert np.array_equal(total["n"].to_numpy()[order], counts)
    for threads in (1, 2):
        assert rw_comm.allreduce(table, key="k", context=rw.Context(nthread=threads)).equals(total)
    share = rw_comm.reduce_scatter(table, key="k")
    assert len(share) == pytest.approx(len(unique) / rw_comm.size, rel=0.05)


@pytest.mark.ranks(2)
def test_data_frames(rw_comm):
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    columns = {"k": ["a key of more than twelve bytes", "b", None, "b"], "v": [1, 2, 3, 4]}
    want = {k: {"k": k, "v": v} for k, v in zip(columns["k"], (2, 12, 6), strict=False)}
    for frame in (
        pl.DataFrame(columns),
        pl.DataFrame(columns).with_columns(pl.col("k").cast(pl.Categorical)),
        pd.DataFrame(columns, index=[7, 5, 3, 9]),
        pd.DataFrame(columns).set_index("k"),
        pd.DataFrame(columns).astype({"k": "category"}),
    ):
        assert rows_by_key(rw_comm.allreduce(frame, key="k")) == want
        assert len(rw_comm.allgather(frame, key="k", merge=True)) == 3
    assert rw_comm.bcast(pd.DataFrame(columns)).equals(pd.DataFrame(columns))
    assert rw_comm.bcast(pl.DataFrame(columns)).to_pydict() == columns
