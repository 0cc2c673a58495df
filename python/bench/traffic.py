"""Counts what the busiest rank sends in each public call, on simulated nodes of 64 ranks.

    python python/bench/traffic.py [WORD ...] [--ranks P ...]

The ranks are threads of this process, which run the library's own code and send what real ranks
would. So the counts are exact, and the same on any machine. A cell gives the most messages of any
rank, the most bytes, and in brackets the mean bytes that a rank sends off its node.
"""

import argparse
import concurrent.futures
import contextlib
import dataclasses
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

import rankwise as rw
from rankwise._runtime import core, tasks

NODE_SIZE = 64
ROWS = 1000


@dataclasses.dataclass
class Rank:
    comm: rw.Comm
    folder: Path
    spent: tuple[int, int, int] = (0, 0, 0)

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        before = self.comm.traffic
        yield
        after = self.comm.traffic
        self.spent = (
            after.messages - before.messages,
            after.bytes - before.bytes,
            after.off_node_bytes - before.off_node_bytes,
        )

    def rows(self, count: int = ROWS) -> pa.Table:
        keys = np.random.default_rng(self.comm.rank).integers(0, 10**6, count)
        return pa.table({"k": keys, "v": np.ones(count)})

    def grid(self) -> rw.Decomposition:
        """128 by 128 cells a rank, if the number of ranks is a square."""
        side = 128 * round(self.comm.size**0.5)
        return rw.Decomposition((side, side), halo=1, comm=self.comm)


Case: TypeAlias = Callable[[Rank], object]


def simple(call: Callable[[rw.Comm, Rank], object]) -> Case:
    def case(rank: Rank) -> None:
        with rank.counting():
            call(rank.comm, rank)

    return case


def floats(kib: int) -> Any:
    return np.ones(kib * 128)


def words(comm: rw.Comm) -> dict[str, int]:
    return {f"word {(i + comm.rank) % 1000}": i for i in range(500)}


def halos(rank: Rank) -> None:
    grid = rank.grid()
    field = grid.zeros("f8")
    grid.exchange(field)
    with rank.counting():
        grid.exchange(field)


def put_var(rank: Rank) -> None:
    grid = rank.grid()
    with rw.NcFile(rank.folder / "field.nc", "w", comm=rank.comm) as file:
        file.def_dim("y", grid.shape[0])
        file.def_dim("x", grid.shape[1])
        file.def_var("u", "f4", ("y", "x"))
        with rank.counting():
            file.put_var("u", grid.slab, grid.zeros("f4")[grid.interior])


def read_csv(rank: Rank) -> None:
    rw.write_csv(rank.rows(), rank.folder / "read.csv", comm=rank.comm)
    with rank.counting():
        rw.read_csv(rank.folder / "read.csv", comm=rank.comm)


CASES: dict[str, Case] = {
    "`barrier`": simple(lambda c, _: c.barrier()),
    "`allreduce`, a float": simple(lambda c, _: c.allreduce(1.0)),
    "`allreduce`, 256 KiB": simple(lambda c, _: c.allreduce(floats(256))),
    "`allreduce`, a set of 500 words": simple(lambda c, _: c.allreduce(set(words(c)), "union")),
    "`allreduce`, a dict of 500 words": simple(lambda c, _: c.allreduce(words(c))),
    "`reduce`, 256 KiB": simple(lambda c, _: c.reduce(floats(256))),
    "`reduce_scatter`, 256 KiB": simple(lambda c, _: c.reduce_scatter(floats(256))),
    "`scan`, 8 KiB": simple(lambda c, _: c.scan(floats(8))),
    "`fsum`": simple(lambda c, _: c.fsum(floats(8))),
    "`bcast`, 512 KiB": simple(lambda c, _: c.bcast(None if c.rank else floats(512))),
    "`gather`, 1 KiB a rank": simple(lambda c, _: c.gather(floats(1))),
    "`allgather`, 1 KiB a rank": simple(lambda c, _: c.allgather(floats(1))),
    "`scatter`, 1 KiB a rank": simple(lambda c, _: c.scatter(None if c.rank else floats(c.size))),
    "`alltoall`, a number a pair": simple(lambda c, _: c.alltoall([c.rank] * c.size)),
    "`balance`, 0 to 2,000 rows a rank": simple(
        lambda c, r: rw.balance(r.rows(c.rank % 3 * ROWS), comm=c)
    ),
    "`shuffle`, 1,000 rows a rank": simple(lambda c, r: rw.shuffle(r.rows(), "k", comm=c)),
    "`aggregate`, the same": simple(
        lambda c, r: rw.aggregate(r.rows(), "k", {"v": ("v", "sum")}, comm=c)
    ),
    "`sort`, the same": simple(lambda c, r: rw.sort(r.rows(), "k", comm=c)),
    "`write_csv`, the same": simple(
        lambda c, r: rw.write_csv(r.rows(), r.folder / "a.csv", comm=c)
    ),
    "`read_csv`, the same": read_csv,
    "`grid.exchange`, 128 x 128 a rank": halos,
    "`put_var`, the same": put_var,
}


def simulate(size: int) -> list[rw.Comm]:
    ranks = core.call("rw_comm_simulate", {"ranks": size, "node_size": NODE_SIZE}).value
    return [rw.Comm()._thread_member(facts) for facts in ranks]


def short(count: float) -> str:
    for unit, limit in (("MB", 1e6), ("kB", 1e3)):
        if count >= 0.9995 * limit:
            return f"{count / limit:.3g} {unit}"
    return f"{count:.0f} B"


def measure(pool: concurrent.futures.Executor, comms: list[rw.Comm], case: Case) -> str:
    def play(rank: Rank) -> tuple[int, int, int]:
        with rank.comm.together():  # so that one rank's failure ends the others' wait
            case(rank)
        return rank.spent

    with tempfile.TemporaryDirectory() as folder:
        ranks = [Rank(comm, Path(folder)) for comm in comms]
        messages, sent, off_node = zip(*pool.map(play, ranks), strict=True)
    cell = f"{max(messages)}, {short(max(sent))}"
    return f"{cell} ({short(sum(off_node) / len(comms))})" if len(comms) > NODE_SIZE else cell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", default=[""], help="calls with one of these words")
    parser.add_argument("--ranks", type=int, nargs="+", default=[4, 16, 64, 256, 1024])
    options = parser.parse_args()
    tasks.number_of_caller = lambda comm: 0  # each thread plays a rank's main one
    threading.stack_size(1 << 20)
    sys.setswitchinterval(1)  # or else a thousand threads keep waking to ask for the GIL
    rows = {name: [name] for name in CASES if any(word in name for word in options.words)}
    for size in options.ranks:
        comms = simulate(size)
        with concurrent.futures.ThreadPoolExecutor(size) as pool:
            for name, row in rows.items():
                start = time.perf_counter()
                row.append(measure(pool, comms, CASES[name]))
                print(
                    f"{size}: {name}: {row[-1]}, {time.perf_counter() - start:.1f} s",
                    file=sys.stderr,
                )
    header = ["call", *(f"{size:,} ranks" for size in options.ranks)]
    for row in (header, ["---"] * len(header), *rows.values()):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
