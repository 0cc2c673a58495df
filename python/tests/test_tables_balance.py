"""rw.balance keeps the order and the types, and copies only what moves."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rankwise as rw
from arrow_types import ROWS, every_type
from table_tools import block_of, joined, same_everywhere, save

pytestmark = pytest.mark.ranks(1, 2, 3)


@pytest.mark.parametrize("cuts", [(0, 0), (3, 11), (49, 55), (ROWS, ROWS)], ids=str)
def test_every_type_arrives_as_it_left(rw_comm, cuts):
    whole = every_type()
    bounds = [0, *cuts[: rw_comm.size - 1], ROWS]
    mine = whole[bounds[rw_comm.rank] : bounds[rw_comm.rank + 1]]
    table = rw.balance(pa.Table.from_batches(mine.to_batches(max_chunksize=13), whole.schema))
    table.local.validate(full=True)
    assert table.schema.equals(whole.schema, check_metadata=True)
    assert table.local.to_pydict() == block_of(rw_comm, whole).to_pydict()
    assert f"{ROWS} rows" in repr(table)


def test_rows_that_stay_are_not_copied(rw_comm):
    numbers = np.arange(100_000 + 30 * rw_comm.rank)
    table = rw.balance({"n": numbers})
    kept = [c for c in table.local["n"].chunks if np.shares_memory(c.to_numpy(), numbers)]
    assert sum(map(len, kept)) >= 99_900


def test_data_from_polars_and_pandas(rw_comm):
    words = [f"a word of rank {rw_comm.rank}"] * (5 * rw_comm.rank + 1)
    expected = [word for part in rw_comm.mpi.allgather(words) for word in part]
    frame = pl.DataFrame({"w": words, "c": pl.Series(words, dtype=pl.Categorical), "none": None})
    table = rw.balance(frame)
    assert table.local["w"].to_pylist() == block_of(rw_comm, expected)
    assert pl.DataFrame(table)["c"].to_list() == block_of(rw_comm, expected)
    labelled = pd.DataFrame({"w": words}, index=[7] * len(words))
    assert joined(rw_comm, rw.balance(labelled)) == {"w": expected}


def test_types_that_each_rank_inferred_for_itself(rw_comm):
    count = [200, 0, 1][rw_comm.rank]
    words = [str(n) for n in range(count)]
    mine = {
        "n": list(range(count)),
        "kind": pa.array(pd.Categorical(words)),
        "note": [None if rw_comm.rank == 0 else "x"] * count,
        "word": pa.array(words, pa.string_view() if rw_comm.rank else pa.string()),
    }
    table = rw.balance(mine)
    assert all(schema == table.schema for schema in rw_comm.mpi.allgather(table.schema))
    parts = rw_comm.mpi.allgather(pa.table(mine).to_pydict())
    assert joined(rw_comm, table) == {name: [v for p in parts for v in p[name]] for name in mine}


@pytest.mark.parametrize("length", [0, ROWS])
def test_ranks_with_nothing_pass_none(rw_comm, length):
    whole = every_type()[:length]
    for holder in range(rw_comm.size):
        table = rw.balance(whole if rw_comm.rank == holder else None)
        assert table.schema.equals(whole.schema, check_metadata=True)
        assert table.local.to_pydict() == block_of(rw_comm, whole).to_pydict()
    with pytest.raises(TypeError, match="data is None"):
        rw.balance(None)


def test_a_table_that_all_ranks_hold_counts_once(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", "n\n1\n2\n3\n4\n")
    assert joined(rw_comm, rw.balance(rw.read_csv(path, read_method="common"))) == {
        "n": [1, 2, 3, 4]
    }


def test_refusals_reach_all_ranks(rw_comm):
    good, is_last = {"n": [1]}, rw_comm.rank == rw_comm.size - 1
    cases = [([1], "block", TypeError, "data must be"), (good, "even", ValueError, "method")]
    with pytest.raises(TypeError, match="struct with no fields"):
        rw.balance({"n": [[{}]]})
    if rw_comm.size > 1:
        cases += [
            ({"n": [1.5]}, "block", rw.MismatchError, "float64"),
            ({"m": [1]}, "block", rw.MismatchError, '"m"'),
            (good, "block0", rw.MismatchError, "method"),
        ]
    for data, method, kind, words in cases:
        with pytest.raises(kind, match=words) as raised:
            rw.balance(*((data, method) if is_last else (good,)))
        assert same_everywhere(rw_comm, raised.value)
    assert rw.balance(good).global_rows == rw_comm.size
