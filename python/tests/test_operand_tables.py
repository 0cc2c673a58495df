"""Tables that travel whole, in bcast, gather, scatter and alltoall."""

from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rankwise as rw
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


class Tagged(pa.ExtensionType):
    def __init__(self, storage):
        super().__init__(storage, "rankwise.tests.tagged")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls(storage)


def tagged(column):
    return Tagged(column.type).wrap_array(column)


def runs_of(values):
    return pa.RunEndEncodedArray.from_arrays(range(1, len(values) + 1), values)


def through_ipc(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return pa.ipc.open_stream(sink.getvalue()).read_all()


@pytest.mark.parametrize("rows", [0, 2])
def test_unusual_nestings_arrive_as_from_a_stream(rw_comm, rows):
    numbers, ids = pa.array([1, 2, 3]), pa.array([bytes([i]) * 16 for i in range(3)], pa.uuid())
    named = pa.map_(pa.field("k", pa.int8(), False), pa.field("v", pa.struct([]), True, {"a": "b"}))
    for column in (
        pa.ListArray.from_arrays([0, 1, 2, 3], runs_of(numbers)),
        runs_of(runs_of(numbers)),
        runs_of(ids),
        tagged(ids),
        tagged(pa.UnionArray.from_sparse(pa.array([0, 0, 0], pa.int8()), [numbers])),
        pa.array([[], None, []], pa.list_(pa.int8(), 0)),
        pa.array([{1: {}}, None, {}], named),
    ):
        table = pa.table({"c": column}).slice(1, rows)
        got, expected = rw_comm.scatter([table] * rw_comm.size), through_ipc(table)
        assert_same(got, expected)
        assert got.schema.equals(expected.schema, check_metadata=True)


def test_a_dictionary_of_a_dictionary_is_refused(rw_comm):
    twice = pa.DictionaryArray.from_arrays([1, 0], pa.array(["a", "b"]).dictionary_encode())
    with pytest.raises(TypeError, match="dictionary of a dictionary"):
        rw.balance({"c": twice}, comm=rw_comm)


def test_a_slice_of_tagged_runs_keeps_its_place(rw_comm):
    table = pa.table({"c": tagged(runs_of(pa.array([1, 2, 3])))})[1:]
    assert rw.balance(table, comm=rw_comm).local["c"].to_pylist() == [2, 3]


@pytest.mark.parametrize("layout", ["list view", "dense", "runs", "no fields"])
def test_small_chunks_take_only_their_own_values_along(rw_comm, layout):
    places = pa.array(range(2000), pa.int32())
    column = {
        "list view": pa.ListViewArray.from_arrays(places[::-1], [1, 0] * 1000, places),
        "dense": pa.UnionArray.from_dense(pa.array([0, 1] * 1000, pa.int8()), places, [places] * 2),
        "runs": runs_of(places),
        "no fields": pa.array([{"n": n, "none": {}} for n in range(2000)]),
    }[layout]
    table = pa.Table.from_batches(pa.table({"c": column}).to_batches(max_chunksize=10)[50:60])
    got = rw_comm.bcast(table)
    assert_same(got, table)
    assert got.get_total_buffer_size() < 4000


def test_categories_of_an_extension_type(rw_comm):
    months = pd.Categorical(pd.period_range("2020-01", periods=3, freq="M"))
    table = pa.table(pd.DataFrame({"month": months, "bin": pd.cut([1, 2, 3], 2)}))
    assert_same(rw_comm.scatter([table] * rw_comm.size), table)


def test_a_duckdb_relation_is_a_table(rw_comm):
    assert rw_comm.bcast(duckdb.sql("select 1 as a")).to_pydict() == {"a": [1]}
