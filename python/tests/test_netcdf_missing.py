"""Masked and null values of other libraries' arrays, as netCDF4 reads them back."""

import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rankwise as rw

BEYOND_FLOATS = 2**62 + 1

COLUMNS = [
    pa.array,
    pd.array,
    pl.Series,
    lambda items: pa.chunked_array([items[:2], items[2:]]),
    lambda items: pa.array(items).dictionary_encode(),
    lambda items: pd.Series(pd.array(items)),
    lambda items: pd.Series(items, dtype=object).astype("category"),
    lambda items: np.ma.masked_array([items[0], items[0], items[2]], [False, True, False]),
]


@pytest.fixture
def f(rw_tmp_path):
    with rw.NcFile(rw_tmp_path / "test.nc", "w") as file:
        file.def_dim("row", None)
        file.def_dim("x", 3)
        yield file


@pytest.fixture
def stored(f, rw_tmp_path):
    def read(name):
        f.close()
        with netCDF4.Dataset(rw_tmp_path / "test.nc") as d:
            return d[name][...].tolist()

    return read


@pytest.mark.ranks(1)
@pytest.mark.parametrize(
    ("dtype", "items"),
    [("i8", [BEYOND_FLOATS, None, 3]), ("f4", [0.5, None, 2.0]), ("i2", [True, None, False])],
)
def test_null_numbers(f, stored, dtype, items):
    f.def_var("v", dtype, ("row", "x"))
    for i, column in enumerate(COLUMNS):
        f.put_var("v", rw.Slab(0, 3).at(2 * i), column(items))
        f["v"][2 * i + 1] = column(items)
    assert stored("v") == [items] * 2 * len(COLUMNS)


@pytest.mark.ranks(1)
def test_null_strings(f, stored):
    f.def_dim("letter", 2)
    f.def_var("strings", str, ("row", "x"), fill_value="?")
    f.def_var("chars", "S1", ("row", "x", "letter"), {"_Encoding": "ascii"}, fill_value="?")
    for name in ("strings", "chars"):
        slab = rw.Slab((0, 0), (3, 2)) if name == "chars" else rw.Slab(0, 3)
        for i, column in enumerate(COLUMNS):
            f.put_var(name, slab.at(2 * i), column(["ab", None, "c"]))
            f[name][2 * i + 1] = column(["ab", None, "c"])
        f[name][0, 0] = np.ma.masked
    for name, mark in (("strings", "?"), ("chars", "??")):
        assert stored(name) == [[mark, mark, "c"]] + [["ab", mark, "c"]] * (2 * len(COLUMNS) - 1)


@pytest.mark.ranks(1)
def test_masks_inside_other_objects(f, stored):
    row = np.ma.masked_equal([1, 2, 3], 2)
    for name in ("v", "copy"):
        f.def_var(name, "f8", ("row", "x"), fill_value=-len(name))
    f["v"][:2] = [row, row]
    f["v"][2] = [1, np.ma.masked, 3]
    f["v"][3:] = pd.DataFrame({"a": [1], "b": pd.array([None], "Int8"), "c": [3.0]})
    f["v"][4] = pa.nulls(3)
    f["copy"][:] = f["v"]
    with pytest.raises(ValueError, match="masked"):
        f.put_att("range", row)
    assert stored("copy") == [[1, None, 3]] * 4 + [[None] * 3]


@pytest.mark.ranks(2, 3)
def test_a_new_variable_marks_missing_values_as_rank_0_says(f, stored, rw_comm):
    rank, size = rw_comm.rank, rw_comm.size
    row = np.ma.masked_array([rank] * 3, [False, rank > 0, False])
    atts = {"_FillValue": -1} if rank == 0 else None
    f.defput_var("v", ("row", "x"), rw.Slab(0, 3).at(rank), row, atts)
    f.defput_dim("joined", row, atts)
    expected = [[r, None if r else 0, r] for r in range(size)]
    assert stored("v") == expected
    assert stored("joined") == [value for row in expected for value in row]


@pytest.mark.ranks(1, 2)
def test_a_date_that_would_be_stored_as_the_mark_is_refused(f, stored):
    dates = np.array(["2000-01-02", "NaT", "2000-01-01"], "M8[D]")
    f.def_var("v", "i4", "x", {"units": "days since 2000-01-01"}, fill_value=0)
    with pytest.raises(ValueError, match=r"2000-01-01.*'v'.*read as missing"):
        f.put_var("v", rw.Slab(0, 3), dates)
    f["v"][:] = dates + 1
    assert stored("v") == [2, None, 1]
