"""What only shows across hosts. `make test-two-hosts` provides them."""

import os
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(
    not os.environ.get("RANKWISE_TEST_TWO_HOSTS"), reason="needs `make test-two-hosts`"
)


def bytes_on_the_wire():
    lines = Path("/proc/self/net/dev").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.split()[0] == "wire:")


@pytest.mark.ranks(3)
def test_ranks_know_their_host_and_data_crosses_the_network(rw_comm):
    places = rw_comm.allgather((rw_comm.local_rank, rw_comm.local_size))
    assert places == [(0, 2), (0, 1), (1, 2)]

    before, sent = bytes_on_the_wire(), rw_comm.traffic.off_node_bytes
    rw_comm.barrier()
    assert (rw_comm.allreduce(np.ones(1 << 17)) == 3).all()
    assert bytes_on_the_wire() - before >= 1 << 20
    assert rw_comm.allreduce(rw_comm.traffic.off_node_bytes - sent) >= 2 << 20
