"""What the busiest of many ranks sends grows with the logarithm of their number."""

import numpy as np
import pytest


def busiest(comm, call):
    """The most messages and bytes of any rank. The first calls also set up shared memory."""
    spent = []
    for _ in range(3):
        before = comm.traffic
        call()
        spent.append([comm.traffic.messages - before.messages, comm.traffic.bytes - before.bytes])
    return comm.allreduce(np.max(spent, axis=0), "max")


@pytest.mark.ranks(16, timeout=180)
def test_messages_on_16_ranks(rw_comm):
    comm = rw_comm
    for dtype in ("f8", "i8"):
        x = np.ones((256 << 10) // 8, dtype)
        messages, sent = busiest(comm, lambda x=x: comm.allreduce(x))
        assert messages <= 16
        assert x.nbytes < sent <= 2.2 * x.nbytes
    for x in (np.ones(1024), np.ones(1024 // 16)):
        assert busiest(comm, lambda x=x: comm.allgather(x))[0] <= 16
    words = {f"word {i + 100 * comm.rank}": i for i in range(500)}
    assert busiest(comm, lambda: comm.allreduce(words))[0] <= 32
    assert busiest(comm, lambda: comm.allreduce(set(words), "union"))[0] <= 32
    assert busiest(comm, lambda: comm.alltoall([np.ones(9)] * 16))[0] <= 16
