"""scan_csv and its kin give the rows of read_csv, a batch at a time."""

import gzip
import os

import numpy as np
import pyarrow as pa
import pytest

import rankwise as rw
from table_tools import joined, same_everywhere, save

pytestmark = pytest.mark.ranks(1, 2, 3)

ROWS = 20_000
TEXT = "n,x,note\n" + "".join(f'{n},{n % 9},"two\nlines {n % 5}"\n' for n in range(ROWS))


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_each_row_comes_once_under_the_whole_tables_schema(rw_comm, rw_tmp_path, name):
    text = (TEXT + f"{ROWS},0.5,NA\n").encode()
    path = save(rw_comm, rw_tmp_path / name, gzip.compress(text, 1) if "gz" in name else text)
    options = {"col_classes": {"note": "factor"}}
    batches = list(rw.scan_csv(path, batch_bytes=40_000, **options))
    assert len(set(rw_comm.mpi.allgather(len(batches)))) == 1
    assert len(batches) >= len(text) // (40_000 * rw_comm.size)
    whole = rw.read_csv(path, read_method="common", **options).local
    assert all(batch.schema == whole.schema for batch in batches)
    assert {len(batch.local["note"].chunk(0).dictionary) for batch in batches} == {5}
    rows = pa.concat_tables(pa.table(joined(rw_comm, batch)) for batch in batches)
    assert (rows.sort_by("n") if "gz" in name else rows).to_pydict() == whole.to_pydict()


def test_the_other_forms_and_a_table_without_rows(rw_comm, rw_tmp_path):
    (batch,) = rw.scan_table(save(rw_comm, rw_tmp_path / "t", "1 a\n"))
    assert joined(rw_comm, batch) == {"V1": [1], "V2": ["a"]}
    (batch,) = rw.scan_csv2(save(rw_comm, rw_tmp_path / "t", "a;b\n"))
    assert (batch.global_rows, batch.schema.names) == (0, ["a", "b"])


def test_leaving_early_frees_the_file(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv.gz", gzip.compress(TEXT.encode(), 1))
    rw.read_csv(path)
    open_files = len(os.listdir("/proc/self/fd"))
    for _ in rw.scan_csv(path, batch_bytes=10_000):
        break
    assert len(os.listdir("/proc/self/fd")) <= open_files
    assert rw.read_csv(path).global_rows == ROWS


def test_a_late_fault_raises_on_all_ranks_and_ends_the_batches(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", TEXT + "late,0,x\n")
    classes = [pa.int32(), "numeric", "character"]
    batches = rw.scan_csv(path, batch_bytes=50_000, col_classes=classes)
    assert next(batches).global_rows > 0  # with every type given, nothing has been read ahead
    with pytest.raises(rw.ParseError, match=f"line {2 * ROWS + 2}") as raised:
        list(batches)
    assert same_everywhere(rw_comm, raised.value)
    assert list(batches) == []
    with pytest.raises(ValueError, match="batch_bytes"):
        rw.scan_csv(path, batch_bytes=0)


def test_a_file_replaced_between_batches_is_not_mixed_in(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", TEXT)
    other = save(rw_comm, rw_tmp_path / "other.csv", TEXT.replace("two", "six"))
    batches = rw.scan_csv(path, batch_bytes=50_000)
    next(batches)
    if rw_comm.rank == 0:
        other.replace(path)
    with pytest.raises(OSError, match=r"t\.csv"):
        list(batches)


def test_batches_get_the_random_numbers_of_their_rows(rw_comm, rw_tmp_path):
    context, path = rw.Context(seed=7), save(rw_comm, rw_tmp_path / "t.csv", TEXT)
    expected = np.random.Generator(np.random.Philox(key=[7, 0])).random(ROWS)
    for batch in rw.scan_csv(path, batch_bytes=40_000):
        assert np.array_equal(context.uniform(batch), expected[batch.local["n"].to_numpy()])

    packed = save(rw_comm, rw_tmp_path / "t.csv.gz", gzip.compress(b"n\n1\n"))
    rw.write_parquet(batch, rw_tmp_path / "t")
    for scan in (rw.scan_csv(packed), rw.scan_parquet(rw_tmp_path / "t")):
        with pytest.raises(ValueError, match="rows' places"):
            context.uniform(next(scan))
