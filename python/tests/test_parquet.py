"""The Parquet readers and writer, against polars on the whole table."""

import datetime
import decimal
import itertools
import os
import resource

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import rankwise as rw
from table_tools import block_of, block_run, joined, same_everywhere

on_two = pytest.mark.ranks(2)


def store(comm, tables, **options):
    """Write tables by path once all ranks are done with the last, and let all see them."""
    comm.mpi.Barrier()
    for path, table in tables.items() if comm.rank == 0 else ():
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(table), path, **options)
    comm.mpi.Barrier()


def random_table(rng, n):
    def with_gaps(values, kind=None):
        return pa.array(values, kind, mask=rng.random(n) < rng.choice([0, 0.3]))

    words = rng.choice(["a", "b/c", "", "00417", "é=", "NA"], n, p=[0.75] + [0.05] * 5)
    return pa.table(
        {
            "id": np.arange(n),
            "x": with_gaps(rng.normal(size=n)),
            "word": with_gaps(words.tolist(), pa.string()),
            "kind": with_gaps(words.tolist(), pa.string()).dictionary_encode(),
            "day": with_gaps(rng.integers(0, 3, n, dtype=np.int32), pa.date32()),
            "money": with_gaps([decimal.Decimal(i) / 4 for i in range(n)], pa.decimal128(9, 2)),
            "list": with_gaps([[i] * (i % 3) for i in range(n)], pa.list_(pa.int16())),
        }
    )


FILTERS = [
    (None, pl.lit(True)),
    ([("id", ">=", 40), ("x", "<", 0.5)], (pl.col("id") >= 40) & (pl.col("x") < 0.5)),
    (
        [[("id", "<", 3)], [("kind", "in", {"", "NA"})]],
        (pl.col("id") < 3) | pl.col("kind").cast(str).is_in(["", "NA"]),
    ),
    (pc.field("word").is_null(), pl.col("word").is_null()),
    (pc.field("id") < 0, pl.lit(False)),
]


@pytest.mark.ranks(1, 2, 3, 5)
def test_random_files_read_as_in_polars(rw_comm, rw_tmp_path):
    for seed in range(10):
        rng, folder = np.random.default_rng([seed, rw_comm.size]), rw_tmp_path / str(seed)
        whole = random_table(rng, int(rng.choice([0, 2, 90, 500])))
        cuts = [0, *np.sort(rng.integers(0, len(whole) + 1, rng.integers(4))), len(whole)]
        files = {
            folder / f"{i}.parquet": whole[a:b] for i, (a, b) in enumerate(itertools.pairwise(cuts))
        }
        store(rw_comm, files, row_group_size=int(rng.choice([7, 60, 1000])))
        filters, condition = FILTERS[seed % len(FILTERS)]
        columns = rng.permutation(whole.column_names)[: rng.integers(1, 8)].tolist()
        expected = pl.read_parquet(list(files)).filter(condition).select(columns)
        source = [folder, folder / "*.parquet", list(files)][seed % 3]
        options = {"columns": columns, "filters": filters}
        table = rw.read_parquet(source, context=rw.Context(nthread=1 + seed % 2), **options)
        assert joined(rw_comm, table) == expected.to_dict(as_series=False), seed
        assert (table.offset, table.offset + len(table)) == block_run(rw_comm, len(expected))

        options["columns"] = ["id", *(name for name in columns if name != "id")]
        batches = list(rw.scan_parquet(source, batch_bytes=3000, **options))
        assert len(set(rw_comm.mpi.allgather(len(batches)))) == 1
        assert {batch.schema for batch in batches} == {rw.read_parquet(source, **options).schema}
        rows = pa.concat_tables(rw_comm.mpi.allgather(pa.concat_tables(b.local for b in batches)))
        assert rows.sort_by("id").select(columns).to_pydict() == expected.to_dict(as_series=False)


@pytest.mark.ranks(1, 2, 3, 5)
def test_random_tables_are_written_as_polars_reads_them(rw_comm, rw_tmp_path):
    path = rw_tmp_path / "out"
    for seed in range(6):
        rng = np.random.default_rng([seed, rw_comm.size])
        whole = random_table(rng, [0, 2, 300][seed % 3])
        cuts = [0, *np.sort(rng.integers(0, len(whole) + 1, rw_comm.size - 1)), len(whole)]
        mine = whole[cuts[rw_comm.rank] : cuts[rw_comm.rank + 1]]
        data = pl.DataFrame(mine) if seed > 2 else mine
        rw.write_parquet(data if len(mine) or rw_comm.rank == 0 else None, path, row_group_size=50)
        assert pl.read_parquet(path).to_dict(as_series=False) == whole.to_pydict(), seed
        assert joined(rw_comm, rw.read_parquet(path)) == whole.to_pydict(), seed
        rw.write_parquet(mine, path, partition_by=["kind", "day"], compression="zstd")
        read = rw.read_parquet(path)
        assert read.schema.types[:5] == whole.schema.types[:5]
        everyones = pa.concat_tables(rw_comm.mpi.allgather(read.local))
        assert everyones.sort_by("id").to_pydict() == whole.to_pydict(), seed
    assert os.listdir(rw_tmp_path) == ["out"]


@on_two
def test_others_read_our_folders_and_we_read_theirs(rw_comm, rw_tmp_path):
    day = datetime.date(2024, 2, 29)
    whole = pa.table(
        {"v": [1, 2, 3], "year": [9, 10, None], "zip": ["00417", "1", "1"], "on": [day] * 3}
    )
    keys = ["year", "zip", "on"]
    rw.write_parquet(block_of(rw_comm, whole), rw_tmp_path / "ours", partition_by=keys)
    read = duckdb.sql(
        f"SELECT v, year, zip, \"on\" FROM '{rw_tmp_path}/ours/**/*.parquet' ORDER BY v"
    )
    assert read.fetchall() == pl.DataFrame(whole).rows()
    if rw_comm.rank == 0:
        pq.write_to_dataset(whole, rw_tmp_path / "a=b" / "theirs", keys)
        (rw_tmp_path / "a=b" / "theirs" / "_SUCCESS").touch()
        (rw_tmp_path / "a=b" / "theirs" / ".part.crc").write_text("x")
    for source in ("a=b/theirs", "a=b/theirs/*/*/*/*.parquet"):
        rows = joined(rw_comm, rw.read_parquet(rw_tmp_path / source))
        assert pa.table(rows).sort_by("v") == whole
    kept = rw.read_parquet(rw_tmp_path / "a=b/theirs", columns="zip", filters=[("year", "<", 10)])
    assert joined(rw_comm, kept) == {"zip": ["00417"]}


@on_two
def test_union_by_name_and_filename(rw_comm, rw_tmp_path):
    a, b, c = (rw_tmp_path / f"{name}.parquet" for name in "abc")
    narrow = pa.array([1], pa.int32())
    store(rw_comm, {a: {"n": narrow, "s": ["x"]}, b: {"t": [0.5], "n": [2**40]}, c: {"n": ["z"]}})
    with pytest.raises(rw.ParseError, match="b.parquet has the columns .* union_by_name") as raised:
        rw.read_parquet([a, b])
    assert same_everywhere(rw_comm, raised.value)
    table = rw.read_parquet([a, b], union_by_name=True, filename="source")
    expected = {"n": [1, 2**40], "s": ["x", None], "t": [None, 0.5], "source": [str(a), str(b)]}
    assert joined(rw_comm, table) == expected
    table = rw.read_parquet([a, b], union_by_name=True, columns=["t"], filters=[("n", "=", 1)])
    assert joined(rw_comm, table) == {"t": [None]}
    with pytest.raises(rw.ParseError, match="c.parquet: column 'n' is string, but int32"):
        rw.read_parquet([a, c], union_by_name=True)


@on_two
def test_a_filter_keeps_nan_whatever_the_row_groups(rw_comm, rw_tmp_path):
    store(
        rw_comm,
        {rw_tmp_path / "t": {"x": [1.0, np.nan, 1.0, 1.0], "a.b": [1, 2, 3, 4]}},
        row_group_size=2,
    )
    for filters in ([("x", "!=", 1.0)], ~(pc.field("x") < 5), pc.field("x").is_nan()):
        assert joined(rw_comm, rw.read_parquet(rw_tmp_path / "t", filters=filters))["a.b"] == [2]


def bytes_read():
    with open("/proc/self/io") as counts:
        return int(counts.readline().split()[1])


@on_two
def test_a_rank_reads_only_the_row_groups_that_it_needs(rw_comm, rw_tmp_path):
    path, n = rw_tmp_path / "t.parquet", 400_000
    whole = {"id": np.arange(n), "x": np.random.default_rng(0).random(n)}
    store(rw_comm, {path: whole}, row_group_size=n // 20, use_dictionary=False)
    for filters, share in [([("id", "<", n // 10)], 0.15), (None, 0.6)]:
        rw.read_parquet(path, filters=filters)  # so that imports are not counted
        before = bytes_read()
        rw.read_parquet(path, filters=filters)
        assert bytes_read() - before < share * path.stat().st_size


@on_two
def test_a_scan_holds_little_of_a_large_row_group(rw_comm, rw_tmp_path):
    path = rw_tmp_path / "t.parquet"
    store(rw_comm, {path: {"x": np.arange(4_000_000) % 7}}, row_group_size=4_000_000)
    before, rows = pa.total_allocated_bytes(), 0
    for batch in rw.scan_parquet(path, batch_bytes=2 << 20):
        rows += batch.global_rows
        assert pa.total_allocated_bytes() - before < 4 * (2 << 20)
    assert rows == 4_000_000
    for _ in rw.scan_parquet(path, batch_bytes=1 << 16):
        break
    assert rw_comm.allreduce(1) == 2


def test_pyarrows_own_pool_is_left_idle(run_job):
    job = run_job(
        """
        import os, numpy as np, pyarrow as pa, rankwise as rw

        def use(rows):
            rw.write_parquet(rows, "t", partition_by="0", context=one)
            rw.read_parquet("t", filters=[("1", ">", 5)], context=one)

        one = rw.Context(nthread=1)
        pa.set_cpu_count(1)
        use({"0": [1], "1": [1]})
        before = len(os.listdir("/proc/self/task"))
        pa.set_cpu_count(64)
        use({str(i): np.arange(100_000) % (2 + 9 * i) for i in range(32)})
        assert len(os.listdir("/proc/self/task")) < before + 8
        """,
        None,
    )
    assert job.status == 0, job.stderr


@on_two
def test_pandas_frames_come_back(rw_comm, rw_tmp_path):
    frame = pd.DataFrame({"c": pd.Categorical(["a", "b"]), "n": pd.array([1, None], dtype="Int64")})
    rw.write_parquet(frame, rw_tmp_path / "t")
    pd.testing.assert_frame_equal(rw.read_parquet(rw_tmp_path / "t").to_pandas(), frame)
    rw.write_parquet(rw_comm.allreduce(pa.table({"k": [1], "v": [1]}), key="k"), rw_tmp_path / "t")
    assert joined(rw_comm, rw.read_parquet(rw_tmp_path / "t")) == {"k": [1], "v": [2]}


@on_two
def test_damage_raises_on_all_ranks(rw_comm, rw_tmp_path):
    folder = rw_tmp_path / "t"
    rw.write_parquet({"x": np.arange(5000)}, folder)
    last = sorted(folder.iterdir())[-1]
    sound = last.read_bytes()
    flipped = sound[:999] + bytes([sound[999] ^ 1]) + sound[1000:]
    for content in (flipped, sound[:-20], sound[:-200] + bytes(192) + sound[-8:], b"a,b\n", b""):
        rw_comm.barrier()
        if rw_comm.rank == 0:
            last.write_bytes(content)
        for read in (rw.read_parquet, lambda path: list(rw.scan_parquet(path))):
            with pytest.raises(rw.ParseError, match=f"rank 1: cannot read {last}") as raised:
                read(folder)
            assert same_everywhere(rw_comm, raised.value)


@on_two
def test_a_file_replaced_during_a_scan_raises(rw_comm, rw_tmp_path):
    path = rw_tmp_path / "t.parquet"
    store(rw_comm, {path: {"x": [1] * 900}}, row_group_size=100)
    batches = rw.scan_parquet(path, batch_bytes=800)
    next(batches)
    store(rw_comm, {path: {"x": [2] * 900}}, row_group_size=100)
    with pytest.raises(OSError, match="changed while it was being read"):
        next(batches)


@on_two
def test_refusals_reach_all_ranks(rw_comm, rw_tmp_path):
    path, rows = rw_tmp_path / "t", {"x": [1], "f": [0.5]}
    rw.write_parquet(rows, path)
    for options, kind, words in [
        ({"file": rw_tmp_path / "none"}, FileNotFoundError, "none"),
        ({"file": rw_tmp_path / "*.pq"}, FileNotFoundError, "no file matches"),
        ({"columns": ["y"]}, KeyError, "no column 'y'"),
        ({"filters": [("y", "=", 1)]}, KeyError, "names a column that is not among"),
        ({"filters": [("x", "=", "a")]}, TypeError, "does not suit"),
        ({"filters": [("x", "~", 1)]}, ValueError, "filters must be like"),
        ({"filters": [("x", "in", "Oslo")]}, ValueError, "needs a list"),
        ({"filters": "x > 1"}, TypeError, "filters must be"),
        ({"filename": "x"}, ValueError, "already a column"),
        ({"union_by_name": "no"}, TypeError, "True or False"),
        ({"filters": [("x", "=", rw_comm.rank)]}, rw.MismatchError, "filters"),
    ]:
        with pytest.raises(kind, match=words) as raised:
            rw.read_parquet(**{"file": path} | options)
        assert same_everywhere(rw_comm, raised.value)
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    for options, kind, words in [
        ({"data": None}, ValueError, "no columns"),
        ({"data": {"u": union}}, TypeError, "Parquet has no form"),
        ({"partition_by": "f"}, TypeError, "partition_by needs"),
        (
            {"data": {"x": [1], "k": [["a", "__HIVE_DEFAULT_PARTITION__"][rw_comm.rank]]}}
            | {"partition_by": "k"},
            ValueError,
            "rank 1: .* means null",
        ),
        ({"compression": "zip"}, ValueError, "compression must be"),
        ({"path": rw_tmp_path / "no" / "t"}, FileNotFoundError, "no/t"),
        ({"path": min(path.iterdir())}, FileExistsError, "a file has"),
        ({"path": rw_tmp_path / str(rw_comm.rank)}, rw.MismatchError, "path"),
    ]:
        with pytest.raises(kind, match=words) as raised:
            rw.write_parquet(**{"data": rows, "path": path} | options)
        assert same_everywhere(rw_comm, raised.value)
    assert os.listdir(rw_tmp_path) == ["t"]
    assert joined(rw_comm, rw.read_parquet(path))["x"] == [1, 1]


@on_two
@pytest.mark.parametrize("theirs", ["notes.txt", "part-00000.parquet", "k=1/.keep"])
def test_files_of_others_are_never_deleted(rw_comm, rw_tmp_path, theirs):
    rw.write_parquet({"x": [1]}, rw_tmp_path / "t")
    store(rw_comm, {rw_tmp_path / "t" / theirs: {"x": [7]}})
    before = sorted(rw_tmp_path.rglob("*"))
    with pytest.raises(FileExistsError, match=f"it holds {theirs}"):
        rw.write_parquet({"x": [2]}, rw_tmp_path / "t")
    assert sorted(rw_tmp_path.rglob("*")) == before


@on_two
def test_a_full_disk_on_one_rank_leaves_the_old_folder(rw_comm, rw_tmp_path):
    rw.write_parquet({"x": [1]}, rw_tmp_path / "t")
    before, limits = sorted(rw_tmp_path.rglob("*")), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="rank 1: cannot write .*t: File too large"):
        try:
            if rw_comm.rank == 1:
                resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
            rw.write_parquet({"x": np.arange(300_000)}, rw_tmp_path / "t")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(rw_tmp_path.rglob("*")) == before


def test_a_killed_write_leaves_the_old_folder(run_job, tmp_path):
    job = run_job(
        """
        import glob, os, signal, threading, time
        import numpy as np, rankwise as rw

        def kill_once_begun():
            while not any(map(os.path.getsize, glob.glob(".t.*/part-00001*"))):
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGKILL)

        rank = rw.Comm().rank
        rw.write_parquet({"x": [rank]}, "t")
        rw.Comm().barrier()
        if rank == 1:
            threading.Thread(target=kill_once_begun, daemon=True).start()
        rows = {"x": np.arange(2_000_000 * rank)}
        rw.write_parquet(rows, "t", row_group_size=20)
        """,
        2,
    )
    assert job.status != 0 and list(tmp_path.glob(".t.*.part"))
    assert pl.read_parquet(tmp_path / "t")["x"].to_list() == [0, 1]


@on_two
def test_string_views_can_be_filtered_and_partitioned(rw_comm, rw_tmp_path):
    view = pa.string_view()
    columns = {"s": ["a", "b", None], "list": [["x"], None, []], "struct": [{"t": "y"}] * 3}
    types = [view, pa.large_list(view), pa.struct({"t": view})]
    whole = pa.table(columns, pa.schema(zip(columns, types, strict=True)))
    store(rw_comm, {rw_tmp_path / "t": whole})
    for filters, kept in [([("s", "=", "b")], whole[1:2]), (pc.scalar(True), whole)]:
        table = rw.read_parquet(rw_tmp_path / "t", filters=filters)
        assert table.schema == pq.read_schema(rw_tmp_path / "t")
        assert joined(rw_comm, table) == kept.to_pydict()
    rw.write_parquet(table, rw_tmp_path / "out", partition_by="s")
    read = rw.read_parquet(rw_tmp_path / "out", filters=[("s", "in", ["a"])])
    assert joined(rw_comm, read) == whole[:1].to_pydict()


@on_two
def test_spark_timestamps_beyond_nanoseconds_do_not_wrap(rw_comm, rw_tmp_path):
    near, far = datetime.datetime(2024, 2, 29, 1, 2, 3, 4), datetime.datetime(9999, 12, 31)
    first = datetime.datetime(1, 1, 1)
    tables = {
        rw_tmp_path / "1.parquet": {"t": [near], "many": [[near]]},
        rw_tmp_path / "2.parquet": {"t": [far], "many": [[None, first]]},
    }
    store(rw_comm, tables, use_deprecated_int96_timestamps=True, store_schema=False)
    for name, want in {"t": [near, far], "many": [[near], [None, first]]}.items():
        assert joined(rw_comm, rw.read_parquet(rw_tmp_path, columns=[name])) == {name: want}
    assert rw.read_parquet(rw_tmp_path, filters=[("t", ">", near)]).global_rows == 1
    assert rw.read_parquet(rw_tmp_path / "1.parquet").schema[0].type == pa.timestamp("ns")


@pytest.mark.ranks(1, 3)
def test_an_index_that_pandas_kept_as_a_range_is_a_column(rw_comm, rw_tmp_path):
    frames = [
        pd.DataFrame({"v": np.arange(5) - start}, pd.RangeIndex(start, start + 10, 2, name="year"))
        for start in (2020, 1990)
    ]
    tables = {rw_tmp_path / f"{i}.parquet": pa.Table.from_pandas(f) for i, f in enumerate(frames)}
    store(rw_comm, tables, row_group_size=2)
    whole = pd.concat(frames)
    for options, expected in [
        ({}, whole),
        ({"filters": [("year", ">", 2022)]}, whole[whole.index > 2022]),
        ({"filters": [("v", ">", -1989)]}, whole[whole["v"] > -1989]),
    ]:
        table = rw.sort(rw.read_parquet(rw_tmp_path, **options), "v", descending=True)
        got = table.head(10).to_pandas()["v"]
        assert list(got.items()) == list(expected["v"].sort_values(ascending=False).items())
    years = rw.read_parquet(rw_tmp_path, columns=["year"])
    assert joined(rw_comm, years) == {"year": list(whole.index)}


@pytest.mark.ranks(1, 3)
def test_folders_keep_the_order_of_their_categories(rw_comm, rw_tmp_path):
    levels = ["low", "mid", "high", "unused"]
    frame = pd.DataFrame({"c": pd.Categorical(["high", "low"], levels, ordered=True), "n": [0, 1]})
    rw.write_parquet(block_of(rw_comm, frame), rw_tmp_path / "t", partition_by="c")
    got = rw.sort(rw.read_parquet(rw_tmp_path / "t"), "c").head().to_pandas()["c"]
    assert list(got) == ["low", "high"] and list(got.cat.categories) == levels


@on_two
def test_to_pandas_does_not_narrow_what_files_widened(rw_comm, rw_tmp_path):
    types = [{"n": "Int8", "x": "Float32"}, {"n": "Int64", "x": "Float64"}][rw_comm.rank]
    mine = pd.DataFrame({"n": [300 * rw_comm.rank], "x": [0.1 * rw_comm.rank]}).astype(types)
    mine.to_parquet(rw_tmp_path / f"{rw_comm.rank}.parquet")
    rw_comm.barrier()
    got = rw.read_parquet(rw_tmp_path / "*.parquet").to_pandas()
    assert got.to_dict("list") == mine.to_dict("list")


@on_two
@pytest.mark.filterwarnings("ignore:The DataFrame has column names")
def test_to_pandas_takes_any_column_labels(rw_comm, rw_tmp_path):
    pairs, path = [("a", "x"), ("a", "y")], rw_tmp_path / f"{rw_comm.rank}.parquet"
    for labels, restored in [
        (pd.Index([1, 2], name="k"), [1, 2]),
        (pd.MultiIndex.from_tuples(pairs), pairs),
        (pd.MultiIndex.from_arrays([["a", "a"], pd.Categorical(["x", "y"])]), pairs),
        (pd.CategoricalIndex(["x", "y"], name="k"), ["x", "y"]),
        (pd.Index([False, True]), ["False", "True"]),
        (pd.period_range("2020-01", periods=2, freq="M"), ["2020-01", "2020-02"]),
    ]:
        frame = pd.DataFrame([[1, 2], [3, 4]], pd.Index([5, 9], name="i"), labels)
        frame.to_parquet(path)
        rw_comm.barrier()
        got = rw.read_parquet(rw_tmp_path).to_pandas()
        assert list(got.columns) == restored and got.columns.names == labels.names
        assert got.values.tolist() == frame.values.tolist() and got.index.equals(frame.index)
        got = rw.read_parquet(rw_tmp_path, filename="file").to_pandas()
        assert list(got.columns) == [*map(str, labels), "file"]
        assert got.values.tolist() == [[1, 2, str(path)], [3, 4, str(path)]]


@pytest.mark.ranks(1)
def test_to_pandas_rounds_no_integer_under_a_label_that_is_not_text(rw_comm, rw_tmp_path):
    pd.DataFrame({7: pd.Series([2**53 + 1, None], dtype=object)}).to_parquet(rw_tmp_path / "t")
    assert int(rw.read_parquet(rw_tmp_path / "t").to_pandas()[7][0]) == 2**53 + 1


@on_two
def test_a_delta_table_is_not_read_with_its_deleted_rows(rw_comm, rw_tmp_path):
    (rw_tmp_path / "_delta_log").mkdir(exist_ok=True)
    store(
        rw_comm, {rw_tmp_path / "old.parquet": {"x": [1]}, rw_tmp_path / "new.parquet": {"x": [2]}}
    )
    with pytest.raises(ValueError, match="Delta Lake"):
        rw.read_parquet(rw_tmp_path)
    assert joined(rw_comm, rw.read_parquet([rw_tmp_path / "new.parquet"])) == {"x": [2]}
