"""Cells that fail on some of ipyparallel's MPI engines."""

import pytest

from rankwise import _launch

pytest.importorskip("ipyparallel")

CLIENT = """
import sys
import ipyparallel as ipp

loopback = {"controller_ip": "127.0.0.1", "controller_location": "127.0.0.1"}
cluster = ipp.Cluster(engines="mpi", n=2, log_level=40, **loopback)
cluster.config.MPILauncher.mpi_cmd = sys.argv[1:]
with cluster as client:
    def outcomes(result):
        values = result.get(15, return_exceptions=True)
        result.wait_for_output(15)
        return [getattr(v, "ename", None) or v.data["text/plain"] for v in values]

    def cell(code, targets=(0, 1)):
        return client[list(targets)].execute(code, silent=False)

    # A kernel drops what it is sent just after an error, which only a program is quick enough for.
    cell("get_ipython().kernel._abort_queues = lambda *_, **__: None").get(30)

    failing = "1 / comm.rank\\ncomm.allreduce(1)"
    following = "comm.allreduce(1000)"
    print(outcomes(cell("import rankwise as rw; comm = rw.Comm(); " + failing)))
    print(outcomes(cell(following)))

    undefined = "comm.allreduce(x)"
    for targets in ([0, 1], [0], [1]):
        cell("globals().pop('x', None)").wait()
        cell(undefined, targets).wait()
        cell("x = 2").wait()
        print(outcomes(cell(undefined)))

    print(outcomes(client[:].apply(lambda: comm.allreduce(1 / comm.rank))))
    print(outcomes(cell(following)))
"""


def test_a_failed_cell_ends_on_all_engines_and_the_next_is_in_step(run_job, tmp_path):
    env = _launch.job_environment(2) | {"IPYTHONDIR": str(tmp_path)}
    result = run_job(CLIENT, None, args=_launch.find_launcher(), timeout=90, env=env)
    shared = "['ZeroDivisionError', 'PeerError']"
    assert [line for line in result.stdout.splitlines() if line.startswith("[")] == [
        shared,
        "['2000', '2000']",
        *["['4', '4']"] * 3,
        shared,
        "['2000', '2000']",
    ], result.stderr
