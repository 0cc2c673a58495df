"""The readers' features beyond the grammar."""

import gc
import gzip
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import rankwise as rw
from table_tools import block_of, joined, save

pytestmark = pytest.mark.ranks(1, 2, 3)


def numbered(start, stop):
    return "n,word\n" + "".join(f"{n},w{n % 7}\n" for n in range(start, stop))


def zstd(text):
    return pa.compress(text.encode(), "zstd", asbytes=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_file_agrees_with_pyarrow(rw_comm, rw_tmp_path, threads):
    rng, n = np.random.default_rng(1), 60_000
    words = np.array(["plain", 'say "hi"', "a,b", "two\nlines", "café", ""])
    whole = pa.table(
        {
            "real": pa.array(rng.normal(size=n), mask=rng.random(n) < 0.1),
            "big": rng.integers(-(2**62), 2**62, n),
            "word": words[rng.integers(0, len(words), n)],
        }
    )
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(whole, text)
    path = save(rw_comm, rw_tmp_path / "t.csv", text.getvalue())
    table = rw.read_csv(path, context=rw.Context(nthread=threads))
    assert table.local.equals(block_of(rw_comm, whole))


def test_common_gives_every_rank_all_rows(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", numbered(0, 50_000))
    table = rw.read_csv(path, read_method="common")
    assert (table.read_method, table.offset, table.global_rows) == ("common", 0, 50_000)
    assert table.local["n"].to_pylist() == list(range(50_000))


def test_ranks_name_their_own_rows_and_share_the_schema(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", numbered(0, 50_000) + "0.5,last\n")
    start, stop = [(10, 40_000), (5, 5), (0, 30_000)][rw_comm.rank]
    table = rw.read_csv(path, rows=(start, np.int64(stop)))
    assert (table.offset, table.global_rows) == (start, 50_001)
    assert table.local["n"].equals(pa.chunked_array([np.arange(start, stop, dtype=float)]))


def test_globs_lists_and_archives_are_one_table(rw_comm, rw_tmp_path):
    title = "a title\n"
    paths = [
        save(rw_comm, rw_tmp_path / "a.csv.gz", gzip.compress((title + numbered(0, 9)).encode())),
        save(rw_comm, rw_tmp_path / "b.csv", title + numbered(9, 40_000)),
        save(rw_comm, rw_tmp_path / "c.csv", title + numbered(0, 0)),
        save(rw_comm, rw_tmp_path / "d.csv.zst", zstd(title + numbered(40_000, 60_000))),
    ]
    for file in (
        rw_tmp_path / "*.csv*",
        paths,
        iter(paths),
        [str(rw_tmp_path / "[ab]*"), paths[3]],
    ):
        table = rw.read_csv(file, skip=1)
        assert table.local["n"].to_pylist() == list(block_of(rw_comm, range(60_000)))
    backwards = rw.read_csv([paths[3], paths[0]], skip=1, nrows=20_002)
    assert joined(rw_comm, backwards)["n"] == [*range(40_000, 60_000), 0, 1]


def test_home_is_expanded_and_an_existing_name_is_no_glob(rw_comm, rw_tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(rw_tmp_path))
    save(rw_comm, rw_tmp_path / "é [1].csv", "a\n1\n")
    assert rw.read_csv("~/é [1].csv").global_rows == 1


def test_columns_are_picked_in_order_and_the_rest_not_converted(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", b"a,b,c d\n1,\xff,x\n2,\xfe,y\n")
    table = rw.read_csv(path, columns=["c d", "a"])
    assert list(joined(rw_comm, table).items()) == [("c d", ["x", "y"]), ("a", [1, 2])]


def test_dropping_every_column_leaves_the_rows(rw_comm, rw_tmp_path):
    for rows in (1, 5000):
        path = save(rw_comm, rw_tmp_path / "t.csv", numbered(0, rows))
        table = rw.read_csv(path, col_classes="NULL")
        assert table.local.shape == (len(block_of(rw_comm, range(rows))), 0)
        assert f"{rows} rows x 0 columns" in repr(table)


def test_a_set_means_the_same_on_every_rank(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", "b,a\nx,1\n2,y\n")
    table = rw.read_csv(path, na_strings=set("qrstuvwxyz"), columns={"b", "a"})
    assert list(joined(rw_comm, table).items()) == [("a", [1, None]), ("b", [None, 2])]


def test_thousands_marks(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", "a;b\n1.200;1.200,5\n12.345.678;3\n")
    assert rw.read_csv2(path, thousands="").schema.types == [pa.string()] * 2
    for table in rw.read_csv2(path), rw.read_csv2(path, thousands="."):
        assert joined(rw_comm, table) == {"a": [1200, 12345678], "b": [1200.5, 3.0]}


def test_a_factor_has_one_sorted_dictionary(rw_comm, rw_tmp_path):
    levels = ["zebra"] * 30_000 + ["émeu"] * 30_000 + ["Ant"] * 30_000
    path = save(rw_comm, rw_tmp_path / "t.csv", "\n".join(["kind", *levels, "NA"]))
    column = rw.read_csv(path, col_classes="factor", na_strings="NA").local["kind"]
    assert column.to_pylist() == block_of(rw_comm, [*levels, None])
    assert {tuple(chunk.dictionary.to_pylist()) for chunk in column.chunks} == {
        ("Ant", "zebra", "émeu")
    }


def test_encoding_is_another_name_for_file_encoding(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", "a\n5 €\n".encode("cp1252"))
    assert joined(rw_comm, rw.read_csv(path, encoding="cp1252")) == {"a": ["5 €"]}


def test_the_kernel_can_be_forced(rw_comm, rw_tmp_path, monkeypatch):
    path = save(rw_comm, rw_tmp_path / "t.csv", "a\n1\n")
    monkeypatch.delenv("RANKWISE_KERNEL", raising=False)
    assert rw.read_csv(path).kernel in ("avx2", "neon")
    monkeypatch.setenv("RANKWISE_KERNEL", "portable")
    assert rw.read_csv(path).kernel == "portable"
    monkeypatch.setenv("RANKWISE_KERNEL", "fastest")
    with pytest.raises(ValueError, match="RANKWISE_KERNEL"):
        rw.read_csv(path)


def test_parts_of_the_job_read_different_files(rw_comm, rw_tmp_path):
    paths = [save(rw_comm, rw_tmp_path / f"{n}.csv", numbered(0, n)) for n in (10, 20)]
    half = rw_comm.mpi.Split(rw_comm.rank % 2)
    table = rw.read_csv(paths[rw_comm.rank % 2], comm=half)
    assert half.allreduce(len(table.local)) == table.global_rows == 10 + 10 * (rw_comm.rank % 2)
    half.Free()


def test_threads_as_ranks(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", numbered(0, 50_000))

    def copy(member):
        table = rw.read_csv(path, comm=member)
        rw.write_csv(table, rw_tmp_path / "copy.csv", quote=False, comm=member)
        return table.local["n"].to_pylist() == list(block_of(member, range(50_000)))

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(copy, rw_comm.threads(2)))
    assert (rw_tmp_path / "copy.csv").read_text() == path.read_text()


def test_other_libraries_see_the_local_rows_which_outlive_the_table(rw_comm, rw_tmp_path):
    table = rw.read_csv(save(rw_comm, rw_tmp_path / "t.csv", numbered(0, 1000)))
    views = [table.to_pandas(), pl.DataFrame(table), pickle.loads(pickle.dumps(table)).to_pandas()]
    del table
    gc.collect()
    for view in views:
        assert list(view["n"]) == list(block_of(rw_comm, range(1000)))


def test_printing_is_local_and_escaped(rw_comm):
    beyond_python = pa.array([3_000_000] * 10, pa.date32())
    table = rw.balance({"<b>name</b>": ["<script>&\x1b[2J"] * 10, "day": beyond_python})
    if rw_comm.rank == rw_comm.size - 1:  # alone, so that any communication would hang
        plain, html = repr(table), table._repr_html_()
        assert f"0 rows x 2 columns; rank {rw_comm.rank} of {rw_comm.size} holds" in plain
        assert r"<script>&\x1b[2J" in plain
        assert "10183-09-21" in plain
        assert "&lt;b&gt;name" in html
        assert "&lt;script&gt;&amp;" in html
        assert "<script" not in html


def test_one_progress_bar_for_the_job(rw_comm, rw_tmp_path, capsys):
    path = save(rw_comm, rw_tmp_path / "long.csv", numbered(0, 100_000))
    for hidden in (None, False):
        rw.read_csv(path, progress=hidden)
        assert capsys.readouterr().err == ""
    rw.read_csv(path, progress=True)
    shown = capsys.readouterr().err
    if rw_comm.rank == 0:
        assert "long.csv: 100%" in shown
        assert f"/{path.stat().st_size / 1000:.0f}k" in shown
    else:
        assert shown == ""
