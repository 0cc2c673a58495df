"""The writers, checked by their exact text and by readers of others."""

import csv
import datetime
import decimal
import io
import re
import resource
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mpi4py import MPI

import rankwise as rw
from table_tools import block_of, same_everywhere, save

pytestmark = pytest.mark.ranks(1, 2, 3)

SMALL = pa.table({"a b": [1.5, None], 'say "x"': ['q"r', None], "ok": [True, False]})
TEXTS = {
    "table": ("write_table", {}, '"a b" "say \\"x\\"" "ok"\n1.5 "q\\"r" TRUE\nNA NA FALSE\n'),
    "csv": ("write_csv", {}, '"a b","say ""x""","ok"\n1.5,"q""r",TRUE\n,,FALSE\n'),
    "csv2": (
        "write_csv2",
        {"col_names": False, "row_names": False},
        '1,5;"q""r";TRUE\n;;FALSE\n',
    ),
    "bare": (
        "write_table",
        {"quote": False, "sep": " | ", "eol": "\r\n", "na": "", "col_names": ["x", "y", "z"]},
        'x | y | z\r\n1.5 | q"r | TRUE\r\n |  | FALSE\r\n',
    ),
    "chosen": (
        "write_csv",
        {"quote": ["ok"], "col_names": False},
        '1.5,q"r,TRUE\n,,FALSE\n',
    ),
}


@pytest.mark.parametrize("form", TEXTS)
def test_exact_text(rw_comm, rw_tmp_path, form):
    writer, options, text = TEXTS[form]
    getattr(rw, writer)(block_of(rw_comm, SMALL), rw_tmp_path / "t", **options)
    assert (rw_tmp_path / "t").read_bytes() == text.encode()


def test_rank_0_writes_the_header_even_without_rows(rw_comm, rw_tmp_path):
    rw.write_csv({"n": [7] if rw_comm.rank == rw_comm.size - 1 else []}, rw_tmp_path / "t")
    assert (rw_tmp_path / "t").read_text() == '"n"\n7\n'


@pytest.mark.parametrize("nothing", [None, {}, pd.DataFrame()], ids=["None", "dict", "pandas"])
def test_ranks_with_nothing_need_not_know_the_columns(rw_comm, rw_tmp_path, nothing):
    for holder in range(rw_comm.size):
        rw.write_csv(SMALL if rw_comm.rank == holder else nothing, rw_tmp_path / "t")
        assert (rw_tmp_path / "t").read_text() == TEXTS["csv"][2]


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_series_is_one_column(rw_comm, rw_tmp_path, library):
    rw.write_csv(library.Series([7]).rename("n"), rw_tmp_path / "t")
    assert (rw_tmp_path / "t").read_text() == '"n"\n' + "7\n" * rw_comm.size


def awkward_table(n=20_000):
    rng = np.random.default_rng(2)
    doubles = rng.integers(0, 2**64, n, dtype=np.uint64).view(float).copy()
    doubles[np.isnan(doubles)] = np.nan
    doubles[:6] = [np.nan, np.inf, -np.inf, -0.0, 5e-324, 2.0**53 + 2]
    pieces = np.array(['"', "'", ",", ";", " ", "\n", "\r", "\r\n", "#", "é", "NA", "", "\\n", "1"])
    words = ["".join(row) for row in pieces[rng.integers(0, len(pieces), (n, 3))]]
    columns = {
        "numeric": (doubles, pa.float64()),
        "double": (rng.normal(size=n).round(3), pa.float64()),
        "integer": (rng.integers(-(2**31), 2**31, n), pa.int32()),
        "int64": (rng.integers(-(2**63), 2**63, n), pa.int64()),
        "logical": (rng.random(n) < 0.5, pa.bool_()),
        "character": (words, pa.string()),
        "Date": (rng.integers(-700_000, 2_900_000, n, dtype=np.int32), pa.date32()),
        "POSIXct": (rng.integers(-(2**55), 2**57, n), pa.timestamp("us", "UTC")),
    }
    gaps = (rng.random(n) < 0.1) & (np.arange(n) > 6)
    return pa.table({name: pa.array(*column, mask=gaps) for name, column in columns.items()})


def with_bits_for_doubles(table):
    """Tells -0.0 from 0.0, and lets NaN equal itself."""
    return table.set_column(0, "bits", table[0].combine_chunks().view(pa.int64()))


@pytest.mark.parametrize("form", ["table", "csv", "csv2"])
def test_what_is_written_reads_back_exactly(rw_comm, rw_tmp_path, form):
    mine, path = block_of(rw_comm, awkward_table()), rw_tmp_path / "t"
    getattr(rw, f"write_{form}")(mine, path, na="<none>", context=rw.Context(nthread=2))
    read = getattr(rw, f"read_{form}")
    table = read(path, header=True, col_classes=mine.column_names, na_strings="<none>")
    assert with_bits_for_doubles(table.local).equals(with_bits_for_doubles(mine))


def test_pythons_csv_module_reads_the_same_values(rw_comm, rw_tmp_path):
    whole = awkward_table().drop_null()
    rw.write_csv(block_of(rw_comm, whole), rw_tmp_path / "t")
    with open(rw_tmp_path / "t", newline="") as file:
        rows = list(csv.DictReader(file))
    parsers = {
        "numeric": float,
        "int64": int,
        "character": str,
        "Date": datetime.date.fromisoformat,
        "POSIXct": datetime.datetime.fromisoformat,
    }
    for name, parse in parsers.items():
        if name == "POSIXct":
            assert [parse(row[name]) for row in rows] == whole[name].to_pylist()
        else:
            assert repr([parse(row[name]) for row in rows]) == repr(whole[name].to_pylist())


def test_what_polars_exports(rw_comm, rw_tmp_path):
    frame = pl.DataFrame(
        {
            "view": ['longer than "twelve" bytes', None],
            "category": pl.Series(["x", None], dtype=pl.Categorical),
            "enum": pl.Series([None, "b"], dtype=pl.Enum(["a", "b"])),
            "none": None,
            "single": pl.Series([0.5, None], dtype=pl.Float32),
            "money": pl.Series([decimal.Decimal("1.50"), None], dtype=pl.Decimal(6, 2)),
            "clock": [datetime.time(1, 2, 3), None],
            "span": [datetime.timedelta(minutes=-1.5), None],
        }
    )
    rw.write_csv(block_of(rw_comm, frame), rw_tmp_path / "t", col_names=False, na="")
    assert (rw_tmp_path / "t").read_text().splitlines() == [
        '"longer than ""twelve"" bytes","x",,,0.5,1.50,01:02:03,-90',
        ',,"b",,,,,',
    ]


def test_what_pandas_exports(rw_comm, rw_tmp_path):
    frame = pd.DataFrame(
        {
            "key": ["a", "b"],
            "count": pd.array([1, None], dtype="Int64"),
            "kind": pd.Categorical([10, 20]),
            "when": pd.to_datetime(["2020-01-01 05:30+05:30", None]),
        },
        index=[8, 3],
    )
    for data in (frame, frame.set_index("key")):
        rw.write_csv(block_of(rw_comm, data), rw_tmp_path / "t", quote=False)
        text = (rw_tmp_path / "t").read_text()
        assert text == "key,count,kind,when\na,1,10,2020-01-01T00:00:00Z\nb,,20,\n"


def test_floats_are_spelled_as_python_spells_them(rw_comm, rw_tmp_path):
    values = [3e6, 0.0, -0.0, 1e-4, 1e-5, 123456789.0, 1e15, 1e16, 1.5e300, 0.1 + 0.2, -np.inf] * 9
    rw.write_csv(block_of(rw_comm, pa.table({"x": values})), rw_tmp_path / "t", col_names=False)
    assert (rw_tmp_path / "t").read_text().split() == [repr(value) for value in values]


def test_for_a_spreadsheet(rw_comm, rw_tmp_path):
    texts = ["=1+1", "+1", "-a", "@x", " \t=A1", "a=b", "", None]
    rows = block_of(rw_comm, pa.table({"=name": texts, "n": [-1] * 8}))
    rw.write_csv(rows, rw_tmp_path / "t", for_spreadsheet=True)
    rw.write_csv(rows.select([1, 0]), rw_tmp_path / "t", for_spreadsheet=True, append=True)
    text = (rw_tmp_path / "t").read_text()
    assert text.startswith("\ufeff")
    inert = ["'=1+1", "'+1", "'-a", "'@x", "' \t=A1", "a=b", "", ""]
    expected = [["'=name", "n"]] + [[value, "-1"] for value in inert] * 2
    assert list(csv.reader(io.StringIO(text[1:]))) == expected


def test_results_that_all_ranks_got_are_written_once(rw_comm, rw_tmp_path):
    def written(data):
        rw.write_csv(data, rw_tmp_path / "t")
        return sorted(pl.read_csv(rw_tmp_path / "t").rows())

    size, mine = rw_comm.size, pa.table({"k": ["b", "a"], "v": [1, 2]})
    total = rw_comm.allreduce(mine, key="k")
    for same in (total, total.sort_by([("v", "descending")]), total.to_pandas().sort_values("k")):
        assert written(same) == [("a", 2 * size), ("b", size)]
    assert written(rw_comm.bcast(mine)) == [("a", 2), ("b", 1)]
    everyones = [("a", 2)] * size + [("b", 1)] * size
    assert written(pa.concat_tables(rw_comm.allgather(mine))) == everyones
    assert written(mine) == everyones
    own_part = total.sort_by("k").slice(rw_comm.rank, 1)
    assert written(own_part) == [("a", 2 * size), ("b", size)][:size]


def test_a_table_that_all_ranks_hold_is_written_once(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", '"n"\n1\n2\n3\n4\n')
    rw.write_csv(rw.read_csv(path, read_method="common"), path)
    assert path.read_text() == '"n"\n1\n2\n3\n4\n'


@pytest.mark.parametrize("append", [False, True])
def test_a_full_disk_on_one_rank_leaves_the_file_as_it_was(rw_comm, rw_tmp_path, append):
    path, last = save(rw_comm, rw_tmp_path / "t.csv", "n\n1\n"), rw_comm.size - 1
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="t.csv") as raised:
        try:
            if rw_comm.rank == last:
                resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
            rw.write_csv({"n": np.arange(300_000)}, path, append=append)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "n\n1\n"
    assert list(rw_tmp_path.iterdir()) == [path]
    assert raised.value.rank == last
    assert same_everywhere(rw_comm, raised.value)


def test_refusals_reach_all_ranks_and_write_nothing(rw_comm, rw_tmp_path):
    good = {"data": {"x": ["a"]}, "file": rw_tmp_path / "t"}
    periods = pd.DataFrame({"x": pd.period_range("2020-01", periods=1, freq="M")})
    on_all_ranks = [
        ({"data": {"x": [[1]]}}, TypeError, 'column "x" has the type list'),
        ({"data": {"x": [b"\xff"]}}, TypeError, "binary"),
        ({"data": periods}, TypeError, "pandas.period"),
        ({"file": rw_tmp_path / "t.parquet"}, ValueError, "use write_parquet"),
        ({"file": rw_tmp_path / "t.csv.BZ2"}, ValueError, "what .bz2 stands for"),
        ({"file": rw_tmp_path / "t.tar.gz"}, ValueError, "what .tar stands for"),
        ({"file": rw_tmp_path / "t.xlsx", "append": True}, ValueError, "what .xlsx stands for"),
    ]
    for changes, kind, words in on_all_ranks:
        with pytest.raises(kind, match=words):
            rw.write_table(**good | changes)
    cases = [
        ({"data": pa.table({"x": [1]}).select([])}, ValueError, "columns"),
        ({"append": "no"}, TypeError, "append must be True or False"),
        ({"for_spreadsheet": True, "quote": False}, ValueError, "for_spreadsheet needs"),
        ({"data": {"x": 1}}, TypeError, r"data\['x'\] must be a sequence"),
        ({"data": {1: ["a"]}}, TypeError, "each key of data"),
        ({"data": np.zeros(3)}, TypeError, "data must be"),
        ({"data": {"x": ["C:\\"]}}, ValueError, "backslash"),
        ({"sep": ",", "dec": ","}, ValueError, "sep and dec"),
        ({"sep": ""}, ValueError, "sep"),
        ({"na": "not there"}, ValueError, "na must not"),
        ({"qmethod": "none"}, ValueError, "qmethod"),
        ({"col_names": ["a", "b"]}, ValueError, "col_names has 2"),
        ({"quote": ["y"]}, ValueError, 'quote names "y"'),
        ({"row_names": True}, ValueError, "row_names"),
    ]
    if rw_comm.size > 1:
        cases += [
            ({"data": {"y": ["a"]}}, rw.MismatchError, "columns"),
            ({"data": {"x": [1]}}, rw.MismatchError, 'column "x" of type int64'),
            ({"file": rw_tmp_path / "other"}, rw.MismatchError, "file"),
        ]
    for changes, kind, words in cases:
        with pytest.raises(kind, match=words) as raised:
            rw.write_table(**good | (changes if rw_comm.rank == rw_comm.size - 1 else {}))
        assert same_everywhere(rw_comm, raised.value)
    with pytest.raises(ValueError, match="no columns on any rank"):
        rw.write_csv(None, good["file"])
    with pytest.raises(FileNotFoundError, match="absent/t"):
        rw.write_csv(good["data"], rw_tmp_path / "absent/t")
    with pytest.raises(ValueError, match="use write_table"):
        rw.write_csv(**good, sep=";")
    assert list(rw_tmp_path.iterdir()) == []


def test_memory_does_not_grow_with_the_text(rw_comm, rw_tmp_path):
    def kilobytes(key):
        return int(re.search(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    # 60 MB of text on each rank, from one string.
    rows = {"s": pa.DictionaryArray.from_arrays(np.zeros(6000, np.int8), ["x" * 10_000])}
    rw.write_csv({"warm": [1.5]}, rw_tmp_path / "t")
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = kilobytes("VmRSS")
    rw.write_csv(rows, rw_tmp_path / "t", context=rw.Context(nthread=2))
    assert kilobytes("VmHWM") - before < 20_000
    assert (rw_tmp_path / "t").stat().st_size == 4 + 6000 * 10_003 * rw_comm.size


@pytest.mark.parametrize("append", [False, True])
def test_an_interrupt_leaves_the_file_as_it_was(rw_comm, rw_tmp_path, append):
    path = save(rw_comm, rw_tmp_path / "t.csv", "s\nprecious\n")
    rows = {"s": pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), ["x" * 10_000])}

    def interrupt_once_begun():
        while sum(file.stat().st_size for file in rw_tmp_path.iterdir()) < 100:
            time.sleep(0.001)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    if rw_comm.rank == rw_comm.size - 1:
        threading.Thread(target=interrupt_once_begun, daemon=True).start()
    with pytest.raises((KeyboardInterrupt, rw.Error)):
        rw.write_csv(rows, path, append=append)
    rw_comm.reset()
    assert list(rw_tmp_path.iterdir()) == [path]
    assert path.read_text() == "s\nprecious\n"


@pytest.mark.ranks(3)
def test_rows_of_every_layout_survive_being_formatted_by_other_ranks(rw_comm, rw_tmp_path):
    rng, n = np.random.default_rng(3), 150_000
    names = pa.array(np.arange(n)).cast(pa.string())
    gaps = rng.random(n) < 0.2
    whole = pa.table(
        {
            "many": pa.DictionaryArray.from_arrays(rng.permutation(n).astype("i4"), names, gaps),
            "few": pa.DictionaryArray.from_arrays(rng.integers(0, 2, n, "i1"), [0.5, None]),
            "view": pl.Series(names).str.pad_start(14, '"').to_arrow().cast(pa.string_view()),
            "flag": pa.array(rng.random(n) < 0.5, mask=gaps),
            "none": pa.nulls(n),
            "x": rng.normal(size=n),
        }
    )[3:]
    before = rw_comm.traffic.bytes
    rw.write_csv(whole if rw_comm.rank == 1 else None, rw_tmp_path / "shared")
    assert rw_comm.traffic.bytes - before < whole.nbytes
    if rw_comm.rank == 0:
        rw.write_csv(whole, rw_tmp_path / "alone", comm=MPI.COMM_SELF)
        assert (rw_tmp_path / "shared").read_bytes() == (rw_tmp_path / "alone").read_bytes()
