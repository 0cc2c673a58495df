"""Appends match the file's header, take turns, and survive a kill."""

import contextlib
import decimal
import functools
import gzip

import pyarrow as pa
import pytest
from mpi4py import MPI

import rankwise as rw
from table_tools import joined, same_everywhere, save

ROW = {"b": ["x"], "a": [3]}
FILES = {
    "reordered": ("a,b\n1,y\n", {}, '3,"x"\n'),
    "without col_names": ("a,b\n1,y\n", {"col_names": False}, '3,"x"\n'),
    "renamed": ("q,p\n", {"col_names": ["p", "q"]}, '3,"x"\n'),
    "no last line end": ('"b","a"\ny,1', {}, '\n"x",3\n'),
    "from a spreadsheet": ("\ufeffa, b\r\n1,y\r\n", {}, '3,"x"\r\n'),
    "no header": ('"y",1\n', {"col_names": False}, '"x",3\n'),
    "empty": ("", {}, '"b","a"\n"x",3\n'),
    "only a comment": ('# a 5" disk\n\n', {}, '"b","a"\n"x",3\n'),
    "names that the reader makes": (
        ",a,a\n",
        {"data": {"a.1": [3], "a": [2], "V1": [1]}},
        "1,2,3\n",
    ),
}


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("ending", ["csv", "csv.gz"])
def test_columns_are_matched_by_name(rw_comm, rw_tmp_path, ending):
    pack, unpack = (gzip.compress, gzip.decompress) if "gz" in ending else (bytes, bytes)
    for case, (before, options, added) in FILES.items():
        path = save(rw_comm, rw_tmp_path / f"t.{ending}", pack(before.encode()))
        arguments = {"data": ROW, **options}
        if rw_comm.rank != rw_comm.size - 1:
            arguments["data"] = None
        rw.write_csv(file=path, append=True, **arguments)
        assert unpack(path.read_bytes()).decode() == before + added, case


@pytest.mark.ranks(2)
def test_write_table_appends_under_its_own_header(rw_comm, rw_tmp_path):
    rows = pa.table({'say "x"': [rw_comm.rank], "two words": ["w"]})
    for data in (rows, rows.select([1, 0])):
        rw.write_table(data, rw_tmp_path / "t", append=True)
    read = joined(rw_comm, rw.read_table(rw_tmp_path / "t", header=True))
    assert list(read.values()) == [[0, 1, 0, 1], ["w"] * 4]


@pytest.mark.ranks(1, 2)
@pytest.mark.parametrize("col_names", [True, False])
def test_other_names_leave_the_file_as_it_was(rw_comm, rw_tmp_path, col_names):
    others = [b"a,c\n1,y\n", b"p,q\n", b"a\n1\n", b"a,b,c\n", b"a;b\n1;y\n", b"B,A\n"]
    for before in [*others, "b,a\n".encode("utf-16")]:
        path = save(rw_comm, rw_tmp_path / "t.csv", before)
        with pytest.raises(ValueError, match="cannot append to .*t.csv") as raised:
            rw.write_csv(ROW, path, append=True, col_names=col_names)
        assert same_everywhere(rw_comm, raised.value)
        assert path.read_bytes() == before


@pytest.mark.ranks(2)
def test_a_cut_or_padded_archive_is_not_appended_to(rw_comm, rw_tmp_path):
    whole = gzip.compress(b"b,a\n" + b"y,1\n" * 1000, mtime=0)
    for before, kind, cause in (
        (whole[:-9], rw.ParseError, "truncated"),
        (whole + bytes(1), ValueError, "zeros follow"),
        (whole + bytes(1 << 20), ValueError, "zeros follow"),
    ):
        path = save(rw_comm, rw_tmp_path / f"{len(before)}.csv.gz", before)
        with pytest.raises(kind, match=cause):
            rw.write_csv(ROW, path, append=True)
        assert path.read_bytes() == before


@pytest.mark.ranks(3)
@pytest.mark.parametrize("ending", ["csv", "csv.zst"])
def test_independent_appends_all_arrive(rw_comm, rw_tmp_path, ending):
    path, rank = rw_tmp_path / f"t.{ending}", rw_comm.rank
    for i in range(100):
        rw.write_csv({"rank": [rank] * 3, "i": [i] * 3}, path, append=True, comm=MPI.COMM_SELF)
        if rank == 0 and i % 4 == 0:  # a read meanwhile sees whole appends only
            assert rw.read_csv(path, comm=MPI.COMM_SELF).global_rows % 3 == 0
    rw_comm.barrier()
    rows = joined(rw_comm, rw.read_csv(path))
    expected = [(r, i) for r in range(3) for i in range(100) for _ in range(3)]
    assert sorted(zip(rows["rank"], rows["i"], strict=True)) == expected


KILLED = """
    import os, signal, sys, threading, time
    import numpy as np, pyarrow as pa, rankwise as rw

    comm, path = rw.Comm(), sys.argv[1]
    start = os.path.getsize(path)

    def kill_once_begun():
        while os.path.getsize(path) < start + int(sys.argv[2]):
            time.sleep(0.0005)
        os.kill(os.getpid(), signal.SIGKILL)

    if comm.rank == int(sys.argv[3]):
        threading.Thread(target=kill_once_begun, daemon=True).start()
    text = np.random.default_rng(0).bytes(500).hex()
    endless = pa.DictionaryArray.from_arrays(np.zeros(2_000_000, np.int8), [text])
    rw.write_csv({"s": endless}, path, append=True)
"""


@pytest.mark.parametrize("ending, grown, victim", [("csv", 20_000_000, 1), ("csv.gz", 200_000, 0)])
def test_a_killed_append_loses_nothing(run_job, tmp_path, ending, grown, victim):
    path = tmp_path / f"t.{ending}"
    first = b'"s"\n"earlier"\n'
    path.write_bytes(gzip.compress(first) if "gz" in ending else first)
    size = path.stat().st_size
    assert run_job(KILLED, 2, args=[path, str(grown), str(victim)]).status != 0
    assert path.stat().st_size > size
    job = run_job(
        """
        import sys, rankwise as rw
        path = sys.argv[1]
        assert rw.read_csv(path).local["s"].to_pylist() == ["earlier"]
        rw.write_csv({"s": ["later"]}, path, append=True)
        """,
        None,
        args=[path],
    )
    assert job.status == 0, job.stderr
    assert pa.input_stream(str(path)).read() == first + b'"later"\n'


@pytest.mark.ranks(1, 2)
def test_a_file_in_another_encoding_is_left_alone(rw_comm, rw_tmp_path):
    text = ("b,a\n" + "x,1\n" * 9000 + "Köln,2\n").encode("latin1")
    path = save(rw_comm, rw_tmp_path / "t.csv", text)
    with pytest.raises(ValueError, match="not in UTF-8"):
        rw.write_csv({"b": ["Zürich"], "a": [3]}, path, append=True)
    assert path.read_bytes() == text


@pytest.mark.ranks(1, 3)
def test_a_file_with_row_names_is_left_alone(rw_comm, rw_tmp_path):
    unquoted = functools.partial(rw.write_table, quote=False)
    for write, before, added in [
        (rw.write_table, '"b" "a"\n"1" "y" 1\n', None),
        (rw.write_csv, "a,b\nfirst,1,y", None),
        (rw.write_csv, "b,a\ny,1,\n", '"x",3\n'),
        (rw.write_table, "b a\n'y z' 1\n", '"x" 3\n'),
        (rw.write_table, "b a\ny 1 #checked\n", '"x" 3\n'),
        (unquoted, "b a\ny z 1\n", "x 3\n"),
    ]:
        path = save(rw_comm, rw_tmp_path / "t.txt", before.encode())
        with contextlib.nullcontext() if added else pytest.raises(ValueError, match="row names"):
            write(ROW if rw_comm.rank == 0 else None, path, append=True)
        assert path.read_text() == before + (added or "")


@pytest.mark.ranks(1, 2)
@pytest.mark.parametrize("ending", ["csv", "csv.gz"])
def test_a_file_keeps_to_one_decimal_mark(rw_comm, rw_tmp_path, ending):
    pack, unpack = (gzip.compress, gzip.decompress) if "gz" in ending else (bytes, bytes)
    one, two = {"x": [2.5]}, {"s": ["t"], "x": [2.5]}
    points = functools.partial(rw.write_table, sep=";")
    for write, data, before, added in [
        (rw.write_csv, one, '"x"\n1,5\n', None),
        (rw.write_csv, one, '"x"\n1,125\n', None),
        (rw.write_csv2, one, '"x"\n1.5', None),
        (rw.write_csv, two, 'x,s\n"1,5",a\n', None),
        (rw.write_csv2, two, "x;s\n" + "1;a\n" * 999 + "1.5;a\n", None),
        (rw.write_csv2, {"x": [decimal.Decimal("2.5")]}, "x\n1.5\n", None),
        (points, two, "x;s\n1,125;a\n", None),
        (points, two, "x;s\n1.200,5;a\n", None),
        (functools.partial(points, col_names=False), two, "a;1,5\n", None),
        (rw.write_csv2, two, "x;s\n1.200;1.5\n0,5;a\n", '2,5;"t"\n'),
        (rw.write_csv2, two, "x;s\n1;1.5\n", '2,5;"t"\n'),
        (rw.write_csv2, {"x": [2]}, "x\n1.5\n", "2\n"),
        (rw.write_csv, two, 'x,s\n"1,200",a\n', '2.5,"t"\n'),
        (rw.write_csv, {"n": [1], "x": [2.5]}, "n,x\n1,5\n", "1,2.5\n"),
    ]:
        path = save(rw_comm, rw_tmp_path / f"t.{ending}", pack(before.encode()))
        refusal = pytest.raises(ValueError, match="cannot append to .* decimal mark")
        with contextlib.nullcontext() if added else refusal:
            write(data if rw_comm.rank == 0 else None, path, append=True)
        assert unpack(path.read_bytes()).decode() == before + (added or "")
