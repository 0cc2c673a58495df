"""Files that are not text, that are damaged, or that change during a read."""

import bz2
import gzip
import io
import lzma
import os
import threading
import zipfile
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import rankwise as rw
from table_tools import block_of, joined, same_everywhere, save

pytestmark = pytest.mark.ranks(2)

TEXT = b"a,b\n1,2\n"


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), TEXT)
    return buffer.getvalue()


def test_other_formats_are_refused_by_name(rw_comm, rw_tmp_path):
    pq.write_table(pa.table({"a": [1]}), parquet := io.BytesIO())
    for content, words in [
        (parquet.getvalue(), "Parquet file; use read_parquet"),
        (zipped("t.csv"), "zip archive"),
        (zipped("[Content_Types].xml"), "xlsx"),
        (bz2.compress(TEXT), "bzip2"),
        (lzma.compress(TEXT), "xz"),
    ]:
        for name in ("t.csv", "t.csv.gz"):
            with pytest.raises(rw.ParseError, match=f"{name} as text: .*{words}") as raised:
                rw.read_csv(save(rw_comm, rw_tmp_path / name, content))
            assert same_everywhere(rw_comm, raised.value)
    with pytest.raises(rw.ParseError, match="gzip; rename it"):
        rw.read_csv(save(rw_comm, rw_tmp_path / "t.csv", gzip.compress(TEXT)))
    for name in ("PAR1", "PK", "BZh9", "CDF"):
        path = save(rw_comm, rw_tmp_path / "t.csv", f"{name},b\n1,2\n")
        assert rw.read_csv(path).schema.names == [name, "b"]


@pytest.mark.parametrize("ending", ["gz", "zst"])
def test_damage_is_blamed_on_the_archive(rw_comm, rw_tmp_path, ending):
    rng, path = np.random.default_rng(1), rw_tmp_path / f"t.csv.{ending}"
    whole = {"n": rng.integers(0, 99, 20_000).tolist(), "s": [f"w{i % 77}" for i in range(20_000)]}
    rw.write_csv(whole if rw_comm.rank == 0 else None, path)
    sound, refused = path.read_bytes(), 0
    if ending == "gz":
        sound = gzip.compress(gzip.decompress(sound), 6, mtime=0)  # one checksum, at the very end
    for place in [*range(10, 100, 6), *rng.integers(100, len(sound), 35)]:
        damaged = bytearray(sound)
        damaged[place] ^= 1 << rng.integers(8)
        try:
            table = rw.read_csv(save(rw_comm, path, damaged), columns=["n", "s"])
        except rw.Error as error:
            assert f"cannot decompress {path}" in str(error)
            refused += 1
        else:
            assert joined(rw_comm, table) == whole  # the bit meant nothing
    assert refused > 40


def test_bad_text_in_a_sound_archive_is_blamed_on_the_text(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv.gz", gzip.compress(TEXT + b"1,2\n" * 9 + b'1,"\n'))
    with pytest.raises(rw.ParseError, match="line 12"):
        rw.read_csv(path)


@contextmanager
def meanwhile(comm, step):
    """Repeat step(0), step(1), ... on a thread of rank 0."""
    stop = threading.Event()

    def repeat():
        turn = 0
        while not stop.wait(0.002):
            step(turn)
            turn += 1

    thread = threading.Thread(target=repeat)
    if comm.rank == 0:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        if comm.rank == 0:
            thread.join()


def counts(comm, table):
    """How many rows hold each of 0, 1 and 2."""
    mine = np.bincount(table.local["v"].to_numpy(), minlength=3)
    return tuple(sum(comm.mpi.allgather(mine)))


@pytest.mark.parametrize("sizes", [(200_000, 300_000), (200_000, 200_000)], ids=["grown", "equal"])
@pytest.mark.parametrize("how", ["replace", "rewrite"])
def test_a_read_gives_one_version_or_raises(rw_comm, rw_tmp_path, how, sizes):
    versions = [b"v,w\n" + b"%d,7\n" % v * rows for v, rows in enumerate(sizes, 1)]
    path = save(rw_comm, rw_tmp_path / "t.csv", versions[1])

    def change(turn):
        if how == "replace":
            (rw_tmp_path / "new").write_bytes(versions[turn % 2])
            os.replace(rw_tmp_path / "new", path)
        else:
            path.write_bytes(versions[turn % 2])

    with meanwhile(rw_comm, change):
        for _ in range(40):
            try:
                _, ones, twos = counts(rw_comm, rw.read_csv(path, col_classes="int64"))
            except OSError as error:
                assert "changed while it was being read" in str(error)
            except rw.ParseError:
                assert how == "rewrite"  # the version of that moment was unfinished
            else:
                assert not (ones and twos)
                assert how == "rewrite" or (ones, twos) in [(sizes[0], 0), (0, sizes[1])]


def test_a_file_that_grows_reads_as_it_was(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", b"v,w\n" + b"1,7\n" * 200_000)

    def grow(_):
        with path.open("ab", buffering=0) as file:
            file.write(b"2,7\n")

    with meanwhile(rw_comm, grow):
        for _ in range(30):
            assert counts(rw_comm, rw.read_csv(path))[:2] == (0, 200_000)


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("ending", ["gz", "zst"])
def test_one_archive_is_fetched_about_once(rw_comm, rw_tmp_path, ending):
    def fetched():
        with open("/proc/self/io") as counts:
            return sum(rw_comm.mpi.allgather(int(counts.readline().split()[1])))

    rng, path, n = np.random.default_rng(2), rw_tmp_path / f"t.csv.{ending}", 600_000
    whole = pa.table({"n": rng.integers(0, 10**15, n), "s": rng.choice(["a\nb", "c,d"], n)})
    if rw_comm.rank == 0:
        pyarrow.csv.write_csv(whole, text := io.BytesIO())
        codec = pa.Codec({"gz": "gzip", "zst": "zstd"}[ending], 1)
        path.write_bytes(codec.compress(text.getvalue()))
    two = rw.Context(nthread=2)
    rw.read_csv(path, nrows=1)
    before = fetched()
    table = rw.read_csv(path, context=two)
    assert fetched() - before < 1.8 * path.stat().st_size
    assert table.local.equals(block_of(rw_comm, whole))
    batches = rw.scan_csv(path, batch_bytes=1 << 20, context=two)
    assert sum(batch.global_rows for batch in batches) == n
