"""What write_csv writes reads back the same with no options: here, in polars and in DuckDB."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import rankwise as rw
from table_tools import block_of, joined, save

pytestmark = pytest.mark.ranks(1, 2, 3)

PIECES = ['"', "'", ",", ";", "\t", "|", " ", "\n", "\r\n", "#", "é", "\\", "NA", "007", "x"]
WORDS = ["", "NA", "NULL", "N/A", "None", "00417", "F", " ", "1,5", "sep=;", "=1"]
NAMES = ["a", "two words", "1st", 'q"uote', "a,b", "semi;colon", "é", "x-y", "NA", "if", "#n"]


def texts(rng, n):
    mixed = ["".join(rng.choice(PIECES, rng.integers(1, 4))) for _ in range(n)]
    values = [str(rng.choice(WORDS)) if rng.random() < 0.4 else text for text in mixed]
    return ["word", *values[1:]]  # text that all spells numbers may come back as them


KINDS = [
    lambda rng, n: rng.random(n) < 0.5,
    lambda rng, n: rng.integers(-(2**63), 2**63, n) >> rng.integers(0, 64),
    lambda rng, n: rng.integers(0, 2, n),
    lambda rng, n: rng.integers(-9, 9, n) * 10.0 ** rng.integers(0, 20),
    lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
    lambda rng, n: rng.normal(size=n).round(3),
    lambda rng, n: rng.normal(size=n).astype("f4"),
    texts,
    texts,
]


def random_table(rng):
    n, columns = int(rng.choice([1, 2, 5, 200])), {}
    for name in rng.choice(NAMES, rng.choice([1, 1, 2, 6]), replace=False):
        gaps = (rng.random(n) < rng.choice([0, 0.3, 1])) & (np.arange(n) > 0)
        columns[str(name)] = pa.array(KINDS[rng.integers(len(KINDS))](rng, n), mask=gaps)
    return pa.table(columns)


def spelled(columns):
    """Tells 1 from 1.0 and True."""
    return repr(list(columns.items()))


@pytest.mark.filterwarnings("ignore::rankwise.TableWarning")
def test_random_tables(rw_comm, rw_tmp_path):
    path = rw_tmp_path / "t.csv"
    for seed in range(40 * rw_comm.size, 40 * rw_comm.size + 40):
        rng = np.random.default_rng(seed)
        whole = random_table(rng)
        cuts = [0, *np.sort(rng.integers(0, len(whole) + 1, rw_comm.size - 1)), len(whole)]
        mine, expected = whole[cuts[rw_comm.rank] : cuts[rw_comm.rank + 1]], whole.to_pydict()
        rw.write_csv2(mine, path)
        assert spelled(joined(rw_comm, rw.read_csv2(path))) == spelled(expected), seed
        rw.write_csv(mine, path)
        assert spelled(joined(rw_comm, rw.read_csv(path))) == spelled(expected), seed
        if rw_comm.rank == 0:
            # polars leaves a quote in a name doubled, whoever wrote it.
            frame = pl.read_csv(path).rename(lambda name: name.replace('""', '"'))
            assert spelled(frame.to_dict(as_series=False)) == spelled(expected), seed
            # DuckDB takes "" for null unless told otherwise, whoever wrote it.
            read = duckdb.sql("FROM read_csv(?, allow_quoted_nulls=false)", params=[str(path)])
            columns = dict(
                zip(read.columns, map(list, zip(*read.fetchall(), strict=True)), strict=True)
            )
            assert spelled(columns) == spelled(expected), seed


@pytest.mark.parametrize(
    "values",
    [
        [None, 1, None],
        [None, None],
        ["", None, ""],
        ["NA", None],
        ["00417", "F"],
        [np.inf, -np.inf, np.nan, -0.0],
    ],
    ids=repr,
)
def test_one_column(rw_comm, rw_tmp_path, values):
    path = rw_tmp_path / "t.csv"
    rw.write_csv({"x": values} if rw_comm.rank == 0 else None, path)
    assert spelled(joined(rw_comm, rw.read_csv(path))) == spelled({"x": values})
    assert repr(pl.read_csv(path)["x"].to_list()) == repr(values)


def test_a_lone_null_below_no_quoted_header_is_not_an_empty_line(rw_comm, rw_tmp_path):
    rows = {"x": [1, None]} if rw_comm.rank == 0 else None
    rw.write_csv(rows, rw_tmp_path / "t", quote=False)
    assert joined(rw_comm, rw.read_csv(rw_tmp_path / "t")) == {"x": [1, None]}
    rw.write_table(rows, rw_tmp_path / "t", na="")
    assert joined(rw_comm, rw.read_table(rw_tmp_path / "t", header=True)) == {"x": [1, None]}


def test_the_nulls_in_one_column_from_polars_are_pointed_out(rw_comm, rw_tmp_path):
    rows = {"x": [None, 1, None, 2, None] * 2000}
    path = save(rw_comm, rw_tmp_path / "t.csv", pl.DataFrame(rows).write_csv())
    with pytest.warns(rw.TableWarning, match="6000 empty lines.*blank_lines_skip=False"):
        assert joined(rw_comm, rw.read_csv(path)) == {"x": [1, 2] * 2000}
    with pytest.warns(rw.TableWarning, match="6000 empty lines"):
        assert sum(batch.global_rows for batch in rw.scan_csv(path, batch_bytes=4096)) == 4000
    assert joined(rw_comm, rw.read_csv(path, blank_lines_skip=False)) == rows


@pytest.mark.filterwarnings("ignore::rankwise.TableWarning")
def test_text_that_a_number_would_respell_stays_text(rw_comm, rw_tmp_path):
    odd = ["1.10", "+49", "101,102,103", "1e5", " 2", "3.", "NaN"]
    columns = {"n": [1, 2, 3]} | {f"c{i}": ["1", "2", text] for i, text in enumerate(odd)}
    plain = {"plain": ["-1.25", "2", "3.0"]}
    rw.write_csv(columns | plain if rw_comm.rank == 0 else None, rw_tmp_path / "t.csv")
    assert joined(rw_comm, rw.read_csv(rw_tmp_path / "t.csv")) == columns | {"plain": [-1.25, 2, 3]}


@pytest.mark.parametrize(
    "columns",
    [
        {"v": ["1.10", None, "2"]},
        {"a, b": ["+49", "1"], "two words": ["TRUE", "FALSE"], "c": ["NA", "1"]},
        {"word": ["x", "y"], "v": ["101,102,103", "1"], "none": [None, None]},
        {"v": ["1"] * 3000 + ["1e5"]},
        {"v": ["1.10"] * 31, "late": [None] * 30 + [1]},
    ],
    ids=lambda columns: "-".join(columns),
)
@pytest.mark.filterwarnings("ignore:.*read as text")
def test_it_stays_text_with_no_numbers_beside_it(rw_comm, rw_tmp_path, columns):
    path, mine = rw_tmp_path / "t.csv", block_of(rw_comm, pa.table(columns))
    rw.write_csv2(mine, path)
    assert spelled(joined(rw_comm, rw.read_csv2(path))) == spelled(columns)
    rw.write_csv(pl.DataFrame(mine).cast({pl.String: pl.Categorical}), path)
    assert spelled(joined(rw_comm, rw.read_csv(path))) == spelled(columns)
    assert pl.read_csv(path, infer_schema=False).columns == list(columns)
    assert duckdb.read_csv(str(path)).columns == list(columns)
    rw.write_csv(mine, path, append=True)
    assert joined(rw_comm, rw.read_csv(path)) == {k: 2 * v for k, v in columns.items()}


def test_all_names_keep_their_quotes_where_no_value_would_change(rw_comm, rw_tmp_path):
    columns = {"id": ["1", None], "v": ["1.10", "x"]}
    rw.write_csv(block_of(rw_comm, pa.table(columns)), rw_tmp_path / "t.csv")
    assert (rw_tmp_path / "t.csv").read_text().startswith('"id","v"\n')
