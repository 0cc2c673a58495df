"""A rank's share of its node, found without communicating, and other libraries' thread pools."""

import os
import sys
import warnings
from typing import Any

from rankwise._runtime import core, launchers
from rankwise._runtime.channel import Channel, open_world


def call_on_node(
    name: str, options: dict[str, object], own: Channel | None, of_call: Channel | None = None
) -> Any:
    """Run an operation that depends on which ranks share this node.

    `own` is the context's communicator, or None for the world. A collective call's counts instead
    if it has at least as many ranks here.
    """
    comm = own or open_world()
    place = launchers.place() if comm is None else comm
    if of_call and of_call.local_size >= place.local_size:
        comm = of_call
    if comm is None:
        options = options | {"node": {"rank": place.local_rank, "size": place.local_size}}
    return core.call(name, options, comm=comm).value


def count(options: dict[str, object], own: Channel | None, of_call: Channel | None = None) -> int:
    # Go does not see changes to the environment.
    openmp = {
        name.lower(): os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT")
    }
    return int(call_on_node("rw_context_threads", options | openmp, own, of_call))


def limit_pools(threads: int) -> None:
    import pyarrow as pa

    pa.set_cpu_count(threads)
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    if (polars := sys.modules.get("polars")) and (started := polars.thread_pool_size()) > threads:
        warnings.warn(
            f"polars has already started {started} threads, and this rank's share is {threads}; "
            "call limit_threads() before importing polars",
            stacklevel=3,
        )
