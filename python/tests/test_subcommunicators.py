"""Comm.split, Comm.dup and Comm.traffic, and failures that cross communicators."""

import numpy as np
import pytest

import rankwise as rw


@pytest.mark.ranks(1, 2, 3)
def test_split_orders_by_key_and_keeps_the_timeout(rw_comm):
    comm = rw.Comm(rw_comm, timeout=50)
    half = comm.split(comm.rank % 2, key=-comm.rank)
    assert half.allgather(comm.rank) == list(range(comm.rank % 2, comm.size, 2))[::-1]
    rest = comm.split(0 if comm.rank else None)
    assert rest is None if comm.rank == 0 else rest.allreduce(1) == comm.size - 1
    twin = comm.dup()
    assert (twin.rank, twin.size) == (comm.rank, comm.size)
    assert half.timeout == twin.timeout == 50
    twin.mpi.Free()
    del twin
    assert comm.dup().allreduce(1) == comm.size


@pytest.mark.ranks(2)
@pytest.mark.parametrize(("color", "kind"), [(-1, ValueError), (0.5, TypeError)])
def test_one_bad_color_raises_on_all(rw_comm, color, kind):
    with pytest.raises(kind, match="rank 1: split: color must be"):
        rw_comm.split(color if rw_comm.rank else 0)


@pytest.mark.ranks(2)
def test_dropped_communicators_are_freed(rw_comm):
    handles = {rw_comm.dup().mpi.py2f() for _ in range(50)}
    assert len(handles) < 25


@pytest.mark.ranks(1, 2)
def test_traffic_counts_agreements_and_data(rw_comm):
    comm = rw_comm.dup()
    start = comm.traffic
    comm.barrier()
    assert comm.traffic.messages - start.messages == comm.size - 1
    comm.bcast(np.zeros(100_000, "u1") if comm.rank == 0 else None)
    data = 100_000 if (comm.rank, comm.size) == (0, 2) else 0
    assert data <= comm.traffic.bytes - start.bytes < data + 2000
    assert comm.traffic.off_node_bytes == 0 or comm.local_size < comm.size
