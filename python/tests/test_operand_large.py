"""Operands of more than 2 GiB, for real. The core's tests cover the same with small pieces."""

import os

import numpy as np
import pytest

pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("RANKWISE_TEST_LARGE"),
        reason="needs 15 GiB of memory; set RANKWISE_TEST_LARGE=1",
    ),
    pytest.mark.ranks(2, timeout=300, fresh=True),
]

SIZE = 2**31 + 4099
MARKS = [0, 2**30, 2**31 - 1, 2**31, SIZE - 1]


def marked(first):
    x = np.zeros(SIZE, np.uint8)
    x[MARKS] = np.arange(len(MARKS)) + first
    return x


def assert_marked(x, marks):
    assert x.shape == (SIZE,)
    assert x[MARKS].tolist() == marks
    assert np.count_nonzero(x) == len(MARKS)


def test_arrays(rw_comm):
    rank = rw_comm.rank
    x = marked(1 + 10 * rank)
    assert_marked(rw_comm.allreduce(x), [12, 14, 16, 18, 20])
    assert_marked(rw_comm.bcast(x, 1), [11, 12, 13, 14, 15])
    assert_marked(rw_comm.bcast(x, 1, compress=True), [11, 12, 13, 14, 15])
    assert_marked(rw_comm.allgather(x[: SIZE * rank]), [11, 12, 13, 14, 15])
    parts = rw_comm.scatter(x, counts=[0, SIZE]), rw_comm.reduce_scatter(x, counts=[0, SIZE])
    if rank == 1:
        assert_marked(parts[0], [1, 2, 3, 4, 5])
        assert_marked(parts[1], [12, 14, 16, 18, 20])


def test_an_object(rw_comm):
    got = rw_comm.gather(marked(1).tobytes() if rw_comm.rank == 1 else None)
    if rw_comm.rank == 0:
        assert_marked(np.frombuffer(got[1], np.uint8), [1, 2, 3, 4, 5])


def test_string_keys(rw_comm):
    import pyarrow as pa

    rows, width = 1100, 2**20
    text = np.full((rows, width), ord("a") + rw_comm.rank, np.uint8)
    text[:, -4:] = np.char.zfill(np.arange(rows).astype("S4"), 4).view(np.uint8).reshape(-1, 4)
    offsets = np.arange(rows + 1, dtype=np.int32) * width
    keys = pa.StringArray.from_buffers(rows, pa.py_buffer(offsets), pa.py_buffer(text))
    total = rw_comm.allreduce(pa.table({"k": keys, "row": np.arange(rows)}), key="k")
    assert total["k"].type == pa.string() and total["k"].num_chunks > 1
    assert len(total) == 2 * rows
    for i in (0, rows, 2 * rows - 1):
        assert int(total["k"][i].as_py()[-4:]) == total["row"][i].as_py()
