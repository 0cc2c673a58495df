"""Bad input raises the same clear error on all ranks, and the next call works."""

import contextlib
import gzip
import io
import os
import resource
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import rankwise as rw
from rankwise._table import readers
from table_tools import same_everywhere, save

ROWS = "a,b\n" + "".join(f"{n},w{n}\n" for n in range(50_000))
everywhere = pytest.mark.ranks(1, 2, 3)


@pytest.fixture
def good(rw_comm, rw_tmp_path):
    return save(rw_comm, rw_tmp_path / "good.csv", ROWS)


@pytest.fixture
def refused(rw_comm, good):
    @contextlib.contextmanager
    def check(kind, *words):
        with pytest.raises(kind) as raised:
            yield raised
        assert isinstance(raised.value, rw.Error)
        assert [word for word in words if word not in str(raised.value)] == [], raised.value
        assert same_everywhere(rw_comm, raised.value)
        assert rw.read_csv(good).global_rows == 50_000

    return check


@everywhere
def test_paths_that_are_no_table(rw_comm, rw_tmp_path, good, refused):
    with refused(FileNotFoundError, "absent.csv"):
        rw.read_csv([good, rw_tmp_path / "absent.csv"])
    with refused(FileNotFoundError, "*.tsv"):
        rw.read_csv(rw_tmp_path / "*.tsv")
    with refused(IsADirectoryError, str(rw_tmp_path)):
        rw.read_csv(rw_tmp_path)
    with refused(ValueError, "file"):
        rw.read_csv([])
    with refused(rw.ParseError, "empty.csv"):
        rw.read_csv(save(rw_comm, rw_tmp_path / "empty.csv", ""))
    if rw_comm.rank == 0:
        os.mkfifo(rw_tmp_path / "pipe")
    with refused(rw.Error, "pipe", "regular"):
        rw.read_csv(rw_tmp_path / "pipe")


@everywhere
def test_headers_that_differ(rw_comm, rw_tmp_path, good, refused):
    other = save(rw_comm, rw_tmp_path / "other.csv", "a,c\n1,x\n")
    with refused(rw.ParseError, "other.csv", "header"):
        rw.read_csv([good, other])


@everywhere
@pytest.mark.parametrize("suffix", ["gz", "zst"])
def test_broken_archives(rw_comm, rw_tmp_path, good, refused, suffix):
    data = ROWS.encode()
    whole = gzip.compress(data, 1) if suffix == "gz" else pa.compress(data, "zstd", asbytes=True)
    for broken in (whole[: len(whole) // 2], whole[:-1], whole[:3]):
        path = save(rw_comm, rw_tmp_path / f"cut.csv.{suffix}", broken)
        with refused(rw.Error, path.name):
            rw.read_csv([good, path])


@everywhere
def test_an_error_has_its_file_and_line(rw_comm, rw_tmp_path, good, refused):
    path = save(rw_comm, rw_tmp_path / "late.csv", ROWS + "1,2,3\n")
    with refused(rw.ParseError, "late.csv", "50002") as raised:
        rw.read_csv([good, path])
    assert (raised.value.path, raised.value.line) == (str(path), 50_002)


BAD_OPTIONS = [
    ("header", "yes", TypeError),
    ("sep", 44, TypeError),
    ("sep", "::", ValueError),
    ("skip", 1.5, TypeError),
    ("skip", -1, ValueError),
    ("na_strings", [-999], TypeError),
    ("col_classes", int, TypeError),
    ("col_classes", pa.binary(), ValueError),
    ("date_format", "dd/MM/yyyy", ValueError),
    ("parse_dates", ["a"], TypeError),
    ("filename", True, TypeError),
    ("columns", ["absent"], rw.Error),
    ("rows", (1, 2, 3), ValueError),
    ("rows", range(2), TypeError),
    ("read_method", "all", ValueError),
    ("balance_method", "cyclic", ValueError),
    ("progress", "on", TypeError),
    ("context", 4, TypeError),
    ("delimiter", ";", TypeError),
]


@everywhere
def test_one_ranks_bad_option_raises_on_all(rw_comm, good, refused):
    last = rw_comm.size - 1
    for name, value, kind in BAD_OPTIONS:
        is_given = rw_comm.rank == last or name == "columns"
        with refused(kind, name) as raised:
            rw.read_csv(good, **({name: value} if is_given else {}))
        assert raised.value.rank == (0 if name == "columns" else last)
    with refused(TypeError, "file must be a path"):
        rw.read_csv(io.StringIO(ROWS) if rw_comm.rank == last else good)
    with refused(ValueError, "give only one"):
        rw.read_csv(good, encoding="latin1", file_encoding="UTF-8")


@pytest.mark.ranks(2)
@pytest.mark.parametrize("form", ["table", "csv", "csv2"])
def test_messages_name_the_call_that_was_made(rw_comm, rw_tmp_path, good, refused, form):
    for call, args in {"read": [good], "write": [{"a": [1]}, rw_tmp_path / "t"]}.items():
        name = f"{call}_{form}"
        with refused(TypeError, f"{name}() got an unexpected keyword argument 'colnames'"):
            getattr(rw, name)(*args, colnames=["x"])
        with refused(rw.MismatchError, f"{name} was given col_names"):
            getattr(rw, name)(*args, col_names=[f"x{rw_comm.rank}"])


@pytest.mark.ranks(2, 3)
def test_ranks_that_differ(rw_comm, rw_tmp_path, good, refused):
    other = save(rw_comm, rw_tmp_path / "other.csv", ROWS)
    for name, value in {"file": other, "skip": 1, "nrows": 5, "rows": (0, 1)}.items():
        with refused(rw.MismatchError, name) as raised:
            rw.read_csv(**{"file": good} | ({name: value} if rw_comm.rank == 1 else {}))
        assert raised.value.rank == 1


@pytest.mark.ranks(1, 2)
def test_a_file_that_shrinks_during_the_read(rw_comm, rw_tmp_path, refused, monkeypatch):
    path = save(rw_comm, rw_tmp_path / "shrinks.csv", "a\n" + "1234567\n" * 4_000_000)

    def cutting_bar(wanted, label):
        cut = (lambda done, total: os.truncate(path, 100)) if label == path.name else None
        return contextlib.nullcontext(cut)

    monkeypatch.setattr(readers, "progress_bar", cutting_bar)
    with refused(rw.Error, "shrinks.csv"):
        rw.read_csv(path, context=rw.Context(nthread=1))


@pytest.mark.ranks(2, fresh=True)
def test_memory_running_out_on_one_rank(rw_comm, rw_tmp_path, good, refused):
    # Two bytes of text become eight in memory: 160 MB on each rank.
    path = save(rw_comm, rw_tmp_path / "large.csv", b"a\n" + b"1\n" * 40_000_000)
    rw.read_csv(good)
    limits = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    with refused(MemoryError, "large.csv") as raised:
        try:
            if rw_comm.rank == 1:
                resource.setrlimit(resource.RLIMIT_AS, (mapped + 100_000_000, limits[1]))
            rw.read_csv(path, col_classes="numeric", context=rw.Context(nthread=1))
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)
    assert raised.value.rank == 1


@pytest.mark.ranks(2)
def test_a_hundred_thousand_columns(rw_comm, rw_tmp_path, refused):
    line = ",".join(map(str, range(100_000))) + "\n"
    table = rw.read_csv(save(rw_comm, rw_tmp_path / "wide.csv", line * 4), header=False)
    assert table.local.shape == (2, 100_000)
    assert table.local["V100000"].to_pylist() == [99_999] * 2
    assert len(repr(table)) < 1000
    with refused(rw.Error, "wider.csv", "1000000", "limit"):
        rw.read_csv(save(rw_comm, rw_tmp_path / "wider.csv", "1," * 1_000_000 + "1\n"))


@pytest.mark.ranks(2)
def test_a_field_of_a_hundred_megabytes(rw_comm, rw_tmp_path):
    field = b"ninety-nine bytes".ljust(99) + b"\n"
    path = save(rw_comm, rw_tmp_path / "t.csv", b'"a"\n"' + field * 1_000_000 + b'"\n"x"\n')
    table = rw.read_csv(path)
    assert pc.binary_length(table.local["a"]).to_pylist() == [[100_000_000], [1]][rw_comm.rank]
    rw.write_csv(table, rw_tmp_path / "copy.csv")
    assert (rw_tmp_path / "copy.csv").read_bytes() == path.read_bytes()


@pytest.mark.ranks(1, timeout=120)
def test_a_string_column_over_two_gibibytes(rw_comm, rw_tmp_path):
    line, lines, frames = b"x" * 9_999 + b"\n", 1000, 220
    frame = pa.compress(line * lines, "zstd", asbytes=True)
    path = save(rw_comm, rw_tmp_path / "t.csv.zst", frame * frames)
    column = rw.read_csv(path, header=False).local["V1"]
    assert pc.sum(pc.binary_length(column)).as_py() == 9_999 * lines * frames > 2**31
    assert column[-1].as_py() == "x" * 9_999
