"""Tables that travel whole, in bcast, gather, scatter and alltoall."""

from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from arrow_types import ROWS, every_type

pytestmark = pytest.mark.ranks(1, 2, 3)


def assert_same(got, table):
    got.validate(full=True)
    assert (got.column_names, got.schema.types) == (table.column_names, table.schema.types)
    assert (len(got), got.to_pydict()) == (len(table), table.to_pydict())


@pytest.mark.parametrize("start, rows", [(0, 0), (0, 1), (3, 8), (7, ROWS - 9)])
def test_every_type_arrives_as_it_left(rw_comm, start, rows):
    whole = every_type()
    whole = pa.Table.from_batches(whole.to_batches(max_chunksize=13), whole.schema)
    parts = [whole.slice(start + rank, rows) for rank in range(rw_comm.size)]
    mine = parts[rw_comm.rank]
    assert_same(rw_comm.bcast(mine), parts[0])
    assert_same(rw_comm.scatter(parts), mine)
    for got, part in zip(rw_comm.allgather(mine), parts, strict=True):
        assert_same(got, part)
    for got in rw_comm.alltoall(parts):
        assert_same(got, mine)
        assert got.schema.equals(whole.schema, check_metadata=True)


def test_a_slice_takes_only_its_own_text_along(rw_comm):
    frame = pl.DataFrame({"text": [f"the text of row {row}" for row in range(100_000)]})
    got = rw_comm.bcast(frame[5:15])
    assert got["text"].to_pylist() == frame["text"][5:15].to_list()
    assert got.get_total_buffer_size() < 1000


def test_unusual_tables(rw_comm):
    narrow = pa.array([[Decimal("1.5")], None], pa.list_(pa.decimal32(3, 1)))
    spans = {"month": pd.period_range("2020-01", periods=2), "bin": pd.interval_range(0, 2)}
    for table in (
        pa.table({}),
        pa.table({"a": [1, 2]}).select([]),
        pa.table([[1], ["x"], [None]], ["a", "a", "with\0nul"]),
        pa.table({"no fields": [{}, None]}),
        pa.table({"narrow": narrow}),
        pa.table(pd.DataFrame(spans)),
    ):
        assert_same(rw_comm.scatter([table] * rw_comm.size), table)
