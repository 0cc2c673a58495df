"""What the table tests share. They talk through mpi4py, not through the library under test."""

import pyarrow as pa


def save(comm, path, content):
    """Write a file once all ranks are done with the last, and let all see it."""
    comm.mpi.Barrier()
    if comm.rank == 0:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    comm.mpi.Barrier()
    return path


def block_run(comm, total):
    """This rank's (start, stop) under the default balance method."""
    share, extra = divmod(total, comm.size)
    longer = range(extra) if total < comm.size else range(comm.size - extra, comm.size)
    counts = [share + (rank in longer) for rank in range(comm.size)]
    return sum(counts[: comm.rank]), sum(counts[: comm.rank + 1])


def block_of(comm, whole):
    start, stop = block_run(comm, len(whole))
    return whole[start:stop]


def joined(comm, table):
    """All ranks' rows, as a dict of lists."""
    table.local.validate(full=True)
    return pa.concat_tables(comm.mpi.allgather(table.local)).to_pydict()


def same_everywhere(comm, error):
    return len(set(comm.mpi.allgather((type(error).__name__, str(error), error.rank)))) == 1
