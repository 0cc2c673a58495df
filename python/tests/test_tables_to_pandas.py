"""Table.to_pandas rounds no integer, wherever it stands beside a null."""

import pandas as pd
import pyarrow as pa
import pytest

import rankwise as rw

pytestmark = pytest.mark.ranks(1)
LONG = 2**60 + 1


def test_integers_inside_nested_values(rw_comm):
    table = {
        "list": pa.chunked_array([[[LONG, 1]], [[None, 2]]], pa.list_(pa.int64())),
        "struct": [{"a": {"b": LONG}}, {"a": {"b": None}}],
        "map": pa.array([[("a", LONG)], [("b", None)]], pa.map_(pa.string(), pa.int64())),
        "runs": pa.RunEndEncodedArray.from_arrays([1, 2], [LONG, None]),
        "short": [[1, None], []],
    }
    frame = rw.balance(table).to_pandas(maps_as_pydicts="strict")
    assert [items.tolist() for items in frame["list"]] == [[LONG, 1], [None, 2]]
    assert frame["struct"].tolist() == table["struct"]
    assert frame["map"].tolist() == [{"a": LONG}, {"b": None}]
    assert frame["runs"].tolist() == [LONG, pd.NA]
    assert frame["short"][0].dtype == float


@pytest.mark.parametrize("levels", [["id"], ["day", "id"]])
def test_integers_in_an_index(rw_comm, rw_tmp_path, levels):
    frame = pd.DataFrame({"id": pd.array([LONG, None], "Int64"), "day": [1, 2], "v": [0.5, 1.5]})
    frame.set_index(levels).to_parquet(rw_tmp_path / "a.parquet")
    got = rw.read_parquet(rw_tmp_path / "a.parquet").to_pandas()
    pd.testing.assert_frame_equal(got, frame.set_index(levels))
