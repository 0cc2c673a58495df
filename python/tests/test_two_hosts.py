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


MONITORED = """
import numpy as np
import rankwise as rw
from mpi4py import MPI

comm = rw.Comm()
print(MPI.get_vendor()[0])
for length in (1, 1 << 15, 1 << 15, 1 << 15, 1 << 20):
    x = np.ones(length)
    comm.allreduce(x), comm.bcast(x), comm.allgather(x), comm.scan(x)
comm.allreduce({f"word {i + comm.rank}": i for i in range(500)})
comm.alltoall([np.ones(9)] * comm.size)
rows = {"k": np.arange(5000) * (comm.rank + 1), "v": np.ones(5000)}
rw.write_csv(rw.sort(rows, "k"), "rows.csv")
rw.shuffle(rw.read_csv("rows.csv"), "k")
grid = rw.Decomposition((256, 256), halo=1)
grid.exchange(grid.zeros("f8"))
MPI.Finalize()  # the monitor's report includes the goodbyes
np.save(f"{comm.rank}.npy", comm.traffic)
"""


def seen_by_open_mpi(report):
    """Messages, bytes and bytes to the other host. Lines marked E are the program's own sends."""
    total = np.zeros(3, int)
    for line in report.read_text().splitlines():
        if line.startswith("E\t"):
            _, rank, peer, size, _, count, *_ = line.split()
            if rank != peer:
                total += [int(count), int(size), int(size) * ((int(rank) - int(peer)) % 2)]
    return total


@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_traffic_is_what_open_mpi_sees(run_job, tmp_path, ranks):
    env = {
        "OMPI_MCA_pml_monitoring_enable": "2",  # keeps MPI's own messages apart
        "OMPI_MCA_pml_monitoring_enable_output": "3",  # a file for each rank
        "OMPI_MCA_pml_monitoring_filename": str(tmp_path / "seen"),
    }
    job = run_job(MONITORED, ranks, env=env, timeout=120)
    assert job.status == 0, job.stderr
    if "Open MPI" not in job.stdout:
        pytest.skip("needs Open MPI's monitoring")
    counted = np.array([np.load(tmp_path / f"{rank}.npy") for rank in range(ranks)])
    seen = np.array([seen_by_open_mpi(tmp_path / f"seen.{rank}.prof") for rank in range(ranks)])
    assert (seen[:, 2] > 1 << 20).all()
    assert counted[:, 2].tolist() == seen[:, 2].tolist()
    if ranks == 2:
        assert counted.tolist() == seen.tolist()
    else:  # MPI does not see what ranks of one host pass through shared memory
        assert (counted >= seen).all()
